"""Defines what the report says of one asset: its history in brief, and why it isn't fully checked."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from math import inf
from typing import Literal, Self

from ..records.alerts.incident import Silence
from ..records.alerts.notification import Anomaly
from ..records.batch import Batch
from ..records.coverage import Coverage, extent_of
from ..records.finding import Finding
from ..records.settings.policy import Policy
from ..records.wording import listed
from ..relations.learned import Learned, learned_in
from .periods import period_series
from .series import Series, series_of

MAX_LONE_PARTITIONS = 12
"""The most partitions with a single run that get charts of their own. More share their charts."""

Shortfall = Literal[
    "could not be checked",
    "not measured",
    "never ran",
    "measured by schema only",
    "still learning",
    "measured by counts only",
    "not monitored",
]
"""The ways in which an asset can fall short of being fully checked, worst first."""


_NOT_JUDGED = "Its newest batch was never judged: its checks crashed or were left out, or it is older than they are."
_EXECUTE = "Execute its checks in Dagster, and read that run's log."
_BUILD = "Materialize a model that reads it."
_SEED = "Wait for more runs, or load its past with sentinel seed."


@dataclass(frozen=True)
class Gap:
    """Why an asset isn't fully checked, and what would mend that."""

    kind: Shortfall
    why: str
    fix: str = ""


@dataclass(frozen=True, kw_only=True)
class HistorySummary:
    """What a page needs of an asset's history: far less than the profiles, which would not fit in memory."""

    latest: Batch | None = None
    """The newest batch, with the columns of its profile left out."""
    anomalies: Sequence[Anomaly] = ()
    """The anomalies of each timeline's newest batch, and of the batch that was written last."""
    series: Sequence[Series] = ()
    schema_changes: Sequence[tuple[datetime, Finding]] = ()
    """The schema's changes, each with its batch's time, newest first."""
    learned: Sequence[Learned] = ()
    """The time column, keys, references and totals of the newest batch that was scanned."""
    unjudged: Sequence[str] = ()
    """The partitions whose last run no check judged, though monitoring had begun."""

    @classmethod
    def of(cls, asset: str, timelines: Mapping[str, Sequence[Batch]], policy: Policy | None = None) -> Self:
        """Sums up an asset's timelines. Each is a named list of comparable batches, oldest first.

        With a policy, the table's periods get series too.
        """
        newest = [batches[-1] for batches in timelines.values() if batches]
        if not newest:
            return cls()
        latest = max(newest, key=lambda batch: batch.at)
        rerun = max((batch for batches in timelines.values() for batch in batches), key=lambda b: b.storage_id or 0)
        if latest.run_id is None and not latest.findings and rerun.run_id:  # Its newest days were only seeded.
            latest = rerun
        current = [*newest, rerun] if rerun.storage_id else newest
        changes = (change for batches in timelines.values() for change in _schema_changes(batches))
        began = min((b.storage_id or 0 for batches in timelines.values() for b in batches if b.findings), default=inf)
        read = next((batch for batch in reversed(timelines.get("", ())) if batch.profile.periods), None)
        scans = (b for batches in timelines.values() for b in batches if b.findings and extent_of(b.profile) == "full")
        scanned = max(scans, key=lambda batch: batch.at, default=None)
        return cls(
            learned=learned_in(scanned) if scanned else (),
            unjudged=[b.partition for b in current if b.partition and _was_missed(b, began)],
            latest=latest.model_copy(update={"profile": latest.profile.model_copy(update={"columns": {}})}),
            anomalies=[Anomaly(asset=asset, finding=f, partition=b.partition) for b in current for f in b.anomalies],
            series=[*(period_series(read, policy) if read and policy else ()), *_series(timelines)],
            schema_changes=sorted(changes, key=lambda change: change[0], reverse=True),
        )


def _was_missed(batch: Batch, began: float) -> bool:
    return batch.run_id is not None and not batch.findings and (batch.storage_id or 0) > began


def _series(timelines: Mapping[str, Sequence[Batch]]) -> list[Series]:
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


@dataclass(frozen=True, kw_only=True)
class Section:
    """What a feature adds to an asset on the page. Its findings replace the stored ones of its check."""

    check: str
    title: str
    badge: str
    tone: str
    """The badge's colour and symbol: "healthy", "warning" or "error"."""
    summary: str
    notes: Sequence[Sequence[str]] = ()
    """Lists of sentences, each of which is folded after its first few."""
    findings: Sequence[Finding] = ()


@dataclass(frozen=True, kw_only=True)
class Asset:
    name: str
    group: str = ""
    coverage: Coverage
    checks: Sequence[str] = ()
    past: HistorySummary = field(default_factory=HistorySummary)
    sections: Sequence[Section] = ()
    silence: Silence | None = None
    url: str | None = None
    """The address of its page in the Dagster UI."""
    is_source: bool = False
    """Whether it is a dbt source with no checks in Dagster, which is read when its models are built."""

    @cached_property
    def gap(self) -> Gap | None:
        """Says why the asset isn't fully checked, or gives None if its newest batch was measured and judged in full."""
        latest, coverage = self.past.latest, self.coverage
        lack = coverage.reason, f"Add {coverage.advice}." if coverage.advice else ""
        if not coverage.monitored:
            return Gap("not monitored", *lack)
        again = _BUILD if self.is_source else _EXECUTE
        if latest is None or (latest.run_id is None and not latest.findings):
            if self.is_source:
                return Gap("not measured", "No run has read this source yet.", _BUILD)
            return Gap("never ran", "No run has written it since monitoring began.", "Materialize it.")
        if not latest.findings:
            return Gap("could not be checked", _NOT_JUDGED, again)
        applies = {"restatement": latest.profile.periods, "references": latest.profile.references}
        due = (check for check in self.checks if applies.get(check, True))
        if missing := [check for check in due if all(f.check != check for f in latest.findings)]:
            return Gap("could not be checked", f"Its newest batch has no result for {listed(missing)}.", again)
        if partitions := sorted(set(self.past.unjudged)):
            return Gap("could not be checked", f"No check judged the last run of {listed(partitions)}.", _EXECUTE)
        if unknown := next((f for f in latest.findings if f.status == "unknown"), None):
            return Gap("could not be checked", unknown.message)
        if coverage.measured in ("none", "schema") and not self.sections:
            return Gap("not measured" if coverage.measured == "none" else "measured by schema only", *lack)
        status = next((f.status for f in latest.findings if f.status != "unchecked"), None)
        if status is None and not self.sections:
            return Gap("not measured", latest.findings[0].message)
        if status == "learning":
            return Gap("still learning", "It has too few batches to be compared with.", _SEED)
        return Gap("measured by counts only", *lack) if coverage.measured == "counts" else None
