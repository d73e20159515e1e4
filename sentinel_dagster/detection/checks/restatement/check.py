"""The restatement check. A change to settled periods fails until it is mended or accepted, however long it lasts."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from datetime import date, timedelta
from itertools import pairwise

import numpy as np

from ....records.finding import Finding, RestatedPeriods, Severity
from ....records.periods import Periods
from ....records.profile import Profile
from ....records.settings.policy import Policy
from ....records.wording import counted, percent, times
from ...findings import adopted, capped, failed, passed, skipped
from ...history import Past
from ...readings import GRAIN_DAYS, Reading, first_day, named, readings
from ...stats.expectation import Tolerance
from ...stats.robust import Flags, Floats
from .changes import Changes, Subject, changes_between, is_routine, restated

CHECK = "restatement"
LEARNED_FROM = 10
"""The earlier comparisons that show the usual drift. They span a week's busy and quiet days, and forget old habits."""
LEARNING_GAP = timedelta(hours=20)
"""Drift is learned between batches at least this far apart, so that hourly builds know of a nightly update."""
MENDED = 0.25
"""A restatement is mended once no more than this share of it is left, since the periods drift meanwhile."""
HABIT_DAYS = 4
"""A recurring change is the table's habit if it was seen within its first days. One that begins later is a fault."""
DRAWN = 24
"""The periods that a failure's picture shows."""


class Restatement:
    def __init__(self, past: Past, policy: Policy) -> None:
        self._past, self._policy = past, policy

    def judge(self, profile: Profile, tolerance: Tolerance) -> list[Finding]:
        if (periods := profile.periods) is None:
            return [skipped(CHECK, _why_no_periods(profile, self._policy))]
        if not (earlier := readings(self._past.unfiltered, periods)):
            message = f"Still learning: 0 of 1 batch. Later batches will be compared with this one by {periods.column}."
            return [Finding(check=CHECK, rule="history", status="learning", message=message)]
        last, at = earlier[-1], self._past.at
        changes = changes_between(last, periods, at)
        changes = {each: found for each, found in changes.items() if each.column in (None, *profile.columns)}
        findings = list(_still_failing(last, periods, changes, profile.columns.keys() - profile.private))
        if not self._past.on_ignored_date:
            new = self._new(earlier, periods, changes, findings, tolerance)
            habits = [] if new else [f for f in findings if _was_a_habit(f, earlier, changes, at.date())]
            findings = [adopted(f, "recurred" if f in habits else None) for f in findings] + new
        span = named((first_day(periods), (periods.table.bounds[-1] - 1).item()))
        seen = f"The settled {periods.grain}s of {span} hold what they did on {last.batch.at.date()}"
        return capped(findings) or [passed(CHECK, "unchanged", seen)]

    def loses_rows(self, profile: Profile, tolerance: Tolerance) -> bool:
        return any(finding.failed and finding.rule == "rows_lost" for finding in self.judge(profile, tolerance))

    def _new(
        self,
        earlier: Sequence[Reading],
        periods: Periods,
        changes: dict[Subject, Changes],
        failing: Sequence[Finding],
        tolerance: Tolerance,
    ) -> list[Finding]:
        last, at = earlier[-1], self._past.at
        if not any((abs(each.sizes) > 0).any() for each in changes.values()):
            return []
        usual, gap = _usual_changes(earlier)
        stretch = max(1, (at - last.batch.at) / max(gap, LEARNING_GAP))
        # A period that was flagged is expected to change when someone mends it.
        flagged = {f.periods for f in last.batch.findings if f.check != CHECK and f.failed and f.periods}
        tolerated = [f for batch, _ in earlier for f in batch.findings if f.check != CHECK and f.resolution]
        days = max((at.date() - last.batch.at.date()).days, GRAIN_DAYS[periods.grain])
        left = {(f.rule, f.column, f.periods): abs((f.value or 0) - (f.expected or 0)) for f in failing}
        for was in _failures(last):
            before = abs((was.value or 0) - (was.expected or 0))
            if was.periods and left.get((was.rule, was.column, was.periods), 0) < (1 - MENDED) * before:
                flagged.add(was.periods)
        findings: list[Finding] = []
        for subject, now in changes.items():
            if not (abs(now.sizes) > 0).any():
                continue
            told = [f.periods for f in failing if f.periods and (f.rule, f.column) == subject]
            # Where rows have just come or gone, their sums and nulls have too.
            told += [f.periods for f in findings if f.periods and subject.column and not f.column]
            told += [f.periods for f in tolerated if f.periods and _may_mend(subject, f)]
            known = sum(_within(now, span) for span in (*flagged, *told))
            moved = restated(
                subject,
                replace(now, sizes=np.where(known, np.nan, now.sizes)),
                [each[subject] for each in usual if subject in each],
                scale=tolerance.effect_scale,
                stretch=stretch,
                is_summary=periods.is_summary and bool((now.rows > 0).mean() > 0.6),
            )
            if moved.any() and not (
                _have_moved_on(subject, now, moved, periods, days) or is_routine(subject, now, moved, days)
            ):
                findings.append(_finding(subject, now, moved, last))
        return findings


