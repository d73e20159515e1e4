"""A large project watches a doubtful finding, and fails it once the next batch or a related table confirms it."""

from datetime import UTC, datetime, timedelta

import dagster as dg
import pandas as pd
import pytest
import time_machine

import sentinel_dagster as sentinel
from sentinel_dagster.detection import judge, trimmed
from sentinel_dagster.detection.project_budget import within_budget
from sentinel_dagster.orchestration.judging import watching
from sentinel_dagster.records.batch import Acceptance, Batch
from tests.orchestration.alerts.sites import Site, many

START = datetime(2024, 1, 1, 6, tzinfo=UTC)
USUAL = [1000, 1030, 980, 1010, 990, 1020, 970, 1000, 1015, 985, 1005, 995, 1025, 975, 1000]
SLIGHT, DOUBTFUL, GROSS = 820, 740, 200


def table(rows):
    return pd.DataFrame({"n": range(rows), "kind": "a"})


class Table:
    """One table of a project, judged without Dagster."""

    def __init__(self, tables=300, **policy):
        self.tables, self.policy, self.history = tables, sentinel.Policy(**policy), []
        self.history = [self._batch(table(rows), START + timedelta(days=n)) for n, rows in enumerate(USUAL)]

    def _batch(self, frame, at):
        return Batch(at=at, profile=sentinel.profile(frame, policy=self.policy))

    def load(self, frame, hours=24):
        batch = self._batch(frame, self.history[-1].at + timedelta(hours=hours))
        batch = batch.model_copy(update={"findings": judge(batch.profile, self.history, self.policy, at=batch.at)})
        findings = within_budget(batch, self.history, self.policy, self.tables)
        self.history.append(batch.model_copy(update={"findings": tuple(findings)}))
        return {f.check: "watched" if f.watched else "fail" for f in findings if f.watched or f.failed}


def test_a_doubtful_batch_is_watched_and_the_next_confirms_it_but_a_rerun_does_not():
    orders = Table()
    assert orders.load(table(DOUBTFUL)) == {"volume": "watched"}
    assert orders.load(table(DOUBTFUL), hours=1) == {"volume": "watched"}
    assert orders.load(table(DOUBTFUL)) == {"volume": "fail"}
    assert orders.load(table(DOUBTFUL + 20), hours=1) == {"volume": "fail"}


def outcomes_of(frames, tables=300):
    """Loads the frames in turn, and gives each one's worst severity, or "watched", or None."""
    orders, outcomes = Table(tables), []
    for frame in frames:
        is_watched = "watched" in orders.load(frame).values()
        outcomes.append(next((f.severity for f in orders.history[-1].anomalies), "watched" if is_watched else None))
    return outcomes


def with_new_kind(rows):
    return table(1000).assign(kind=["b"] * rows + ["a"] * (1000 - rows))


def test_a_slight_change_takes_three_batches_and_is_told_before_it_is_adopted():
    assert outcomes_of([table(SLIGHT)] * 4) == ["watched", "watched", "MEDIUM", None]


def test_a_change_in_the_other_direction_confirms_nothing():
    assert outcomes_of([table(DOUBTFUL), table(1500), table(DOUBTFUL)]) == ["watched"] * 3


@pytest.mark.parametrize(("rows", "largest_that_fails"), [(SLIGHT, 5), (DOUBTFUL, 18), (620, 100), (500, 300)])
def test_the_larger_the_project_the_larger_a_moderate_change_must_be_to_fail_at_once(rows, largest_that_fails):
    for tables in (5, 18, 100, 300):
        assert outcomes_of([table(rows)], tables) == ["MEDIUM" if tables <= largest_that_fails else "watched"]


def test_a_new_value_waits_for_a_second_batch_unless_it_fills_much_of_the_table():
    assert outcomes_of([with_new_kind(180)] * 2) == ["watched", "MEDIUM"]
    assert outcomes_of([with_new_kind(180)], tables=18) == ["MEDIUM"]
    assert outcomes_of([with_new_kind(480)]) == ["MEDIUM"]


def test_a_new_value_in_few_rows_is_low_in_a_large_project_until_it_spreads():
    few = [with_new_kind(50)] * 2
    assert outcomes_of([*few, with_new_kind(480)]) == ["watched", "LOW", "MEDIUM"]
    assert outcomes_of([*few, few[0]]) == ["watched", "LOW", "LOW"]
    assert outcomes_of(few, tables=18) == ["watched", "MEDIUM"]


def test_a_watched_batch_teaches_no_more_than_a_failed_one_also_once_it_is_abridged():
    large, small = Table(), Table(tables=5)
    assert (large.load(table(DOUBTFUL)), small.load(table(DOUBTFUL))) == ({"volume": "watched"}, {"volume": "fail"})
    assert large.load(table(1000)) == small.load(table(1000)) == {}
    assert large.history[-1].findings == small.history[-1].findings
    later = [large.history[-1].model_copy() for _ in range(100)]
    assert trimmed([*large.history, *later], large.policy)[:17] == trimmed([*small.history, *later], small.policy)[:17]
    assert large.load(table(DOUBTFUL)) == {"volume": "watched"}


