"""`quarantine()` and its check in real runs."""

import json
import time
from datetime import UTC, datetime

import dagster as dg
import pandas as pd
import polars as pl
import pytest

import sentinel_dagster as sentinel
from sentinel_dagster.features.quarantine.counts import QuarantineCounts, RowCounts
from sentinel_dagster.features.quarantine.orchestration.metadata import COUNTS
from sentinel_dagster.orchestration.store.events import stored_in
from tests.support.projects import DAYS, monitored, run
from tests.support.receivers import Receiver

RULES = {"positive": "amount > 0"}
LIMIT = {"max_quarantine_rate": 0.05, "skip": ["nulls", "duplicates", "schema", "distribution", "duration"]}


def orders(bad, rows=200, **columns):
    """The bad rows all come from the app, which sends half of the rows."""
    amounts = [-1.0] * bad + [9.0] * (rows - bad)
    notes = [f"personal-{n}" if n < bad else "" for n in range(rows)]
    sources = ["app"] * (rows // 2) + ["web"] * (rows // 2)
    return pd.DataFrame({"amount": amounts, "source": sources, "note": notes, **columns})


def checks(result):
    found = (each for each in result.get_asset_check_evaluations() if each.check_name == "sentinel_quarantine")
    return {(each.asset_key.to_user_string(), each.partition): each for each in found}


def counts(instance, asset):
    records = instance.fetch_materializations(dg.AssetKey(asset), limit=10).records
    return {each.partition_key: stored_in(each, COUNTS, QuarantineCounts) for each in reversed(records)}


def test_6_percent_blocks_downstream_and_one_alert_without_rows_arrives(instance):
    @dg.multi_asset(outs={"valid": dg.AssetOut(), "rejected": dg.AssetOut()})
    def split():
        result = sentinel.quarantine(orders(bad=12), rules=RULES, by="source")
        return result.valid, result.rejected

    @dg.asset
    def revenue(valid): ...

    with Receiver() as receiver:
        defs = sentinel.monitor(
            dg.Definitions(assets=[split, revenue]),
            selection="key:valid or key:rejected",
            policy=sentinel.Policy(max_quarantine_rate=0.05, blocking=["quarantine"]),
            channels=[sentinel.Webhook(url=receiver.url)],
        )
        result = run(defs, instance)
        cursor = None
        for _ in range(3):
            context = dg.build_sensor_context(instance, cursor, definitions=defs, last_sensor_start_time=time.time())
            cursor = defs.resolve_sensor_def("sentinel_alerts").evaluate_tick(context).cursor

    assert not result.success
    assert counts(instance, "revenue") == {}
    assert checks(result)["rejected", None].passed
    check = checks(result)["valid", None]
    assert (check.passed, check.severity) == (False, dg.AssetCheckSeverity.ERROR)
    assert check.metadata["quarantine_rate"].value == 0.06
    (alert,) = receiver.received
    assert (alert["asset"], alert["severity"], alert["at_risk"]) == ("valid", "HIGH", ["revenue"])
    assert "source app (12% rejected) and, there, rule positive (12 rows)" in alert["summary"]
    assert "personal-" not in json.dumps(alert) + str(instance.all_logs(result.run_id))


def test_a_doubled_rate_warns_from_real_history_and_blocks_nothing(memory):
    batches = iter([10, 10, 10, 40])

    @dg.asset(metadata={"sentinel": {**LIMIT, "blocking": ["quarantine"]}})
    def valid():
        return sentinel.quarantine(orders(next(batches), rows=1000), rules=RULES).valid

    *_, result = (run(monitored(valid), memory) for _ in range(4))

    check = checks(result)["valid", None]
    assert (result.success, check.passed, check.severity) == (True, False, dg.AssetCheckSeverity.WARN)
    assert "more than twice the mean of 1%" in check.description


def test_without_monitoring_the_counts_of_all_chunks_go_into_the_materialization(memory):
    @dg.asset
    def chunked():
        for bad in (1, 2):
            sentinel.quarantine(orders(bad), rules=RULES, by="source")

    (event,) = dg.materialize([chunked], instance=memory).asset_materializations_for_node("chunked")

    assert event.metadata["sentinel/quarantine_rate"].value == 0.0075
    assert [row.data for row in event.metadata["sentinel/rejected_by_rule"].records] == [
        {"rule": "positive", "rejected": "3"}
    ]
    assert counts(memory, "chunked")[None].sources == {
        "app": RowCounts(rows=200, rejected=3, rules={"positive": 3}),
        "web": RowCounts(rows=200),
    }


@pytest.mark.parametrize("by", [("source", "source"), (None, "source"), ("source", None)])
def test_a_split_of_a_split_counts_each_row_once(memory, by):
    @dg.asset
    def twice():
        first = sentinel.quarantine(orders(4, n=range(200)), rules=RULES, by=by[0])
        sentinel.quarantine(first.valid, rules={"small": "n < 194"}, by=by[1])

    dg.materialize([twice], instance=memory)

    stored = counts(memory, "twice")[None]
    assert stored.whole == RowCounts(rows=200, rejected=10, rules={"small": 6, "positive": 4})
    assert set(stored.sources) == {"app", "web"}


def test_two_tables_in_one_step_get_their_own_counts_or_the_check_asks_whose_they_are(memory):
    def step(finish, named=False):
        @dg.multi_asset(outs={name: dg.AssetOut(metadata={"sentinel": LIMIT}) for name in ("eu", "us")})
        def both():
            return tuple(
                finish(sentinel.quarantine(orders(bad), rules=RULES, asset=name if named else None).valid)
                for name, bad in (("eu", 2), ("us", 20))
            )

        return [checks(result)[name, None] for result in [run(monitored(both), memory)] for name in ("eu", "us")]

    assert [check.passed for check in step(lambda valid: valid)] == [True, False]
    assert [check.passed for check in step(pd.DataFrame.copy, named=True)] == [True, False]
    assert all("pass asset=" in check.description for check in step(pd.DataFrame.copy))


@pytest.mark.parametrize("column", ["day", None])
def test_a_range_run_is_judged_by_partition_or_else_as_a_whole(memory, column):
    @dg.asset(
        partitions_def=DAYS,
        metadata={"sentinel": {**LIMIT, "partition_column": column}},
    )
    def valid() -> None:
        days = [orders(bad, day=datetime(2024, 1, day, 12, tzinfo=UTC)) for day, bad in ((1, 0), (2, 30))]
        sentinel.quarantine(pd.concat(days), rules=RULES)

    results = checks(run(monitored(valid), memory, partitions=("2024-01-01", "2024-01-03")))

    passed = [results["valid", f"2024-01-0{day}"].passed for day in (1, 2, 3)]
    assert passed == ([True, False, True] if column else [False] * 3)
    assert column or "over all 3 partitions" in results["valid", "2024-01-01"].description


@pytest.mark.parametrize("private", ["source", "SOURCE", "sorce"])
def test_a_private_source_is_judged_but_not_named(memory, private):
    @dg.asset(metadata={"sentinel": {"max_quarantine_rate": 0.1, "private": [private]}})
    def valid():
        return sentinel.quarantine(orders(15).replace("app", "Ana Díaz"), rules=RULES, by="source").valid

    result = run(monitored(valid), memory)

    assert "15% of the rows from #1" in checks(result)["valid", None].description
    assert "Ana" not in str(memory.all_logs(result.run_id))


@pytest.mark.parametrize("failing", ["rule", "plan"])
def test_an_engines_error_never_carries_a_private_value_into_the_log(memory, failing):
    """Dagster stores the error that was being handled too, even after `from None`."""
    table = pl.LazyFrame({"email": ["ana@" + "example.org"]})
    table = table.cast(pl.Int64) if failing == "plan" else table

    @dg.asset(metadata={"sentinel": {**LIMIT, "private": ["email"]}})
    def valid():
        return sentinel.quarantine(table, rules={"numeric": "cast(email as int) > 0"}).valid

    result = (
        monitored(valid)
        .resolve_implicit_global_asset_job_def()
        .execute_in_process(instance=memory, raise_on_error=False)
    )

    events = "".join(map(dg.serialize_value, memory.all_logs(result.run_id)))
    assert "InvalidOperationError" in events
    assert "ana@example.org" not in events


def test_a_batch_with_no_rows_is_not_judged(memory):
    @dg.asset(metadata={"sentinel": LIMIT})
    def valid():
        return sentinel.quarantine(orders(0).head(0), rules=RULES).valid

    assert "There were no rows" in checks(run(monitored(valid), memory))["valid", None].description


def test_a_limit_with_nothing_to_count_warns_and_blocks_nothing(memory):
    @dg.asset(metadata={"sentinel": {**LIMIT, "blocking": True}})
    def valid():
        return orders(0)

    result = run(monitored(valid), memory)

    assert result.success
    assert not checks(result)["valid", None].passed
    assert "call sentinel.quarantine()" in checks(result)["valid", None].description


def test_it_works_in_an_op_a_check_a_graph_asset_and_a_direct_call_and_with_a_wrong_name(memory):
    def valid_rows(**options):
        return len(sentinel.quarantine(orders(2), rules=RULES, **options).valid)

    @dg.op
    def plain():
        return valid_rows()

    @dg.graph_asset
    def graph():
        return plain()

    @dg.asset
    def misnamed():
        return valid_rows(asset="misnomed")

    @dg.asset_check(asset=misnamed)
    def own_check():
        return dg.AssetCheckResult(passed=valid_rows() == 198)

    result = dg.materialize([graph, misnamed, own_check], instance=memory)

    assert dg.job(name="job")(lambda: plain() and None).execute_in_process().success
    assert misnamed() == 198
    assert counts(memory, "graph")[None].whole.rejected == 2
    assert "Did you mean 'misnamed'" in str(memory.all_logs(result.run_id))


def test_a_named_pair_gets_the_same_check(memory):
    pair = {**LIMIT, "rejected": "bad", "segment_by": "source", "blocking": ["quarantine"]}

    @dg.asset(metadata={"sentinel": pair})
    def good():
        return orders(12).query("amount > 0")

    @dg.asset
    def bad():
        return orders(12).query("amount <= 0")

    result = run(monitored(good, bad), memory)
    assert not result.success
    assert checks(result)["good", None].description.startswith(
        "6% of rows were rejected (12 of 200); the limit is 5%. Most to blame: source app (12% rejected)."
    )

    alone = run(monitored(good, bad), memory, asset_selection=[good.key])
    assert "bad was not materialized with this batch" in checks(alone)["good", None].description


def test_the_rejected_asset_of_a_pair_keeps_the_same_columns_private(memory):
    good = dg.asset(name="good", metadata={"sentinel": {**LIMIT, "rejected": "bad", "private": "source"}})(
        lambda: orders(0)
    )
    bad = dg.asset(name="bad")(lambda: orders(9).replace("app", "Ana Díaz"))

    assert "Ana" not in str(memory.all_logs(run(monitored(good, bad), memory).run_id))


@pytest.mark.parametrize(("valid", "rejected"), [("private", "segment_by"), ("segment_by", "private")])
def test_a_pair_is_refused_where_one_asset_is_segmented_by_what_the_other_keeps_private(valid, rejected):
    good = dg.asset(name="good", metadata={"sentinel": {**LIMIT, "rejected": "bad", valid: "source"}})(lambda: None)
    bad = dg.asset(name="bad", metadata={"sentinel": {rejected: "source"}})(lambda: None)

    with pytest.raises(ValueError, match="would store the values of the private column 'source'"):
        monitored(good, bad)


def test_a_pair_may_report_row_counts_and_skip_its_rejected_output_on_a_clean_day(memory):
    batches = iter([30, 0])
    specs = [
        dg.AssetSpec("good", metadata={"sentinel": {**LIMIT, "rejected": "bad"}}),
        dg.AssetSpec("bad", skippable=True),
    ]

    @dg.multi_asset(specs=specs)
    def in_the_warehouse():
        yield dg.MaterializeResult(asset_key="good", metadata={"dagster/row_count": 270})
        if rejected := next(batches):
            yield dg.MaterializeResult(asset_key="bad", metadata={"dagster/row_count": rejected})

    first, second = (checks(run(monitored(in_the_warehouse), memory))["good", None] for _ in range(2))

    assert first.description.startswith("10% of rows were rejected (30 of 300)")
    assert second.description.startswith("0% of rows were rejected (0 of 270)")


def test_counts_of_the_first_format_can_be_read(request):
    packed = json.loads((request.config.rootpath / "tests/fixtures/quarantine_counts_v1.json").read_text())

    assert QuarantineCounts.unpack(packed).sources["app"] == RowCounts(rows=100, rejected=12, rules={"positive": 12})