def _why_no_periods(profile: Profile, policy: Policy) -> str:
    if policy.time_column is False:
        return "The policy sets time_column=False, so no periods are compared."
    if profile.rows == 0:
        return "An empty table has no periods to compare."
    if profile.scan != "full" or not profile.columns:
        return "The table's rows weren't read, so no periods are compared."
    return "No periods are compared: the batch is a partition, or has no time column that spans a week."


def _failures(reading: Reading) -> list[Finding]:
    return [finding for finding in reading.batch.findings if finding.check == CHECK and finding.status == "fail"]


def _may_mend(subject: Subject, fault: Finding) -> bool:
    """Says whether this kind of change could be the late repair of a fault that was adopted or accepted."""
    if fault.check not in ("volume", "duplicates"):
        return subject.column == fault.column
    had_too_many = fault.check == "duplicates" or fault.rule == "spike"
    return subject.rule in ("sum_moved", "rows_lost" if had_too_many else "rows_added")


def _was_a_habit(finding: Finding, earlier: Sequence[Reading], changes: dict[Subject, Changes], today: date) -> bool:
    """Says whether a failure of the table's first days, before its drift was known, recurs now at the same age."""
    if any(f.check == CHECK and f.status != "learning" for f in earlier[0].batch.findings):
        return False  # The first days have left the history.
    now = _changes_of(finding, changes)
    same = (each for each in earlier for f in _failures(each) if (f.rule, f.periods) == (finding.rule, finding.periods))
    since = next(same).batch.at.date()
    if now is None or finding.periods is None or (since - earlier[0].batch.at.date()).days > HABIT_DAYS:
        return False
    first, last = (day + (today - since) for day in finding.periods)
    again = (now.after - now.before)[_within(now, (first, last))].sum()
    return first > finding.periods[1] and bool(again / ((finding.value or 0) - (finding.expected or 0)) > MENDED)


def _changes_of(finding: Finding, changes: dict[Subject, Changes]) -> Changes | None:
    return next((found for each, found in changes.items() if each == (finding.rule, finding.column)), None)


