"""Loopback servers that stand in for the services that alerts go to."""

import email
import email.policy
import json
import re
import threading
from collections import deque
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.machine import free_port

SECRET = "s3cr3t-t0ken"


@dataclass(frozen=True)
class Reply:
    status: int
    body: str = ""
    headers: dict = field(default_factory=dict)


def _not_json(constant):
    raise ValueError(f"{constant} is not JSON")


class Receiver:
    """Takes any JSON. Use it in a `with` block, and post to `url`, whose path holds `SECRET`.

    `received` has the accepted bodies, and `attempts` all of them. To fail, append `Reply`s to `script`, which are
    used up first, or set `fault` to a function of the body that returns a `Reply` or None.
    """

    def __init__(self, fault=None):
        self.fault = fault
        self.script = deque()
        self.attempts = []
        self.received = []
        self.headers = []

    def answer(self, body, size):
        """What the service says when it is up."""
        return Reply(200)

    def _handle(self, raw, headers, path):
        self.path = path
        body = json.loads(raw, parse_constant=_not_json)
        self.attempts.append(body)
        self.headers.append(headers)
        reply = self.script.popleft() if self.script else self.fault and self.fault(body)
        reply = reply or self.answer(body, len(raw))
        if 200 <= reply.status < 300:
            self.received.append(body)
        return reply

    def __enter__(self):
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                reply = receiver._handle(self.rfile.read(int(self.headers["Content-Length"])), self.headers, self.path)
                content = reply.body.encode()
                self.send_response(reply.status)
                for name, value in {**reply.headers, "Content-Length": len(content)}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(content)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/hooks/{SECRET}"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


def objects_in(value):
    """Every JSON object within a value, itself included."""
    if isinstance(value, dict):
        yield value
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from objects_in(item)


class SlackReceiver(Receiver):
    """An incoming webhook, with Block Kit's limits."""

    def answer(self, body, size):
        blocks = body.get("blocks", [])
        if not blocks and not body.get("text"):
            return Reply(400, "no_text")
        if len(blocks) > 50 or size > 13_000 or not all(map(self._is_valid, blocks)):
            return Reply(400, "invalid_blocks")
        return Reply(200, "ok")

    def _is_valid(self, block):
        match block:
            case {"type": "header", "text": {"type": "plain_text"} as text}:
                return self._is_text(text, 150)
            case {"type": "section", "text": text}:
                return self._is_text(text, 3000)
            case {"type": "context", "elements": [*texts]}:
                return 0 < len(texts) <= 10 and all(self._is_text(text, 3000) for text in texts)
        return False

    def _is_text(self, text, most):
        option = {"plain_text": "emoji", "mrkdwn": "verbatim"}[text["type"]]
        return 0 < len(text["text"]) <= most and set(text) <= {"type", "text", option}


class SlackApi(SlackReceiver):
    """The Web API's chat.postMessage and chat.update, for one channel. A failure has the status 200.

    `messages` has what the channel holds, by `ts`. A reply to a deleted message is refused with `orphan_error` or,
    without one, lands in the channel. Both are reported of Slack.
    """

    TOKEN, CHANNEL = "xoxb-" + SECRET, "C0ALERTS"

    def __init__(self, orphan_error=None):
        super().__init__()
        self.messages, self.revoked, self.orphan_error = {}, False, orphan_error

    @staticmethod
    def error(name):
        return Reply(200, json.dumps({"ok": False, "error": name}))

    @property
    def threads(self):
        """The texts of each message in the channel and of its replies."""
        first = [ts for ts, message in self.messages.items() if "thread_ts" not in message]
        return [[m["text"] for key, m in self.messages.items() if ts in (key, m.get("thread_ts"))] for ts in first]

    def answer(self, body, size):
        is_update = {"chat.postMessage": False, "chat.update": True}[self.path.rpartition("/")[2]]
        if self.headers[-1]["Authorization"] != f"Bearer {self.TOKEN}":
            return self.error("invalid_auth")
        if self.revoked:
            return self.error("token_revoked")
        if body["channel"] not in ((self.CHANNEL,) if is_update else (self.CHANNEL, "#alerts")):
            return self.error("channel_not_found")
        if (checked := super().answer(body, size)).status != 200:
            return self.error(checked.body)
        message, ts = dict(body), body.get("ts", f"1700000000.{len(self.attempts):06}")
        if is_update and ts not in self.messages:
            return self.error("message_not_found")
        if "thread_ts" in body and body["thread_ts"] not in self.messages:
            if self.orphan_error:
                return self.error(self.orphan_error)
            del message["thread_ts"]
        self.messages[ts] = message
        return Reply(200, json.dumps({"ok": True, "channel": self.CHANNEL, "ts": ts, "message": message}))


class TeamsReceiver(Receiver):
    """A Workflows webhook. Its limit is 28 KB as Microsoft counts, and 24 KB as sent has failed."""

    def answer(self, body, size):
        if size >= 24_000:
            return Reply(413, "RequestEntityTooLarge")
        match body:
            case {
                "type": "message",
                "attachments": [
                    {
                        "contentType": "application/vnd.microsoft.card.adaptive",
                        "content": {"type": "AdaptiveCard", "version": "1.2" | "1.3" | "1.4" | "1.5", "body": [_, *_]},
                    }
                ],
            }:
                return Reply(202)
        return Reply(400, '{"error": {"code": "TriggerInputSchemaMismatch"}}')


class PagerDutyReceiver(Receiver):
    """The Events API v2. `open` has the payload of each unresolved alert, by routing key and dedup key."""

    def __init__(self, fault=None):
        super().__init__(fault)
        self.open = {}

    def answer(self, body, size):
        key = body.get("routing_key", ""), body.get("dedup_key", "")
        if size > 512 * 1024 or not re.fullmatch(r"\w{32}", key[0]) or not 0 < len(key[1]) <= 255:
            return Reply(400, f"Invalid routing key {key[0]}, dedup key or size")
        match body:
            case {"event_action": "resolve"}:
                self.open.pop(key, None)
            case {
                "event_action": "trigger",
                "payload": {
                    "summary": summary,
                    "source": source,
                    "severity": "critical" | "error" | "warning" | "info",
                },
            } if source and 0 < len(summary) <= 1024 and datetime.fromisoformat(body["payload"]["timestamp"]):
                self.open[key] = body["payload"]
            case _:
                return Reply(400, '{"status": "invalid event", "message": "Event object is invalid"}')
        return Reply(202, json.dumps({"status": "success", "message": "Event processed", "dedup_key": key[1]}))


class Mailbox:
    """What a real SMTP server took. `replies` gives its answer to a recipient, such as "550 no such user"."""

    def __init__(self):
        self.port = free_port()
        self.replies = {}
        self.received = []
        self.recipients = []

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address not in self.replies:
            envelope.rcpt_tos.append(address)
        return self.replies.get(address, "250 OK")

    async def handle_DATA(self, server, session, envelope):
        self.received.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        self.recipients.append(envelope.rcpt_tos)
        return "250 OK"


@contextmanager
def smtp_server(**options):
    """Yields a `Mailbox`. The options are those of aiosmtpd's `Controller`."""
    from aiosmtpd.controller import Controller

    mailbox = Mailbox()
    server = Controller(mailbox, hostname="127.0.0.1", port=mailbox.port, server_hostname="localhost", **options)
    server.start()
    try:
        yield mailbox
    finally:
        server.stop()
