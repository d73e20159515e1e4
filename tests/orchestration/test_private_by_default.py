"""With no setting, nobody's data reaches an event, a log, a page or a message."""

import json
import logging
import random
import re
import string
from contextlib import ExitStack

import dagster as dg
import pandas as pd
import pyarrow as pa
import pytest

import sentinel_dagster as sentinel
from sentinel_dagster.orchestration.actions.report_job import write_report
from sentinel_dagster.orchestration.definitions.registry import project_of
from sentinel_dagster.records.personal import is_card_number
from tests.orchestration.test_privacy import stored
from tests.profiling.engines import ENGINES
from tests.support import spark
from tests.support.databases import connected
from tests.support.projects import checks, monitored, run
from tests.support.receivers import Receiver

ROWS = 200


def card(draw):
    body = "4" + "".join(draw.choices(string.digits, k=14))
    return next(body + digit for digit in string.digits if is_card_number(body + digit))


def iban(draw):
    account = "".join(draw.choices(string.digits, k=18))
    return f"DE{98 - int(account + '131400') % 97:02}{account}"


MAKERS = {
    "email": lambda draw: "".join(draw.choices(string.ascii_lowercase, k=8)) + "@example.com",
    "card": card,
    "card as a number": lambda draw: int(card(draw)),
    "phone": lambda draw: f"+44 7700 {draw.randrange(900_000, 999_999)}",
    "phone as a number": lambda draw: draw.randrange(4_152_000_001, 9_152_000_001, 2),
    "iban": iban,
    "ip": lambda draw: f"203.0.{draw.randrange(10, 250)}.{draw.randrange(100, 250)}",
    "token": lambda draw: "sk_live_" + "".join(draw.choices(string.ascii_letters + string.digits, k=24)),
}


class Site:
    """An asset that is judged batch by batch, with all that this stores, logs, shows and sends."""

    def __init__(self, instance, folder, receiver, **policy):
        def users(context) -> None:
            sentinel.attach(context, self.table)

        self.instance, self.folder, self.receiver = instance, folder, receiver
        self.defs = monitored(dg.asset(users), policy=policy, channels=[sentinel.Webhook(url=receiver.url)])

    def judge(self, usual, faulty):
        sentinel.seed(self.instance, "users", {f"2024-01-0{n + 1}": usual for n in range(6)})
        self.table = faulty()
        return checks(run(self.defs, self.instance))

    def everything(self):
        sensor = self.defs.resolve_sensor_def("sentinel_alerts")
        sensor.evaluate_tick(dg.build_sensor_context(instance=self.instance, definitions=self.defs))
        write_report(self.instance, project_of(self.defs), self.folder / "report.html")
        assert self.receiver.received
        return stored(self.instance) + (self.folder / "report.html").read_text() + json.dumps(self.receiver.received)


@pytest.fixture
def site(memory, tmp_path):
    with Receiver() as receiver:
        yield lambda **policy: Site(memory, tmp_path, receiver, **policy)


def test_repeated_addresses_cards_and_tokens_are_kept_nowhere_and_a_country_is_still_named(site, capfd):
    draw = random.Random(0)
    kinds = {"contact": "email", "acct": "card", "x7": "token"}
    people = {name: [MAKERS[kind](draw) for _ in range(5)] for name, kind in kinds.items()}
    usual = pd.DataFrame({name: values * 40 for name, values in people.items()}).assign(country=["DE", "FR"] * 100, n=1)
    faulty = usual.assign(n=usual.n.mask(usual.contact == people["contact"][0]), country=["DE", "Germany"] * 100)
    users = site()
    results = users.judge(usual, lambda: faulty)
    assert "has one particular value (40 rows)" in results["nulls"].description
    assert '"Germany"' in results["distribution"].description
    shown = users.everything() + "".join(capfd.readouterr())
    assert [value for values in people.values() for value in values if value in shown] == []


def test_no_salary_of_a_small_table_can_be_read_back(memory):
    salaries = [48_000 + 3_000 * n + (137 * n if n % 2 else 0) for n in range(12)]
    for name in ("salary", "x"):
        numbers = map(float, re.findall(r"\d+\.?\d*", sentinel.profile(pd.DataFrame({name: salaries})).as_json()))
        assert len([n for n in numbers if min(salaries) * 0.99 <= n <= max(salaries) * 1.01]) == (name == "x")


@pytest.mark.parametrize("name", ["customer_id", "ref"])
def test_a_slice_names_the_column_and_no_id(site, name):
    usual = pd.DataFrame({name: [4711, 1203, 9310, 77_005] * 50, "n": range(ROWS)})
    users = site()
    nulls = users.judge(usual, lambda: usual.assign(n=usual.n.mask(usual[name] == 4711)))["nulls"]
    assert f"all of it where {name} has one particular value" in nulls.description
    assert not re.search(r"(?<![\w.-])4711(?![\w-])", users.everything())


@pytest.mark.parametrize("engine", ["pandas", "polars", "arrow", "parquet", "duckdb", "in duckdb", "postgres", "spark"])
def test_planted_values_are_found_nowhere(site, engine, request, tmp_path, capfd, caplog):
    """Each kind of value fills a column, a few rows of another, and a struct's field. Then all of them change."""
    caplog.set_level(logging.INFO, "sentinel_dagster")
    draw, planted = random.Random(engine), []
    makers = draw.sample(list(MAKERS.values()), len(MAKERS))

    def table(holes):
        columns = {"n": [None if holes and row % 4 == 0 else row for row in range(ROWS)]}
        for number, make in enumerate(makers):
            planted.extend(values := [make(draw) for _ in range(4)])
            columns[f"a{number}"] = values * (ROWS // 4)
            if isinstance(values[0], str):
                rare = draw.randrange(5, 30)
                columns[f"b{number}"] = [f"see {values[0]}"] * rare + ["none given"] * (ROWS - rare)
        if engine != "postgres":
            columns["s"] = [
                {"f": first, "g": {"h": second}} for first, second in zip(columns["a0"], columns["a1"], strict=True)
            ]
        return pa.table(columns)

    def held(data):
        if engine == "spark":
            return spark.from_arrow(spark.local_session(), data)
        if engine in ("in duckdb", "postgres"):
            return stack.enter_context(connected(engine.removeprefix("in "), request)).load(data)
        return ENGINES[engine](data, tmp_path)

    with ExitStack() as stack:
        usual, faulty = table(holes=False), table(holes=True)
        text = next(name for name in faulty.column_names if name.startswith("b"))
        users = site(metrics={"quotes a cell": f"sum(cast({text} as int))"})
        results = users.judge(sentinel.profile(held(usual)), lambda: held(faulty))
    assert "has one particular value" in results["nulls"].description
    # Spark's JVM prints the cause of any failed task itself, and here the user's own metric fails one.
    printed = "" if engine == "spark" else "".join(capfd.readouterr())
    shown = users.everything() + printed + "".join(r.getMessage() for r in caplog.records if "sentinel" in r.name)
    assert [value for value in planted if str(value) in shown] == []
    private = sentinel.history(users.instance, "users")[0].profile.private
    assert private.keys() >= set(faulty.column_names) - {"n", "s"} and "n" not in private
