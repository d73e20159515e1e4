"""The history as the checks read it."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import date, datetime
from functools import cached_property
from zlib import crc32

import numpy as np

from ..records.batch import DETAILED_BATCHES, Batch
from ..records.columns import find_column
from ..records.finding import Basis, Finding
from ..records.profile import Profile
from ..records.settings.checks import CHECKS
from ..records.settings.policy import Policy
from .stats.forecast import Mark
from .stats.robust import Floats, Indices
from .stats.schedule import Schedule

Topic = tuple[str, str | None, str | None]
"""A check, a column (or else a metric of the whole table) and a segment."""

FORECAST_RULE = "trend"
"""A warning about the future, which says nothing against its own batch."""
OVERFLOW_RULE = "more"
"""Stands for the findings that were left out, which its evidence lists under "also"."""


_LONG_HISTORY = {name for name, check in CHECKS.items() if check.long_history}
_RESOLVED = {"adopted": Mark.ADOPTED, "accepted": Mark.ACCEPTED, None: Mark.FLAGGED}


class Past:
    """Earlier batches, oldest first, with what was found in each."""

    def __init__(self, batches: Sequence[Batch], at: datetime, ignored: Collection[date] = ()) -> None:
        self.unfiltered = batches
        """With those of the ignored dates."""
        self.batches = batches = [batch for batch in batches if batch.at.date() not in ignored]
        self.on_ignored_date = at.date() in ignored
        self._ignored = ignored
        self.at = at
        self.schedule = Schedule([*(batch.at for batch in batches), at])
        self.rows = floats(batch.profile.rows for batch in batches)

    @cached_property
    def detailed(self) -> "Past":
        """The batches that can teach about columns: the newest, less the empty ones."""
        return self.newest(lambda profile: profile.rows != 0)

    def newest(self, wanted: Callable[[Profile], object]) -> "Past":
        """Of the batches that are new enough to hold their columns, those with a wanted profile."""
        return self.of([batch for batch in self.batches[-DETAILED_BATCHES:] if wanted(batch.profile)])

    def of(self, batches: Sequence[Batch]) -> "Past":
        """Other batches, before the same one."""
        return Past(batches, self.at, self._ignored)

    def segmented_by(self, column: str | None) -> "Past":
        return self.newest(lambda profile: profile.segments and find_column(column or "", [profile.segment_by or ""]))

    def marks(self, check: str, column: str | None = None, segment: str | None = None) -> Indices:
        marks = self._plain_marks.copy()
        for position, (mark, _) in self._outcomes.get((check, column, segment), {}).items():
            marks[position] = mark
        return marks

    def failed_rule(self, position: int, check: str, column: str | None = None, segment: str | None = None) -> str:
        """The rule by which a batch failed, or nothing."""
        mark, rule = self._outcomes.get((check, column, segment), {}).get(position, (Mark.GOOD, ""))
        return rule if mark == Mark.FLAGGED else ""

    def has_failed(self, batches: int, check: str, column: str | None) -> bool:
        """Whether so many of the latest batches all did."""
        return bool((self.marks(check, column)[-batches:] == Mark.FLAGGED).sum() == batches)

    def segments_failing(self, check: str, rule: str) -> list[str]:
        """Those that failed by this rule in the last batch."""
        topics = (topic for topic in self._outcomes if self.failed_rule(len(self.batches) - 1, *topic) == rule)
        return [segment for name, _, segment in topics if name == check and segment is not None]

    def basis(self, count: int) -> Basis:
        """Describes so many of these batches, for example as 35 earlier days."""
        return Basis(count, self.schedule.unit)

    @cached_property
    def _plain_marks(self) -> Indices:
        return np.array([_plain_mark(batch) for batch in self.batches], np.intp)

    @cached_property
    def _outcomes(self) -> dict[Topic, dict[int, tuple[int, str]]]:
        outcomes: dict[Topic, dict[int, tuple[int, str]]] = defaultdict(dict)
        for position, batch in enumerate(self.batches):
            for finding in batch.findings:
                if _tells_on_batch(finding):
                    own = [] if finding.rule == OVERFLOW_RULE else [[finding.rule, finding.column, finding.segment]]
                    if finding.metric and finding.column is None and finding.segment is None:
                        own.append([finding.rule, finding.metric, None])
                    for rule, column, segment in (*own, *finding.evidence.get("also", ())):
                        outcomes[finding.check, column, segment][position] = _RESOLVED[finding.resolution], str(rule)
        return outcomes


def floats(values: Iterable[float | None]) -> Floats:
    """NaN for None."""
    return np.array(list(values), float)


def digest(sql: str) -> str:
    """A short stand-in for a metric's SQL, enough to tell that it changed. A digest is its own digest."""
    return sql if len(sql) <= 8 else f"{crc32(sql.encode(errors='replace')):08x}"


def abridged(batch: Batch) -> Batch:
    """What is kept of a batch that is older than `DETAILED_BATCHES`: its numbers for the whole table."""
    findings = tuple(
        Finding(**f.model_dump(include={"check", "rule", "status", "severity", "resolution", "metric"}))
        for f in batch.findings
        if f.check in _LONG_HISTORY and f.segment is None and f.rule != OVERFLOW_RULE and _tells_on_batch(f)
    )
    whole = batch.profile
    digests = {name: digest(sql) for name, sql in whole.metric_sql.items()}
    profile = Profile(rows=whole.rows, seconds=whole.seconds, metrics=whole.metrics, metric_sql=digests)
    # Without its findings, a batch accepted for its columns would seem to be accepted for its volume.
    acceptance = batch.acceptance if findings or not batch.findings else None
    return batch.model_copy(update={"profile": profile, "findings": findings, "acceptance": acceptance})


def trimmed(history: Sequence[Batch], policy: Policy) -> list[Batch]:
    """A history, oldest first, as a check would read it: at most `max_history` batches, the older ones abridged."""
    kept = list(history[-policy.max_history :])
    kept[:-DETAILED_BATCHES] = [abridged(b) if b.profile.columns else b for b in kept[:-DETAILED_BATCHES]]
    return kept


def _plain_mark(batch: Batch) -> int:
    """Of the metrics that no finding names. Accepting a batch that was never judged accepts all of it."""
    if not batch.findings:
        return Mark.ACCEPTED if batch.acceptance else Mark.UNJUDGED
    return Mark.UNJUDGED if batch.findings[0].status == "learning" else Mark.GOOD


def _tells_on_batch(finding: Finding) -> bool:
    return (finding.status == "fail" or finding.resolution is not None) and finding.rule != FORECAST_RULE
