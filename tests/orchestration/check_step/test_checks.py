"""What a check reports, and what it may and may not do to a run."""

import dagster as dg
import pandas as pd
import pytest

import sentinel_dagster as sentinel
from sentinel_dagster import Policy
from tests.support.projects import (
    DAYS,
    Source,
    checks,
    day,
    failed,
    measured,
    monitored,
    orders,
    report,
    report_usual,
    run,
    run_checks_only,
)

ERROR, WARN = dg.AssetCheckSeverity.ERROR, dg.AssetCheckSeverity.WARN


@dg.asset(deps=["orders"], owners=["team:finance"])
def revenue() -> int:
    return 1


def ran(result, asset):
    return dg.AssetKey(asset) in {event.asset_key for event in result.get_asset_materialization_events()}


def test_a_drop_reads_as_a_sentence_with_numbers_and_tables(memory):
    source = Source()
    report_usual(memory, "orders")
    source.table = orders(100)
    result = run(monitored(source.asset, revenue), memory)

    volume = checks(result)["volume"]
    assert (volume.passed, volume.severity) == (False, ERROR)
    assert "100 rows" in volume.description
    assert volume.description.endswith("1 asset at risk.")
    assert volume.metadata["rows"].value == 100
    assert volume.metadata["rows expected"].value == pytest.approx(1000, abs=5)
    assert volume.metadata["findings"].records[0].data["finding"] in volume.description
    assert volume.metadata["assets at risk"].records[0].data == {
        "asset": "revenue",
        "steps away": "1",
        "owners": "team:finance",
    }
    assert result.success
    assert ran(result, "revenue")


def test_too_little_history_passes_and_says_so(memory):
    report_usual(memory, "orders", batches=2)
    volume = checks(run(monitored(Source().asset), memory))["volume"]
    assert volume.passed
    assert "learning: 2 of 3 batches" in volume.description.lower()


def test_a_blocking_error_stops_downstream_and_spends_no_retry(memory):
    source = Source(retry_policy=dg.RetryPolicy(3))
    source.table = orders(0)
    job = dg.define_asset_job("all", op_retry_policy=dg.RetryPolicy(3))
    defs = sentinel.monitor(dg.Definitions([source.asset, revenue], jobs=[job]), policy=Policy(blocking=True))
    result = defs.resolve_job_def("all").execute_in_process(instance=memory, raise_on_error=False)
    assert not result.success
    assert not ran(result, "revenue")
    assert len(checks(result)) == 7
    assert not [event for event in result.all_events if event.is_step_up_for_retry]


@pytest.mark.parametrize(
    ("change", "severity", "stopped"),
    [
        (lambda table: table.assign(extra=1), WARN, False),
        (lambda table: table.drop(columns="amount"), ERROR, True),
        (lambda table: table.head(10), None, False),
    ],
    ids=["added", "dropped", "another check"],
)
def test_only_an_error_of_a_named_check_blocks(change, severity, stopped, memory):
    source = Source()
    report_usual(memory, "orders")
    source.table = change(orders())
    result = run(monitored(source.asset, revenue, policy=Policy(blocking=["schema"])), memory)
    assert failed(result)
    assert ran(result, "revenue") != stopped
    assert (None if checks(result)["schema"].passed else checks(result)["schema"].severity) == severity


def test_a_retyped_column_still_fails_when_the_asset_is_rerun(memory):
    source = Source()
    defs = monitored(source.asset)
    run(defs, memory)
    source.table = orders().astype({"amount": str})
    assert ["schema" in failed(run(defs, memory)) for _ in range(2)] == [True, True]


class Panic(BaseException):
    """As a Rust library raises."""


@pytest.mark.parametrize(
    ("broken", "error"),
    [
        ("profiling.dispatch.measure", RuntimeError),
        ("profiling.dispatch.measure", Panic),
        ("orchestration.judging.settle.read_history", RuntimeError),
        ("orchestration.judging.evaluate.judge", RuntimeError),
        ("orchestration.judging.settle.results_of", RuntimeError),
    ],
)
def test_a_failure_of_ours_is_a_warning_that_names_its_cause_and_never_blocks(broken, error, memory, monkeypatch):
    def fail(*_, **__):
        raise error("out of cheese")

    monkeypatch.setattr(f"sentinel_dagster.{broken}", fail)
    result = run(monitored(Source().asset, revenue, policy=Policy(blocking=True)), memory)
    assert result.success
    assert ran(result, "revenue")
    volume = checks(result)["volume"]
    assert (volume.passed, volume.severity) == (False, WARN)
    assert "out of cheese" in volume.description
    assert memory.fetch_observations(dg.AssetKey(["sentinel", "outbox"]), limit=5).records


