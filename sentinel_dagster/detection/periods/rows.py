"""Judges the rows of one period: too few, too many, none at all, or none of one member."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...records.finding import Finding, Severity
from ...records.wording import counted, quoted
from ..checks.volume.counts import OFFSET, change_in, count_range, count_series, harm
from ..findings import adopted, failed, passed
from ..freshness import judge_age
from ..readings import named
from ..stats.expectation import Tolerance
from ..stats.forecast import Mark, expectations
from ..stats.robust import Flags, Floats
from ..stats.schedule import Schedule
from .flagged import TABLE, Flagged
from .pauses import is_usual_pause
from .recent import RECENT_WEEKS, ROWS, Measure, Recent
from .same_age import SETTLING, is_load_overdue, most_due, share_due, shortfall

MIN_PERIODS = 7
"""The earlier periods that are needed. With fewer, some weekday has never been seen."""
UNPROVEN = 0.55
"""Until a batch shows how late rows come, a period may have this share. More would alarm on first builds."""
PLENTY = 10
"""Periods of so many rows are never empty by chance. Fewer would alarm on sparse tables."""
MAX_HOLIDAYS = 0.15
"""Where a larger share of the periods is empty, that is the table's nature. More would alarm on each."""
METRIC = "period_rows"


def judge_rows(recent: Recent, position: int, flagged: Flagged, tolerance: Tolerance) -> Iterator[Finding]:
    """Yields the finding on a period's row count and on its members, if they can be judged yet."""
    rows, marks = recent.rows, flagged.marks(TABLE)
    if (usable := _compared(recent, position)) is None:
        return
    late = shortfall(recent, position, flagged, TABLE, lambda each: np.log(recent.read(each, ROWS) + 0.01))
    share = share_due(recent, position) if late is None else math.exp(-late)
    if position > recent.newest:
        if (overdue := is_load_overdue(recent)) is not None:
            share = float(overdue and position < recent.today) if late is None or not overdue else share
        is_failing = max(flagged.failing.get(TABLE, ()), default=-1) > recent.newest
        if _has_declared_age(recent) or (not (overdue or is_failing) and is_usual_pause(recent)):
            return
    if position >= recent.today or position > recent.newest:
        share = min(share, most_due(recent, position))
    if not rows[position]:
        yield from _empty(recent, position, usable & (marks != Mark.FLAGGED), share, flagged, tolerance)
    elif share:
        yield from _count(recent, position, usable, share, late is not None, flagged, tolerance)
        yield from _members(recent, position, flagged) if share > UNPROVEN else ()


def whole_range(
    recent: Recent, position: int, flagged: Flagged, tolerance: Tolerance
) -> tuple[float | None, float | None]:
    """Gives the fewest and the most rows that are usual in a period, if it is over and can be judged."""
    usable = _compared(recent, position) if position < recent.today and not recent.ignored[position] else None
    if usable is None or (usable & (recent.rows > 0) & (flagged.marks(TABLE) != Mark.FLAGGED)).sum() < MIN_PERIODS:
        return None, None
    found = next(_count(recent, position, usable, 1, True, flagged, tolerance), None)
    return (found.low, found.high) if found else (None, None)


def _compared(recent: Recent, position: int) -> Flags | None:
    """Marks the earlier periods that one is compared with, or gives None if they are too few or it is a closed day."""
    rows = recent.rows
    usable = (rows >= 0) & ~recent.closed & ~recent.ignored & (np.arange(len(rows)) < min(position, recent.newest + 1))
    return None if (usable & (rows > 0)).sum() < MIN_PERIODS or recent.closed[position] else usable


def _has_declared_age(recent: Recent) -> bool:
    """Says whether the policy's limit on the newest row's age was checked, and so says when a load is late."""
    return any(finding.rule == "max_age" for finding in judge_age(recent.profile, recent.policy, recent.at))


