"""A loopback server that speaks the wire formats of OpenAI's, Anthropic's and Google's APIs."""

import json
import time

from tests.support.receivers import Receiver, Reply

KEY = "dummy-key"
JUDGES = ("openai-chat:any-model", "openai:any-model", "anthropic:any-model", "google:any-model")


class Provider(Receiver):
    """Plays `turns` in order, and then repeats the last: each is a (tool, arguments) pair, or plain text."""

    def __init__(self, *turns, delay=0):
        super().__init__()
        self.turns = turns
        self.delay = delay

    @property
    def environment(self):
        """Points every client here, with a key of our own."""
        urls = dict.fromkeys(["OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"], self.url)
        keys = ["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "GOOGLE_API_KEY", "GEMINI_API_KEY"]
        return urls | dict.fromkeys(keys, KEY)

    def answer(self, body, size):
        time.sleep(self.delay)
        turn = self.turns[min(len(self.attempts), len(self.turns)) - 1]
        call = f"call_{len(self.attempts)}"
        if "contents" in body:
            reply = _google(turn)
        elif "input" in body:
            reply = _openai_responses(turn, call)
        elif "system" in body:
            return _anthropic(turn, call, body.get("stream"))
        else:
            reply = _openai_chat(turn, call)
        return _json(reply)


def answer(level, *claims):
    """Each claim is its text, then the ids that it cites."""
    return "final_result", {"level": level, "claims": [{"text": text, "facts": facts} for text, *facts in claims]}


def _json(reply):
    return Reply(200, json.dumps(reply), {"Content-Type": "application/json"})


def _google(turn):
    part = {"text": turn} if isinstance(turn, str) else {"functionCall": {"name": turn[0], "args": turn[1]}}
    return {"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}


def _anthropic(turn, call, stream):
    assert not stream
    text = isinstance(turn, str)
    block = (
        {"type": "text", "text": turn} if text else {"type": "tool_use", "id": call, "name": turn[0], "input": turn[1]}
    )
    return _json(
        {
            "id": call,
            "type": "message",
            "role": "assistant",
            "model": "any-model",
            "content": [block],
            "stop_reason": "end_turn" if text else "tool_use",
            "usage": {"input_tokens": 1, "output_tokens": 1},
        }
    )


def _openai_chat(turn, call):
    if isinstance(turn, str):
        message = {"content": turn}
    else:
        function = {"name": turn[0], "arguments": json.dumps(turn[1])}
        message = {"tool_calls": [{"id": call, "type": "function", "function": function}]}
    choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", **message}}
    return {"id": call, "object": "chat.completion", "created": 1, "model": "any-model", "choices": [choice]}


def _openai_responses(turn, call):
    if isinstance(turn, str):
        content = [{"type": "output_text", "text": turn, "annotations": []}]
        item = {"type": "message", "id": call, "role": "assistant", "status": "completed", "content": content}
    else:
        item = {"type": "function_call", "id": call, "call_id": call, "name": turn[0], "arguments": json.dumps(turn[1])}
    return {
        "id": call,
        "object": "response",
        "created_at": 1,
        "model": "any-model",
        "status": "completed",
        "output": [item],
    }