def _usual_changes(earlier: Sequence[Reading]) -> tuple[list[dict[Subject, Changes]], timedelta]:
    """Compares earlier batches with each other, and gives the usual time between them too."""
    spaced = [earlier[-1]]
    for reading in reversed(earlier):
        if spaced[-1].batch.at - reading.batch.at >= LEARNING_GAP:
            spaced.append(reading)
    pairs = [
        (old, new)
        for old, new in pairwise(spaced[::-1] if len(spaced) > 1 else earlier)
        # A restatement and its repair are no drift, unless they happen in batch after batch.
        if old.periods.packed != new.periods.packed and _was_restated(old) == _was_restated(new)
    ][-LEARNED_FROM:]
    gaps = sorted(new.batch.at - old.batch.at for old, new in pairs) or [timedelta(days=1)]
    return [changes_between(old, new.periods, new.batch.at) for old, new in pairs], gaps[len(gaps) // 2]


def _was_restated(reading: Reading) -> bool:
    return any(f.check == CHECK and (f.status == "fail" or f.resolution == "accepted") for f in reading.batch.findings)


def _within(changes: Changes, span: tuple[date, date]) -> Flags:
    first, last = map(np.datetime64, span)
    return np.asarray((changes.bounds[1:] > first) & (changes.bounds[:-1] <= last))


def _span(changes: Changes, moved: Flags) -> tuple[date, date]:
    positions = np.flatnonzero(moved)
    return changes.bounds[positions[0]].item(), (changes.bounds[positions[-1] + 1] - 1).item()


def _have_moved_on(subject: Subject, now: Changes, moved: Flags, periods: Periods, days: int) -> bool:
    """Says whether lost rows have only moved to the newest periods, because they are dated by their last change."""
    if subject.rule != "rows_lost" or periods.load_column != periods.column:
        return False
    usual_growth = np.median(now.before[now.before > 0]) * days / GRAIN_DAYS[periods.grain]
    gained = np.maximum(now.after - now.before, 0).sum() - usual_growth
    return bool(gained > (now.before - now.after)[moved].sum() / 2)


def _still_failing(
    last: Reading, periods: Periods, changes: dict[Subject, Changes], columns: Collection[str]
) -> Iterator[Finding]:
    """Yields the last batch's failures that aren't mended. Each carries its own totals, and so outlives the history."""
    for finding in _failures(last):
        now = _changes_of(finding, changes)
        if now is None and finding.column in columns:
            yield finding  # The record has no room for this column now, which doesn't mend it.
        if now is None or finding.periods is None or finding.value is None or finding.expected is None:
            continue
        inside = _within(now, finding.periods) & (now.sizes == now.sizes)
        value = finding.value + float((now.after - now.before)[inside].sum())
        if (value - finding.expected) / (finding.value - finding.expected or 1) <= MENDED:
            continue
        has_left = first_day(last.periods) <= finding.periods[1] < first_day(periods)
        finding = finding.replace(value=value)
        if has_left:
            finding = adopted(finding, "lasted").replace(adopted_because="those days have left the table")
        yield finding


def _finding(subject: Subject, now: Changes, moved: Flags, last: Reading) -> Finding:
    span = _span(now, moved)
    inside = _within(now, span) & (now.sizes == now.sizes)
    before, after = float(now.before[inside].sum()), float(now.after[inside].sum())
    change, days, name = abs(after - before), named(span), subject.column
    share = change / max(now.rows[inside].sum() if subject.rule == "emptied" else before, 1e-300)
    if subject.rule == "sum_moved":
        ratio = after / before if before and after else 1
        by = f"is {percent(share)} {'higher' if after > before else 'lower'}" if before else "is no longer 0"
        seen = f"The sum of {name} in {days} {by if 0.4 < ratio < 2 else f'is {times(ratio)} what it was'}"
    elif subject.rule == "emptied":
        seen = f"{name} has become null in {counted(round(change), 'row')} of {days} ({percent(share)})"
    else:
        verb = "lost" if subject.rule == "rows_lost" else "gained"
        seen = f"{days} {verb} {counted(round(change), 'row')}" + (f" ({percent(share)})" if before else "")
    severity = Severity.HIGH if subject.rule == "rows_lost" or share >= 0.25 else Severity.MEDIUM
    first = max(int(np.argmax(moved)) - 3, 0)
    shown = np.arange(len(moved))[first : np.flatnonzero(moved)[-1] + 4]
    starts = shown[:: -(-len(shown) // DRAWN)]

    def drawn(values: Floats) -> list[float]:
        totals = np.add.reduceat(np.nan_to_num(values[: shown[-1] + 1]), starts)
        return [float(f"{total:.{3 if subject.rule == 'sum_moved' else 12}g}") for total in totals]

    bounds = [str(day) for day in now.bounds[[*starts, shown[-1] + 1]]]
    picture = RestatedPeriods(bounds=bounds, before=drawn(now.before), after=drawn(now.after))
    fields = {"column": name, "periods": span, "metric": f"restated_{subject.rule}", "value": after, "expected": before}
    norm = f"compared with the batch of {last.batch.at.date()}"
    return failed(CHECK, subject.rule, severity, seen, norm=norm, evidence={"restated": picture}, **fields)
