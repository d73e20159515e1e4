"""Snapshots of any size, from histories that the real checks judged."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import cache

import numpy as np

import sentinel_dagster as sentinel
from sentinel_dagster.records.alerts.graph import Graph
from sentinel_dagster.records.alerts.incident import FailedBatch, Failure, Incident
from sentinel_dagster.records.coverage import Coverage
from sentinel_dagster.report.asset import Asset
from sentinel_dagster.report.history import HistorySummary
from sentinel_dagster.report.snapshot import Snapshot
from tests.support.projects import orders

NOW = datetime(2024, 6, 1, tzinfo=UTC)
FULL = Coverage(asset="", measured="full")
HOSTILE = """</script></title>"'><img src=x onerror=alert(1)>{{7*7}}|&amp;"""


@cache
def histories(column="note", days=20):
    """The same usual days, ending with one more of them and ending with a broken one."""
    watch = sentinel.Sentinel()
    for day in range(days):
        table = orders(300 if day % 7 > 4 else 500 + day % 3, seed=day)
        table[column] = np.where(table["id"] % 20 == day % 3, None, "fine")
        watch.record(table, at=NOW - timedelta(days=days - day), seconds=40 + day % 4)
    usual = watch.history[::-1]
    broken = table.head(60).drop(columns="country").assign(**{column: None, "amount": 9000.0})
    return usual, [*usual[:-1], watch.check(broken, at=usual[-1].at, seconds=400)]


def snapshot(parents, broken=(), *, owners=None, history=histories, **fields):
    """Each of the `broken` assets has an incident of its own. `fields` go to every asset."""
    good, bad = (HistorySummary.of("", {"": batches}).with_charts({"": batches}) for batches in history())
    failed = FailedBatch(findings=tuple(bad.latest.anomalies), at=bad.latest.at, seen_at=NOW)
    failures = (Failure(asset=name, check="sentinel_volume", latest=failed) for name in broken)

    def past(name):
        own = [anomaly.model_copy(update={"asset": name}) for anomaly in bad.anomalies]
        return replace(bad, anomalies=own) if name in broken else good

    return Snapshot(
        at=NOW,
        assets={name: Asset(name=name, coverage=FULL, past=past(name), **fields) for name in parents},
        graph=Graph(parents, owners or {}),
        incidents=[
            Incident(id=f"{n:012}", asset=f.asset, opened_at=NOW, failures=(f,)) for n, f in enumerate(failures)
        ],
    )


def warehouse(size=500):
    """Five layers, in which each asset reads three of the layer before."""
    wide, layers = size // 5, ["raw", "staging", "core", "marts", "exports"]
    names = [[f"{layer}/customer_order_lines_{n}" for n in range(wide)] for layer in layers]
    return {
        name: [names[depth - 1][(n + step) % wide] for step in range(3)] if depth else []
        for depth, layer in enumerate(names)
        for n, name in enumerate(layer)
    }
