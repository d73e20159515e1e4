"""Sums up an asset's batches: what is wrong in them now, and the series for their charts."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from math import inf
from typing import Self

from ..records.alerts.notification import Anomaly
from ..records.batch import Batch
from ..records.coverage import Extent, extent_of
from ..records.finding import Finding, Severity
from ..records.settings.policy import Policy
from ..relations.learned import Learned, learned_in
from .periods import period_series
from .series import Series, series_of

MAX_LONE_PARTITIONS = 12
"""The most partitions with a single run that get charts of their own. More share their charts."""

Timelines = Mapping[str, Sequence[Batch]]
"""Lists of comparable batches, oldest first. Each is named for its partition key without the time, which may be ""."""


@dataclass(frozen=True, kw_only=True)
class HistorySummary:
    """What a page needs of an asset's history: far less than the profiles, which would not fit in memory."""

    latest: Batch | None = None
    """The newest batch, with the columns of its profile left out."""
    newest: Mapping[str, Batch] = field(default_factory=dict)
    """The newest batch of each timeline in the same form, the one that was written last first."""
    extents: Mapping[int | None, Extent] = field(default_factory=dict)
    """How much of each of those batches was measured, by its storage id."""
    anomalies: Sequence[Anomaly] = ()
    """The anomalies of each timeline's newest batch, and of the batch that was written last."""
    flagged: Mapping[str, str] = field(default_factory=dict)
    """The earlier time partitions that failed and were never mended, each with its worst finding's sentence."""
    unjudged: Sequence[str] = ()
    """The earlier time partitions that the checks missed or could not judge, though monitoring had begun."""
    series: Sequence[Series] = ()
    schema_changes: Sequence[tuple[datetime, Finding]] = ()
    """The schema's changes, each with its batch's time, newest first."""
    learned: Sequence[Learned] = ()
    """The time column, keys, references and totals of the newest batch that was scanned."""

    @classmethod
    def of(cls, asset: str, timelines: Timelines) -> Self:
        """Sums up how an asset stands, with no charts."""
        every = [batch for batches in timelines.values() for batch in batches]
        if not every:
            return cls()
        newest = {name: _newest(batches) for name, batches in timelines.items() if batches}
        rerun = max(every, key=_order)
        current = [*newest.values(), rerun] if rerun.storage_id else list(newest.values())
        earlier = {b.partition: b for b in every if b.partition and all(b.partition != c.partition for c in current)}
        began = min((_order(batch) for batch in every if batch.findings), default=inf)
        scans = (batch for batch in every if batch.findings and extent_of(batch.profile) == "full")
        scanned = max(scans, key=lambda batch: batch.at, default=None)
        past = [*earlier.values(), *([] if rerun in newest.values() or rerun.anomalies else [rerun])]
        return cls(
            latest=_without_columns(_newest(every)),
            newest={name: _without_columns(newest[name]) for name in sorted(newest, key=lambda n: -_order(newest[n]))},
            extents={batch.storage_id: extent_of(batch.profile) for batch in newest.values()},
            anomalies=[Anomaly(asset=asset, finding=f, partition=b.partition) for b in current for f in b.anomalies],
            flagged={name: fault.message for name, batch in earlier.items() if (fault := _worst_fault(batch))},
            unjudged=[batch.partition for batch in past if batch.partition and _was_missed(batch, began)],
            learned=learned_in(scanned) if scanned else (),
        )

    def with_charts(self, timelines: Timelines, policy: Policy | None = None) -> Self:
        """Adds the series and the schema's changes. With a policy, the table's periods get series too."""
        changes = (change for batches in timelines.values() for change in _schema_changes(batches))
        read = next((batch for batch in reversed(timelines.get("", ())) if batch.profile.periods), None)
        return replace(
            self,
            series=[*(period_series(read, policy) if read and policy else ()), *_series(timelines)],
            schema_changes=sorted(changes, key=lambda change: change[0], reverse=True),
        )


def _order(batch: Batch) -> int:
    return batch.storage_id or 0


def _newest(batches: Sequence[Batch]) -> Batch:
    """Picks the latest batch in time or, if that was only seeded, the one that a run wrote last."""
    latest, rerun = max(batches, key=lambda batch: batch.at), max(batches, key=_order)
    return rerun if latest.run_id is None and not latest.findings and rerun.run_id else latest


def _without_columns(batch: Batch) -> Batch:
    return batch.model_copy(update={"profile": batch.profile.model_copy(update={"columns": {}})})


def _worst_fault(batch: Batch) -> Finding | None:
    return next((f for f in batch.anomalies if f.status == "fail" and f.severity != Severity.LOW), None)


def _was_missed(batch: Batch, began: float) -> bool:
    if batch.findings:
        return any(finding.status == "unknown" for finding in batch.findings)
    return batch.run_id is not None and _order(batch) > began


def _series(timelines: Timelines) -> list[Series]:
    lone = {name: batches[0] for name, batches in timelines.items() if name and len(batches) == 1}
    if len(lone) <= MAX_LONE_PARTITIONS:
        return [one for name, batches in timelines.items() if batches for one in series_of(batches, name)]
    together = series_of(sorted(lone.values(), key=lambda batch: batch.at), "by partition")
    others = _series({name: batches for name, batches in timelines.items() if name not in lone})
    return [*(replace(one, by_partition=True) for one in together), *others]


def _schema_changes(batches: Sequence[Batch]) -> Iterator[tuple[datetime, Finding]]:
    """Yields each schema change once, at the batch that first had it, though later batches fail for it too."""
    before: set[tuple[str, str | None]] = set()
    for batch in batches:
        changes = [f for f in batch.findings if f.check == "schema" and (f.status == "fail" or f.resolution)]
        yield from ((batch.at, f) for f in changes if (f.rule, f.column) not in before)
        before = {(f.rule, f.column) for f in changes}