@pytest.mark.parametrize(
    ("stored", "cause"),
    [({"format": 1, "data": "{oops"}, "corrupt"), ("text", "corrupt"), ({"format": 99, "data": "{}"}, "newer format")],
)
def test_an_unreadable_profile_is_named(stored, cause, memory):
    defs = monitored(Source().asset)
    report_usual(memory, "orders")
    unreadable = dg.AssetMaterialization("orders", metadata={"sentinel/profile": stored})

    memory.report_runless_asset_event(unreadable)
    later = run(defs, memory)
    assert later.success
    assert not failed(later)
    assert cause in checks(later)["volume"].description

    memory.report_runless_asset_event(unreadable)
    own = checks(run_checks_only(defs, memory))["volume"]
    assert (own.passed, own.severity) == (False, WARN)
    assert cause in own.description


def test_an_output_that_is_no_table_is_unchecked_and_says_how_to_point_at_one(memory):
    source = Source()
    source.table = {"a": 1}
    result = run(monitored(source.asset), memory)
    assert not failed(result)
    assert measured(result) == {"duration"}
    volume = sentinel.history(memory, "orders")[0].findings[0]
    assert volume.status == "unchecked" and "source=" in volume.message


def test_a_table_that_stops_being_one_warns(memory):
    source = Source()
    report_usual(memory, "orders")
    source.table = None
    volume = checks(run(monitored(source.asset), memory))["volume"]
    assert (volume.passed, volume.severity) == (False, WARN)


def test_checks_on_an_asset_that_never_ran_say_so_and_teach_nothing(memory):
    result = run_checks_only(monitored(Source().asset), memory)
    assert result.success and not measured(result)
    assert "Nothing was materialized" in checks(result)["volume"].description
    assert sentinel.history(memory, "orders") == []


def test_reported_counts_and_schemas_are_history_from_the_first_day(memory):
    def reported(rows, amount):
        columns = [dg.TableColumn("id", "BIGINT"), dg.TableColumn("amount", amount)]
        return {"dagster/row_count": rows, "dagster/column_schema": dg.TableSchema(columns)}

    for n in range(10):
        metadata = reported(1000 + n % 3, "NUMBER(38,2)" if n % 2 else "double precision")
        memory.report_runless_asset_event(dg.AssetMaterialization("model", metadata=metadata))

    @dg.multi_asset(specs=[dg.AssetSpec("model")])
    def dbt():
        yield dg.MaterializeResult(metadata=reported(100, "VARCHAR(10)"))

    assert failed(run(monitored(dbt), memory)) == {"volume", "schema"}


def test_our_observations_hide_nothing_of_an_observed_asset(memory):
    """Automation and freshness checks read the newest observation."""

    @dg.multi_observable_source_asset(specs=[dg.AssetSpec("feed", metadata={"sentinel": {"min_rows": 10}})])
    def feed():
        metadata = {"dagster/row_count": 5, "dagster/last_updated_timestamp": dg.MetadataValue.timestamp(1e9)}
        yield dg.ObserveResult(asset_key="feed", metadata=metadata, data_version=dg.DataVersion("v1"))

    assert failed(run(monitored(feed), memory)) == {"volume"}
    newest = memory.fetch_observations(dg.AssetKey("feed"), limit=1).records[0].asset_observation
    assert "sentinel/findings" in newest.metadata
    assert newest.data_version == "v1"
    assert newest.metadata["dagster/last_updated_timestamp"].value == 1e9


def test_a_columns_name_stays_text_in_the_markdown_of_a_description(memory):
    source = Source(metadata={"sentinel": {"max_null_rate": 0.1}})
    source.table = pd.DataFrame({"# **a** [x](/y)\n<b> _c_ dep_time": [1, None]})
    description = checks(run(monitored(source.asset), memory))["nulls"].description
    assert description.startswith(r"\# \*\*a\*\* \[x\](/y) \<b\> \_c\_ dep_time is 50% null")


def test_a_table_that_a_replaced_io_manager_hid_from_us_is_a_warning(memory):
    @dg.asset
    def table() -> pd.DataFrame:
        return orders()

    volume = checks(run(monitored(table), memory, resources={"io_manager": dg.mem_io_manager}))["volume"]
    assert (volume.passed, volume.severity) == (False, WARN)
    assert "didn't use the monitored definitions' resources" in volume.description


def test_a_run_of_checks_with_no_partition_judges_the_latest(memory):
    source = Source(partitions_def=DAYS)
    defs = monitored(source.asset)
    report_usual(memory, "orders", partitions=[day(n) for n in range(8)])
    report(memory, "orders", orders(100), day(8))
    report(memory, "orders", orders(), day(2))
    job = dg.define_asset_job("checks", dg.AssetSelection.all_asset_checks())
    result = (
        dg.Definitions.merge(defs, dg.Definitions(jobs=[job]))
        .resolve_job_def("checks")
        .execute_in_process(instance=memory)
    )
    assert result.success
    assert {e.partition for e in result.get_asset_check_evaluations() if not e.passed} == {day(8), None}
    assert checks(result)["volume"].description.startswith(f"{day(8)}: 100 rows")
