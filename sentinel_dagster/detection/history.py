"""Presents the earlier batches to the checks, and shrinks the old ones."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import date, datetime
from functools import cached_property
from zlib import crc32

import numpy as np

from ..records.batch import DETAILED_BATCHES, MIN_DETAILED_BATCHES, Batch, detailed_batches
from ..records.columns import find_column
from ..records.finding import Basis, Finding
from ..records.profile import Profile
from ..records.settings.checks import CHECKS
from ..records.settings.policy import Policy
from .clusters import clusters_of
from .stats.forecast import Mark
from .stats.robust import Floats, Indices
from .stats.schedule import Schedule

Topic = tuple[str, str | None, str | None]
"""What a finding is about: a check, a column (or else a metric of the whole table) and a segment."""

FORECAST_RULE = "trend"
"""The rule of a warning about the future, which doesn't mark its own batch as bad."""
OVERFLOW_RULE = "more"
"""The rule of the finding that sums up those left out, which its evidence lists under "also"."""


_LONG_HISTORY = {name for name, check in CHECKS.items() if check.long_history}
_RESOLVED = {"adopted": Mark.ADOPTED, "accepted": Mark.ACCEPTED, None: Mark.FLAGGED}


class Past:
    """The batches before the one being judged, oldest first, with what was found in each."""

    def __init__(self, batches: Sequence[Batch], at: datetime, ignored: Collection[date] = ()) -> None:
        self.unfiltered = batches
        """All the batches, including those on ignored dates."""
        self.batches = batches = [batch for batch in batches if batch.at.date() not in ignored]
        self.on_ignored_date = at.date() in ignored
        self._ignored = ignored
        self.at = at
        self.schedule = Schedule([*(batch.at for batch in batches), at])
        self.rows = floats(batch.profile.rows for batch in batches)

    @cached_property
    def detailed(self) -> "Past":
        """The part of this history that can teach about columns: its newest batches that had rows and read them."""
        return self.newest(lambda profile: profile.rows != 0 and not profile.scanned_today)

    @cached_property
    def cluster_size(self) -> float:
        """The number of rows that say as much as one independent row, such as the lines of one order."""
        return clusters_of([batch.profile for batch in self.batches]).size

    def newest(self, wanted: Callable[[Profile], object]) -> "Past":
        """Keeps the batches that still hold their columns, and for whose profile `wanted` is true."""
        return self.of([batch for batch in detailed_part(self.batches) if wanted(batch.profile)])

    def of(self, batches: Sequence[Batch]) -> "Past":
        """Makes a history of other batches, for judging the same batch."""
        return Past(batches, self.at, self._ignored)

    def segmented_by(self, column: str | None) -> "Past":
        return self.newest(lambda profile: profile.segments and find_column(column or "", [profile.segment_by or ""]))

    def marks(self, check: str, column: str | None = None, segment: str | None = None) -> Indices:
        """Gives each batch's `Mark` for a check, or for one column or segment of it."""
        marks = self._plain_marks.copy()
        for position, (mark, _) in self._outcomes.get((check, column, segment), {}).items():
            marks[position] = mark
        return marks

    def failed_rule(self, position: int, check: str, column: str | None = None, segment: str | None = None) -> str:
        """Names the rule by which the batch at a position failed, or gives "" if it didn't."""
        mark, rule = self._outcomes.get((check, column, segment), {}).get(position, (Mark.GOOD, ""))
        return rule if mark == Mark.FLAGGED else ""

    def has_failed(self, batches: int, check: str, column: str | None) -> bool:
        """Says whether a check failed in every one of the last few `batches`."""
        return bool((self.marks(check, column)[-batches:] == Mark.FLAGGED).sum() == batches)

    def segments_failing(self, check: str, rule: str) -> list[str]:
        """Lists the segments that failed by this rule in the last batch."""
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
                if _marks_its_batch(finding):
                    own = [] if finding.rule == OVERFLOW_RULE else [[finding.rule, finding.column, finding.segment]]
                    if finding.metric and finding.column is None and finding.segment is None:
                        own.append([finding.rule, finding.metric, None])
                    for rule, column, segment in (*own, *finding.evidence.get("also", ())):
                        outcomes[finding.check, column, segment][position] = _RESOLVED[finding.resolution], str(rule)
        return outcomes


def floats(values: Iterable[float | None]) -> Floats:
    """Converts numbers to an array, in which None becomes NaN."""
    return np.array(list(values), float)


def digest(sql: str) -> str:
    """Hashes a metric's SQL to eight characters, enough to tell that it changed. A hash is left as it is."""
    return sql if len(sql) <= 8 else f"{crc32(sql.encode(errors='replace')):08x}"


def abridged(batch: Batch) -> Batch:
    """Shrinks an old batch to its numbers for the whole table, and to the outcomes of the checks on those."""
    findings = tuple(
        Finding(**f.model_dump(include={"check", "rule", "status", "severity", "resolution", "metric"}))
        for f in batch.unwatched().findings
        if f.check in _LONG_HISTORY and f.segment is None and f.rule != OVERFLOW_RULE and _marks_its_batch(f)
    )
    whole = batch.profile
    digests = {name: digest(sql) for name, sql in whole.metric_sql.items()}
    profile = Profile(rows=whole.rows, seconds=whole.seconds, metrics=whole.metrics, metric_sql=digests)
    # Without its findings, a batch accepted for its columns would seem to be accepted for its volume.
    acceptance = batch.acceptance if findings or not batch.findings else None
    return batch.model_copy(update={"profile": profile, "findings": findings, "acceptance": acceptance, "code": None})


def trimmed(history: Sequence[Batch], policy: Policy) -> list[Batch]:
    """Cuts a history, oldest first, to `max_history` batches, and abridges the older ones."""
    kept = history[-policy.max_history :]
    detailed = set(map(id, detailed_part(kept)))
    return [batch if id(batch) in detailed or not batch.profile.columns else abridged(batch) for batch in kept]


def for_checkpoint(history: Sequence[Batch]) -> list[Batch]:
    """Abridges a whole history, but for the daily scans, which lie too far back to be read one by one."""
    scans = set(map(id, _daily_scans(history)))
    return [batch if id(batch) in scans else abridged(batch) for batch in history]


def detailed_part(history: Sequence[Batch]) -> list[Batch]:
    """Gives the batches that keep their columns: the newest, and a large table's last daily scans."""
    width = next((len(batch.profile.columns) for batch in reversed(history) if batch.profile.columns), 0)
    count, scans = detailed_batches(width), set(map(id, _daily_scans(history)))
    return [*(batch for batch in history[:-count] if id(batch) in scans), *history[-count:]]


def _daily_scans(history: Sequence[Batch]) -> list[Batch]:
    """Gives the last scans of a table that is scanned once a day, and read from the catalog in between."""
    if not any(batch.profile.scanned_today for batch in history[-DETAILED_BATCHES:]):
        return []
    scans = [
        batch for batch in history if batch.profile.periods or (batch.profile.scan == "full" and batch.profile.columns)
    ]
    return scans[-MIN_DETAILED_BATCHES:]


def _plain_mark(batch: Batch) -> int:
    """Gives the mark of the metrics that no finding names. Accepting a batch that was never judged accepts them all."""
    if not batch.findings:
        return Mark.ACCEPTED if batch.acceptance else Mark.UNJUDGED
    return Mark.UNJUDGED if batch.findings[0].status == "learning" else Mark.GOOD


def _marks_its_batch(finding: Finding) -> bool:
    return (finding.status == "fail" or finding.resolution is not None) and finding.rule != FORECAST_RULE
