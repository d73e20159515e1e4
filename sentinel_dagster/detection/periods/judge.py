"""Joins the findings on a table's newest periods with those on the whole table, which give way to them."""

from collections.abc import Collection
from functools import cached_property
from itertools import pairwise
from statistics import median_high

import numpy as np

from ...records.batch import Batch
from ...records.finding import Finding, Severity
from ...records.profile import Profile
from ...records.settings.policy import Policy
from ..checks.restatement.check import Restatement
from ..findings import capped, passed
from ..history import Past
from ..readings import CLOSED_DAYS, GRAIN_DAYS, Reading, is_reset, is_retention, kept_share, readings
from ..shapes import only_counted
from ..stats.expectation import Tolerance
from .flagged import TABLE, Flagged, Topic, topic_of
from .newest import MAX_NEW, RULES, judge_newest
from .recent import COMPARED, Recent
from .repeats import judge_repeats
from .rows import MIN_PERIODS

MIN_KEPT = 0.5
"""A table holds its past if it keeps this share of its last rows. Less would take snapshots for history."""
SAME_PACE = 1.5
"""Builds within this factor of one a period are judged by period alone. More would hide a bad hourly load."""
MAX_SILENCE = 28
"""A table silent for more periods is an archive. Fewer would take a long outage for one."""
FOLLOWS = 1.5
"""A segment follows its day if it moves with it to within this factor. More would hide a segment that is cut short."""
CLUSTER_SHARES = {"new_category": 0.25, "vanished_category": 0.25, "placeholder": 0.75}
"""In a column with rare values, one big order can bring or fill this share of a load. More would hide placeholders."""