def _count(
    recent: Recent,
    position: int,
    usable: Flags,
    share: float,
    proven: bool,
    flagged: Flagged,
    tolerance: Tolerance,
) -> Iterator[Finding]:
    rows, marks = int(recent.rows[position]), flagged.marks(TABLE)
    taught = np.flatnonzero(usable)
    counts = np.where(recent.rows > 0, recent.rows, np.nan)[taught]
    schedule = Schedule([*map(recent.start, taught.tolist()), recent.start(position)])
    if not (expectation := expectations(schedule, {METRIC: count_series(counts, marks[taught])}).get(METRIC)):
        return
    band, low, high = count_range(expectation, tolerance)
    whole = max(math.exp(band.expected) - OFFSET, 1)
    used = usable & (marks != Mark.FLAGGED) & (recent.rows > 0)
    low, high = _as_seen_before(recent, position, used, whole, low, high)
    # The less of a period is due, the less sure its share is.
    expected, low = whole * share, low * share**1.5 - (3 * math.sqrt(whole * share) if share < 0.9 else 0)
    if not proven:
        low, high = min(low, UNPROVEN * expected), max(high, whole / UNPROVEN)
        before = recent.rows[used]
        # A table's only time may be that of each row's last change, unless repeated rows explain the excess.
        is_repeated = 2 * (recent.profile.duplicates or 0) >= rows - whole
        if (recent.periods.load_column in (None, recent.periods.column) and not is_repeated) or before[-1] > before[
            :-1
        ].max():
            high = max(high, rows)  # It may be a table that is always fullest at its newest end.
    high = max(high, rows) if _empties_with_age(recent) else high
    least, most = max(math.ceil(low), 0), math.floor(high)
    span = recent.span(position, position)
    seen = f"{named(span)} has {counted(rows, 'row')}{' so far' if position == recent.today and share < 0.9 else ''}"
    norm = f"expected {least:,} to {most:,} from {recent.compared_with(used)}"
    fields = {"metric": METRIC, "value": rows, "expected": round(expected), "low": least, "high": most}
    if least <= rows <= most:
        # A period that has hardly begun doesn't show that the table is back to normal.
        yield passed("volume", "range" if share > UNPROVEN else "partial", seen, norm=norm, periods=span, **fields)
        return
    seen += f", {change_in(rows, expected)}"
    rule, severity = "drop" if rows < least else "spike", harm(rows, expected)
    anomaly = failed("volume", rule, severity, seen, norm=norm, periods=span, **fields)
    settled = math.log(rows / share + OFFSET)
    yield adopted(anomaly, replace(expectation, failing=()).adoption_reason(settled, band, severity))


def _empties_with_age(recent: Recent) -> bool:
    """Says whether new periods lose rows as they age, as in a queue or a table dated by each row's last change."""
    before = recent.read(recent.earlier[-1].periods, ROWS) if recent.earlier else np.empty(0)
    newest = np.flatnonzero(before > 0)[-3:]
    return bool(before[newest].sum() > (1 + SETTLING) * recent.rows[newest].sum())


def _as_seen_before(
    recent: Recent, position: int, used: Flags, expected: float, low: float, high: float
) -> tuple[float, float]:
    """Widens a range to hold this weekday's last count, while there are too few weeks to learn the weekdays from."""
    alike = recent.rows[position % 7 :: 7][used[position % 7 :: 7]]
    if recent.periods.grain == "day" and len(alike) < 3:
        alike = alike if len(alike) else recent.rows[used]
        return min(low, low * alike.min() / expected), max(high, high * alike.max() / expected)
    return low, high


def _empty(
    recent: Recent, position: int, usable: Flags, share: float, flagged: Flagged, tolerance: Tolerance
) -> Iterator[Finding]:
    """Yields a failure unless the period isn't due, or the table is often empty for this long."""
    rows = recent.rows
    filled = np.flatnonzero(rows[:position] > 0)
    run = [each for each in range(filled[-1] + 1, position + 1) if not (recent.closed[each] or recent.ignored[each])]
    counts = rows[usable & (np.arange(len(rows)) <= filled[-1])]
    if len(counts) < MIN_PERIODS or any(each in flagged.ended[TABLE] for each in run):
        return
    usual, empty = float(np.median(counts[counts > 0])), float((counts == 0).mean())
    quiet = float(np.quantile(counts[counts > 0], 0.1))
    alike = rows[position % 7 : filled[-1] + 1 : 7][usable[position % 7 : filled[-1] + 1 : 7]]
    if recent.periods.grain == "day" and len(alike) >= RECENT_WEEKS and alike.min() >= PLENTY > quiet:
        quiet, empty = float(alike.min()), 0  # Near-empty weekends excuse no Monday.
    is_steady = recent.periods.is_summary and 2 * quiet >= usual
    if (quiet >= PLENTY or is_steady) and empty <= MAX_HOLIDAYS:
        if share < 0.9 and quiet * share < PLENTY:
            return
    elif position < recent.today and _is_too_long(recent, run, usable, counts, tolerance):
        share = 1
    else:
        return
    span, expected = recent.span(position, position), round(usual * share)
    norm = f"expected about {counted(expected, 'row')} from {recent.compared_with(usable & (rows > 0))}"
    numbers = {"metric": METRIC, "value": 0, "expected": expected, "low": 1}
    seen = f"{named(span)} has no rows"
    anomaly = failed("volume", "missing", Severity.HIGH, seen, norm=norm, periods=span, **numbers)
    # Later rows have come, so this may have been a holiday, if the table is known to have them.
    if position > recent.newest or not has_had_holidays(recent, run[0]):
        yield anomaly
    elif position in flagged.failing.get(TABLE, ()):
        yield adopted(anomaly, "recurred")


