"""A policy's metrics, from asset metadata to check results and charts."""

import dagster as dg
import pandas as pd
import pytest

import sentinel_dagster as sentinel
from sentinel_dagster.report.series import series_of
from tests.support.projects import DAYS, Source, checks, day, failed, monitored, orders, run


def test_only_an_asset_with_metrics_has_the_check_and_bad_sql_fails_it_alone(memory):
    source = Source(metadata={"sentinel": {"metrics": {"typo": "sum(amuont)", "rows": "count(*)"}}})
    result = run(monitored(source.asset), memory)
    assert failed(result) == {"metrics"}
    evaluation = checks(result)["metrics"]
    assert evaluation.severity == dg.AssetCheckSeverity.WARN
    assert "amuont" in evaluation.description
    assert evaluation.metadata["rows"].value == 1000
    assert "metrics" not in checks(run(monitored(Source().asset), memory))


def test_each_partition_of_a_backfill_has_its_own_metric_which_is_judged_and_drawn(memory):
    days = [orders(seed=n).assign(date=pd.Timestamp(day(n))) for n in range(8)]
    days[7]["amount"] /= 2
    source = Source(
        partitions_def=DAYS,
        backfill_policy=dg.BackfillPolicy.single_run(),
        io_manager_key="memory",
        metadata={"partition_expr": "date", "sentinel": {"metrics": {"revenue": "sum(amount)"}}},
    )
    source.table = pd.concat(days)
    defs = monitored(source.asset, resources={"memory": dg.InMemoryIOManager()})
    assert "metrics" in failed(run(defs, memory, partitions=(day(0), day(7))))

    batches = sorted(sentinel.history(memory, "orders"), key=lambda batch: batch.at)
    assert [b.profile.metrics["revenue"] for b in batches] == pytest.approx([rows["amount"].sum() for rows in days])
    [revenue] = [series for series in series_of(batches) if series.title == "revenue"]
    assert [point.severity for point in revenue.points] == [None] * 7 + ["MEDIUM"]
    assert revenue.points[-1].value < revenue.points[-1].low < 50_000 < revenue.points[-1].high
