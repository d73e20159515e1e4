"""Judges the row count of each value of the policy's `segment_by`."""

import numpy as np

from ....records.finding import Finding, Severity
from ....records.profile import Profile
from ....records.settings.policy import Policy
from ....records.wording import counted, listed, quoted
from ...findings import capped, failed, learning, passed
from ...history import Past, floats
from ...stats.empty_batches import SPARSE, may_be_empty
from ...stats.expectation import LEARNING, Tolerance
from ...stats.forecast import Mark, expectations
from ...stats.robust import Floats
from .counts import count_series, expected_count, judge_count


class SegmentVolume:
    def __init__(self, past: Past, policy: Policy) -> None:
        self._past = past.segmented_by(policy.segment_by)
        self._profiles = [batch.profile for batch in self._past.batches]
        names = dict.fromkeys(name for profile in self._profiles for name in profile.segments)
        self._vanished = [name for name in self._past.segments_failing("volume", "vanished") if name not in names]
        self._rows = {name: self._rows_of(name) for name in names}
        self._marks = {name: self._past.marks("volume", segment=name) for name in names}
        series = {name: count_series(rows, self._marks[name]) for name, rows in self._rows.items()}
        self._expectations = expectations(self._past.schedule, series)

    def judge(self, profile: Profile, tolerance: Tolerance) -> list[Finding]:
        known = [name for name, expectation in self._expectations.items() if expectation.count >= LEARNING]
        tolerance = tolerance.part(1, among=len(known))
        findings = [finding for name in known if (finding := self._count(name, profile, tolerance))]
        findings += [_vanished(name, None) for name in self._vanished if name not in profile.segments]
        notable = capped(findings)
        if new := [name for name in profile.segments if name not in known]:
            seen = self._expectations[new[0]].count if new[0] in self._expectations else 0
            subject = f"{'Segments' if new[1:] else 'Segment'} {listed(map(quoted, new))}"
            subject += " are new and" if new[1:] else " is new and"
            notable.append(learning("volume", seen, subject, segment=new[0]))
        if known and not any(finding.failed for finding in notable):
            notable.append(_all_usual(len(known), profile))
        return notable

    def _count(self, name: str, profile: Profile, tolerance: Tolerance) -> Finding | None:
        expectation = self._expectations[name]
        if name in profile.segments:
            return judge_count(profile.segments[name].rows, expectation, tolerance, self._past, name)
        rows, marks, expected = self._rows[name], self._marks[name], expected_count(expectation)
        if profile.segments_left_out:
            # It may only have slipped out of the largest, and then it is no larger than the smallest of those.
            smallest = min(segment.rows for segment in profile.segments.values())
            fell = judge_count(smallest, expectation, tolerance, self._past, name).rule == "drop"
            return _vanished(name, expected) if fell else None
        if self._past.failed_rule(len(rows) - 1, "volume", segment=name) == "vanished":
            return _vanished(name, expected)
        if may_be_empty(self._past.schedule, rows, marks, expected):
            return None
        always_there = not (rows[marks != Mark.FLAGGED] == 0).any() and (expected > SPARSE or expectation.constant)
        surprising = judge_count(0, expectation, tolerance, self._past, name).rule == "drop"
        return _vanished(name, expected) if always_there or surprising else None

    def _rows_of(self, name: str) -> Floats:
        """Gives a segment's rows in each batch: NaN before it first appeared, and where it may have been left out."""
        rows = floats(
            p.segments[name].rows if name in p.segments else None if p.segments_left_out else 0 for p in self._profiles
        )
        rows[: np.argmax(rows > 0)] = np.nan
        return rows


def _vanished(name: str, expected: float | None) -> Finding:
    seen = f"Segment {quoted(name)} has vanished"
    norm = f"expected about {counted(round(expected), 'row')}" if expected else ""
    numbers = {"metric": "rows", "value": 0, "expected": expected}
    return failed("volume", "vanished", Severity.HIGH, seen, norm=norm, segment=name, **numbers)


def _all_usual(count: int, profile: Profile) -> Finding:
    note = f"The {profile.segments_left_out:,} smallest aren't judged." if profile.segments_left_out else ""
    seen = f"Volume is as usual in {counted(count, 'segment')} of {profile.segment_by}"
    return passed("volume", "segments", seen, note=note)