@pytest.mark.parametrize(
    ("frame", "policy", "check"),
    [
        (table(GROSS), {}, "volume"),
        (table(0), {}, "volume"),
        (table(1000).drop(columns="kind"), {}, "schema"),
        (table(1000).assign(kind=None), {}, "nulls"),
        (pd.concat([table(1000), table(1)]), {"key": "n"}, "duplicates"),
        (table(DOUBTFUL), {"min_rows": 900}, "volume"),
        (table(DOUBTFUL), {"blocking": True}, "volume"),
        (table(DOUBTFUL), {"z_threshold": 3}, "volume"),
    ],
)
def test_gross_faults_broken_rules_and_what_the_user_declared_fail_at_once(frame, policy, check):
    assert Table(tables=5000, **policy).load(frame)[check] == "fail"


@pytest.mark.parametrize(
    ("frame", "check"), [(table(80), "volume"), (pd.concat([table(500), table(500)]), "duplicates")]
)
def test_nearly_no_rows_or_every_row_twice_fails_at_once_however_wide_the_range(frame, check):
    assert Table(tables=10**15).load(frame)[check] == "fail"


def test_one_odd_day_in_a_table_that_holds_its_past_is_not_confirmed_by_being_seen_again():
    def outcomes(*newest):
        rows, events = [*USUAL, *USUAL, *newest], Table()
        days = pd.date_range("2024-01-01", periods=len(rows))
        whole = pd.DataFrame({"day": days.repeat(rows), "n": range(sum(rows))})
        events.history = [events._batch(whole[whole["day"] < days[-3]], days[-3].tz_localize(UTC).to_pydatetime())]
        return [events.load(whole[whole["day"] <= day]).get("volume") for day in days[-3:]]

    assert outcomes(1000, DOUBTFUL, 1000) == [None, "watched", None]
    assert outcomes(1000, DOUBTFUL, DOUBTFUL) == [None, "watched", "fail"]


def test_accepting_a_watched_batch_can_be_undone():
    orders = Table()
    orders.load(table(DOUBTFUL))
    accepted = orders.history[-1].accepted(Acceptance(by="ana", reason="", at=START))
    assert [(f.check, f.watched) for f in accepted.findings if f.resolution] == [("volume", None)]
    assert accepted.without(START) == orders.history[-1]


class Shop(Site):
    """A project of 100 tables, of which `raw`, `orders` below it and the unrelated `users` are run."""

    def __init__(self, instance, *, in_step):
        def made(name, **spec):
            def build():
                rows = self.rows.get(name, 1000)
                return table(rows) if in_step else dg.MaterializeResult(metadata={"dagster/row_count": rows})

            return dg.asset(name=name, **spec)(build)

        assets = [made("raw"), made("orders", deps=["raw"]), made("users")]
        assets.append(many(dg.AssetSpec(f"other_{n}") for n in range(97)))
        policy = sentinel.Policy(skip=["nulls", "duplicates", "schema", "distribution", "restatement", "duration"])
        super().__init__(instance, assets, resources={"io_manager": dg.InMemoryIOManager()}, policy=policy)
        self.day = START + timedelta(days=len(USUAL))
        for name in ("raw", "orders", "users"):
            sentinel.seed(instance, name, {START + timedelta(days=n): table(rows) for n, rows in enumerate(USUAL)})

    def build(self, **rows):
        """Runs a day, and gives the sentence of each volume check as Dagster has stored it, by outcome."""
        self.rows, self.day = rows, self.day + timedelta(days=1)
        with time_machine.travel(self.day):
            assert self.run("raw", "orders", "users").success
            self.tick()
        keys = {name: dg.AssetCheckKey(dg.AssetKey(name), "sentinel_volume") for name in ("raw", "orders", "users")}
        records = {name: self.instance.get_latest_asset_check_evaluation_record(key) for name, key in keys.items()}
        return {name: record.evaluation for name, record in records.items()}


@pytest.mark.parametrize(("storage", "in_step"), [("memory", True), ("instance", False)], ids=["own", "shared"])
def test_in_either_step_a_watched_check_passes_and_a_child_confirms_its_parent(request, storage, in_step, monkeypatch):
    shop = Shop(request.getfixturevalue(storage), in_step=in_step)
    with monkeypatch.context() as patch:
        reads = []
        patch.setattr(watching, "last_written", lambda *arguments: reads.append(arguments))
        patch.setattr(watching, "within_budget", lambda *arguments: reads.append(arguments))
        assert all(each.passed for each in shop.build().values())
        assert not reads, "a healthy batch costs nothing more"

    assert all(each.passed for each in shop.build(raw=DOUBTFUL, orders=DOUBTFUL).values()), "it is the same noise twice"
    shop.build()
    results = shop.build(raw=DOUBTFUL, orders=GROSS, users=DOUBTFUL)
    assert {name: each.passed for name, each in results.items()} == {"raw": False, "orders": False, "users": True}
    assert results["users"].description.startswith("Unusual, watching")
    assert [(each.asset, [below.asset for below in each.symptoms]) for each in shop.inbox] == [("raw", ["orders"])]

    shop.build(users=DOUBTFUL)
    assert sorted(shop.inbox.events[1:]) == [("opened", "users"), ("resolved", "raw")]