def has_had_holidays(recent: Recent, before: int) -> bool:
    """Says whether the table holds an earlier day that lacks most of the rows which its weekday usually has."""
    table = recent.periods.table
    earlier = (table.days == 1) & (table.starts < recent.bounds[before])
    # A table's first day may be a part of one.
    rows, weekdays = table.rows[earlier][1:], table.starts[earlier][1:].astype(int) % 7
    return any(
        (usual := np.median(alike := rows[weekdays == day])) > 0
        and harm(alike.min(), usual).is_error
        and (usual >= PLENTY or not alike.min())
        for day in np.unique(weekdays)
    )


def _is_too_long(recent: Recent, run: list[int], usable: Flags, counts: Floats, tolerance: Tolerance) -> bool:
    """Says whether a table that is often empty has been so for longer than ever, and than chance explains."""
    # Its rows may always come late, so the silence counts from the first batch that had the newest row.
    since = next((batch.at for batch, was in recent.earlier if was.newest == recent.periods.newest), recent.at)
    silent = [each for each in run if recent.clock(since) < recent.ends[each] <= recent.clock(recent.at)]
    chance = max(((counts == 0).sum() + 1) / (len(counts) + 2), math.exp(-counts.mean()))
    weekdays = (recent.rows[each % 7 :: 7][usable[each % 7 :: 7]] for each in silent)
    chances = (max(chance, (alike == 0).sum() / max(len(alike), 1)) for alike in weekdays)
    longest = (np.diff(np.flatnonzero(counts > 0)) - 1).max(initial=0)
    return bool(len(silent) > longest and math.prod(chances) < tolerance.chance / 10)


def _members(recent: Recent, position: int, flagged: Flagged) -> Iterator[Finding]:
    """Yields a finding for each member of a summary's dimensions that had always been there."""
    for dimension, members in recent.periods.details.members.items():
        series = {member: recent.read(recent.periods, ("members", dimension, member)) for member in members}
        earlier = (recent.rows > 0) & ~recent.ignored & (np.arange(len(recent.rows)) < position)
        regular, irregular = {}, 0
        for member, counts in series.items():
            days = earlier & (counts >= 0) & ~recent.usually_absent(counts)
            marks = flagged.marks((dimension, member))
            presence = counts[days & (marks != Mark.FLAGGED)] > 0
            if len(presence) >= MIN_PERIODS and presence.all() and not recent.usually_absent(counts)[position]:
                regular[member] = days & (marks != Mark.FLAGGED)
            elif (np.diff(presence.astype(int)) > 0).sum() > 1:
                irregular += 1
        # Where many members come and go, one that has never been away may only have been lucky.
        for member, days in regular.items() if 3 * irregular <= len(regular) else ():
            yield from _member(recent, position, flagged, ("members", dimension, member), days)


def _member(recent: Recent, position: int, flagged: Flagged, measure: Measure, days: Flags) -> Iterator[Finding]:
    dimension, member = measure[1], measure[-1]
    span, counts = recent.span(position, position), recent.read(recent.periods, measure)
    fields = {"column": dimension, "segment": member, "periods": span, "metric": METRIC}
    if counts[position] != 0:
        yield passed("volume", "member", f"{named(span)} has {dimension} {quoted(member)}", **fields)
        return
    late = shortfall(recent, position, flagged, (dimension, member), lambda each: np.sign(recent.read(each, measure)))
    if not late and (late is not None or position < recent.today):
        seen = f"{named(span)} has no row for {dimension} {quoted(member)}"
        norm = f"it had one in each of {recent.compared_with(days)}"
        yield failed("volume", "missing_member", Severity.HIGH, seen, norm=norm, value=0, low=1, **fields)
