"""`sentinel mcp`, as the SDK's own client starts it and talks to it."""

import json
import os
import runpy

import pytest
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters, stdio_client

from sentinel_dagster.cli.commands.mcp.server import MAX_CHARACTERS, bounded
from tests.support.cli import ENTRY_POINT, sentinel
from tests.support.instances import sqlite_instance
from tests.support.projects import report

DEFINITIONS = """
import os, subprocess, sys
import dagster as dg
import numpy as np
import pandas as pd
import sentinel_dagster as sentinel

print("loading")
sys.__stdout__.write("with no end of line")
os.write(1, b"from a C library")
subprocess.run(["echo", "from a child"])

def table(broken=False):
    n = np.arange(4000)
    shop = np.array(["north", "south", "east", "west"])[n % 4]
    price = np.where(broken & (shop == "north"), np.nan, n % 7 + 0.5)
    email = np.where(shop == "north", "kim@example.com", "lou@example.com")
    return pd.DataFrame({"id": n, "shop": shop, "price": price, "email": email, "tier": "platinum"})

class Feed(dg.Config):
    broken: bool = False

POLICY = sentinel.Policy(private="email")

@dg.asset(owners=["team:ingest"])
def raw(config: Feed):
    return table(config.broken)

forecast = dg.asset(name="forecast", metadata={"sentinel": {"model": True}})(lambda raw: None)
reports = [dg.AssetSpec(f"report_{n:03}", deps=["raw"], owners=["team:finance"]) for n in range(300)]
defs = sentinel.monitor(dg.Definitions(assets=[raw, forecast, *reports]), overrides={"raw": POLICY})
"""

QUESTIONS = {
    "status": {},
    "explain": {"asset": "raw"},
    "history": {"asset": "raw"},
    "impact": {"asset": "raw"},
    "coverage": {},
    "model_verdict": {"asset": "forecast"},
    "preflight": {"asset": "raw", "drop": ["email"], "retype": {"price": "varchar"}},
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A model was trained on raw, and then raw lost the prices of one shop."""
    folder = tmp_path_factory.mktemp("assistant")
    (folder / "definitions.py").write_text(DEFINITIONS)
    module = runpy.run_path(str(folder / "definitions.py"))
    job, raw, forecast = module["defs"].resolve_implicit_global_asset_job_def(), module["raw"], module["forecast"]
    with sqlite_instance(folder / "home") as instance:
        for _ in range(6):
            report(instance, "raw", module["table"](), policy=module["POLICY"])
        job.execute_in_process(instance=instance, asset_selection=[raw.key, forecast.key])
        job.execute_in_process({"ops": {"raw": {"config": {"broken": True}}}}, instance, asset_selection=[raw.key])
    return folder


@pytest.fixture(scope="module")
def assistant(folder):
    """Calls a method of the client. A line on the stream that is no message fails the test."""
    environment, stray = {**os.environ, "DAGSTER_HOME": str(folder / "home")}, []

    async def on_message(message):
        if isinstance(message, Exception):
            stray.append(message)

    server = StdioServerParameters(command=str(ENTRY_POINT), args=["mcp"], cwd=folder, env=environment)
    with start_blocking_portal() as portal, (folder / "stderr").open("w") as stderr:
        connecting = Client(stdio_client(server, stderr), message_handler=on_message, read_timeout_seconds=300)
        with portal.wrap_async_context_manager(connecting) as client:

            def call(method, *arguments):
                result = portal.call(getattr(client, method), *arguments)
                assert stray == []
                return result

            yield call


def stored(folder):
    return {path: path.read_bytes() for path in (folder / "home").rglob("*.db")}


@pytest.fixture(scope="module")
def answers(folder, assistant):
    before = stored(folder)
    results = {tool: assistant("call_tool", tool, arguments) for tool, arguments in QUESTIONS.items()}
    assert not [result for result in results.values() if result.is_error]
    assert stored(folder) == before
    return {tool: result.content[0].text for tool, result in results.items()}


def test_it_serves_seven_read_only_tools_though_the_project_prints_as_it_loads(folder, assistant):
    tools = assistant("list_tools").tools
    assert [tool.name for tool in tools] == list(QUESTIONS)
    assert all(tool.annotations.read_only_hint and tool.description for tool in tools)
    printed = (folder / "stderr").read_text()
    assert all(noise in printed for noise in ("loading", "no end of line", "from a C library", "from a child"))


def test_each_tool_answers_its_question(answers):
    status, explain, history, impact, coverage, verdict, preflight = map(json.loads, answers.values())
    assert (status["incidents"][0]["asset"], status["assets"][0]["health"]) == ("raw", "error")
    finding = explain["incidents"][0]["findings"][0]
    assert (finding["column"], finding["where"], "'north'" in finding["predicate"]) == (
        "price",
        {"shop": "north"},
        True,
    )
    assert [batch["checks"]["nulls"] for batch in history["batches"][:2]] == ["fail", "pass"]
    assert (impact["assets"][1]["asset"], impact["assets"][1]["owners"]) == ("report_000", ["team:finance"])
    assert (coverage["counts"]["full"], coverage["assets"][0]["asset"]) == (1, "forecast")
    assert (verdict["model"], verdict["compared"]) == ("forecast", ["raw"])
    assert (preflight["level"], len(preflight["changes"])) == ("BLOCK", 2)


def test_answers_are_bounded_and_hold_no_value_that_an_alert_would_not(answers):
    assert max(map(len, answers.values())) <= MAX_CHARACTERS
    assert json.loads(answers["impact"])["assets"][-1] == "… and 201 more, not shown"
    assert not [tool for tool, text in answers.items() if "example.com" in text or "platinum" in text]


@pytest.mark.parametrize(
    ("tool", "arguments", "error"),
    [
        ("explain", {"asset": "rw"}, "There is no asset 'rw'. Did you mean 'raw'?"),
        ("history", {"asset": "raw", "limit": 5000}, "less than or equal to 100"),
        ("model_verdict", {"asset": "raw"}, "The models are forecast."),
        ("preflight", {"asset": "raw"}, "Describe the change with drop or retype."),
        ("preflight", {"asset": "raw", "drop": ["prise"]}, "Did you mean 'price'?"),
    ],
)
def test_a_mistaken_question_is_told_why(assistant, tool, arguments, error):
    result = assistant("call_tool", tool, arguments)
    assert result.is_error
    assert error in result.content[0].text


def test_with_no_instance_it_says_so_on_stderr_and_exits_1(folder):
    outcome = sentinel("mcp", cwd=folder)
    assert (outcome.status, outcome.stdout) == (1, "")
    assert "DAGSTER_HOME is not set" in outcome.stderr


def test_any_answer_is_cut_to_fit_and_stays_json():
    text = bounded({"findings": [{"names": ["\ud800" * 5000] * 200, "value": float("nan")}] * 20})
    assert len(text.encode().decode()) <= MAX_CHARACTERS
    first, *_, last = json.loads(text)["findings"]
    assert (first["value"], first["names"][0][-11:], last[-15:]) == (None, "(cut short)", "more, not shown")