class ByPeriod:
    """The judgement of one batch of a table that holds its own past."""

    def __init__(self, recent: Recent, past: Past) -> None:
        self._recent, self._past = recent, past
        pace = past.schedule.gap / GRAIN_DAYS[recent.periods.grain]
        self._in_step = not past.batches or 1 / SAME_PACE <= pace <= SAME_PACE

    @classmethod
    def of(cls, profile: Profile, past: Past, policy: Policy) -> "ByPeriod | None":
        """Gives None unless the table keeps its earlier periods, and its rows reach up to the present."""
        if (periods := profile.periods) is None:
            return None
        earlier = readings(past.unfiltered, periods)[-COMPARED:]
        recent = Recent(profile, periods, past.at, earlier, policy, past.unfiltered)
        versions = {each.packed: each for each in [*(reading.periods for reading in recent.earlier), periods]}
        kept = [kept_share(old, new) for old, new in pairwise(list(versions.values())[-4:])]
        if kept and median_high(kept) < MIN_KEPT:
            return None
        is_current = -MAX_NEW <= recent.today - recent.newest <= MAX_SILENCE
        return cls(recent, past) if is_current or Flagged(recent, "volume").failing else None

    def joined(self, check: str, whole: list[Finding], tolerance: Tolerance, *, excused: bool) -> list[Finding]:
        """Gives a check's findings on the newest periods, with those on the whole table that still stand."""
        if check == "duplicates":
            own = list(judge_repeats(self._recent))
        elif check in RULES:
            own = judge_newest(check, self._recent, tolerance, only_failing=excused)
        else:
            return whole
        told = {topic_of(finding) for finding in own if finding.failed}
        # A column that passes keeps no finding, but the newest period's count is worth showing.
        findings = capped(own) or [finding for finding in own if topic_of(finding) == TABLE]
        for finding in whole:
            is_needless = bool(own) and finding.status == "learning" and finding.segment is None
            is_notable = finding.status == "fail" or finding.resolution
            if is_needless or (is_notable and self._gives_way(finding, told, tolerance)):
                findings += only_counted(finding)
            else:
                findings.append(finding)
        usual = passed(check, "periods", f"The newest {self._recent.periods.grain}s are like the earlier ones")
        # History reads a column's last finding, so failures come after adoptions.
        return sorted(findings, key=lambda finding: finding.failed) or [usual]

    def _gives_way(self, finding: Finding, told: Collection[Topic], tolerance: Tolerance) -> bool:
        """Says whether a failure of the whole table, or of its newest load, is one that the periods judge better."""
        recent, in_load = self._recent, finding.load_rows is not None
        if in_load and (finding.column, None) in told:
            return True
        match finding.check, finding.rule:
            case "volume", "drop" | "spike" | "stall" | "shrink" if finding.segment is None:
                # A blocking check must go on stopping a table that has lost its rows.
                if Restatement(self._past, recent.policy).loses_rows(recent.profile, tolerance):
                    return finding.rule in ("spike", "stall")
                return self._in_step or self._was_reset or self._is_closed or TABLE in told
            case "volume", "drop" | "spike" if in_load and self._in_step and TABLE not in told:
                return self._follows_the_day(finding)
            case "nulls", "rate" | "companion" if in_load and finding.segment is None:
                return self._in_step and finding.column in recent.periods.nulls
            case "distribution", "stale" | "ends_early":
                return self._in_step or self._is_closed
            case "distribution", "rescaled" if in_load:
                return self._in_step and finding.column in recent.periods.table.sums
            case "distribution", "new_category" | "vanished_category" | "placeholder" if in_load:
                return self._may_be_one_order(finding)
            case "distribution", "partly_rescaled" if recent.periods.is_summary:
                return True  # The totals of a period that has just begun are far smaller than the others.
            # A running total moves on, and so does the mix of old and new rows. A new unit is HIGH, and stands.
            case "distribution", "drift" | "rescaled" | "replaced" if not in_load and finding.severity != Severity.HIGH:
                return True
        return _comes_with_reset(finding) and self._was_reset

    def _follows_the_day(self, finding: Finding) -> bool:
        """Says whether a segment is only as quiet or as busy as the whole day, which passed."""
        rows = self._recent.rows
        busy = rows[self._recent.newest] / np.median(rows[rows > 0])
        return bool(1 / FOLLOWS < (finding.value or 0) / (finding.expected or 1) / busy < FOLLOWS)

    def _may_be_one_order(self, finding: Finding) -> bool:
        summary = column.summary if (column := self._recent.profile.columns.get(finding.column or "")) else None
        has_rare_values = summary is not None and summary.distinct > len(summary.categories)
        is_replacement = finding.rule == "new_category" and "named" in finding.evidence  # It has lost one too.
        return (
            has_rare_values and not is_replacement and finding.evidence.get("share", 1) < CLUSTER_SHARES[finding.rule]
        )

    @property
    def _is_closed(self) -> bool:
        today = self._recent.today
        return bool(self._recent.closed[today - 1 : today + 1].any())

    @cached_property
    def _was_reset(self) -> bool:
        """Says whether the table has lately dropped most of its rows as it should, as the month so far does."""
        recent = self._recent
        now = Reading(Batch(at=recent.at, profile=recent.profile), recent.periods)
        return any(
            kept_share(old.periods, new.periods) < MIN_KEPT and is_retention(old, new.periods, new.batch.at)
            for old, new in pairwise([*recent.earlier[-MIN_PERIODS:], now])
        )


def after_reset(check: str, findings: list[Finding], profile: Profile, past: Past) -> list[Finding]:
    """Lets the week or month so far be empty at its start, and then too short to have periods."""
    batches = past.unfiltered[-COMPARED:]
    last = next((n for n in reversed(range(len(batches))) if batches[n].profile.periods), None)
    if profile.periods or last is None or not (periods := batches[last].profile.periods):
        return findings
    since = batches[last + 1].at if batches[last + 1 :] else past.at
    days = CLOSED_DAYS if profile.rows == 0 else MIN_PERIODS + CLOSED_DAYS
    if (past.at - since).days >= days or not is_reset(Reading(batches[last], periods), since):
        return findings
    kept = [each for f in findings for each in (only_counted(f) if _comes_with_reset(f) else [f])]
    return kept or [passed(check, "reset", "The table has begun a new week, month, quarter or year")]


def _comes_with_reset(finding: Finding) -> bool:
    """Says whether a failure may only come from comparing a few days with a whole month."""
    rules = ("empty", "drop", "spike", "stall", "shrink", "vanished", "rate", "companion")
    return finding.status == "fail" and (finding.check == "distribution" or finding.rule in rules)
