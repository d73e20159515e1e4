"""Runs the checks of a table on its newest load, against its earlier loads."""

from collections.abc import Iterator
from functools import cached_property

from ...records.batch import Batch
from ...records.finding import Finding
from ...records.profile import Profile
from ...records.settings.policy import Policy
from ..checks.distribution.check import Distribution
from ..checks.duplicates import Duplicates
from ..checks.nulls.check import Nulls
from ..checks.volume.segments import SegmentVolume
from ..findings import capped
from ..history import Past
from ..stats.expectation import Tolerance
from .loads import load_between, loads_of
from .sums import judge_sums

MAX_UPDATED = 0.1
"""A column whose older rows changed in more than this share of loads is left out. More would misread it."""


class Loads:
    """Runs one check on the rows that a table gained."""

    def __init__(self, check: str, tables: list[Batch], past: Past, policy: Policy) -> None:
        self._check, self._last = check, tables[-1].profile
        self._tables, self._whole = tables, past
        self._policy = policy.model_copy(update={"max_null_rate": None})  # A budget is for the whole table.

    def joined(self, whole: list[Finding], profile: Profile, tolerance: Tolerance) -> list[Finding]:
        """Gives the findings on the whole table, with the load's anomalies and adoptions."""
        load = load_between(self._last, profile)
        if load is None or self._whole.on_ignored_date:
            return whole
        findings = self._findings(load, tolerance)
        added = [each.replace(load_rows=load.rows) for each in findings if each.status == "fail" or each.resolution]
        # The table's own count is still drawn beside a segment's failure.
        kept = [f for f in whole if f.failed or f.resolution or self._check == "volume"]
        # History reads a column's last finding, so failures come after adoptions.
        return sorted([*added, *kept], key=lambda finding: finding.failed) if added else whole

    def _findings(self, load: Profile, tolerance: Tolerance) -> Iterator[Finding]:
        match self._check:
            case "volume" if load.segments:
                yield from SegmentVolume(self._past, self._policy).judge(load, tolerance.part(0.5))
            case "duplicates":
                yield from Duplicates(self._past, self._policy).judge(load, tolerance)
            case "nulls":
                yield from Nulls(self._past, self._policy).judge(self._without_updated(load, "nulls"), tolerance)
            case "distribution":
                yield from Distribution(self._past, self._policy).judge(load, tolerance)
                yield from capped(judge_sums(self._without_updated(load, "abs_sum"), self._past.detailed, tolerance))

    @cached_property
    def _past(self) -> Past:
        loads = loads_of(self._tables)
        if self._check == "duplicates":  # What the table held at first shows whether a stray one is usual.
            loads.insert(0, self._tables[0])
        return self._whole.of(loads)

    def _without_updated(self, load: Profile, count: str) -> Profile:
        def is_updated(name: str) -> bool:
            past = [column for batch in self._past.batches if (column := batch.profile.columns.get(name))]
            return sum(getattr(column, count) is None for column in past) > max(1, MAX_UPDATED * len(past))

        return load.model_copy(update={"columns": {n: c for n, c in load.columns.items() if not is_updated(n)}})
