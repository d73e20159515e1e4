"""Chooses the periods that a batch is judged by, and keeps a bad one failing until it is mended or adopted."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from ...records.finding import Evidence, Finding, RecentPeriods, Severity, anomalies_of
from ...records.settings.checks import CHECKS
from ...records.wording import counted
from ..findings import adopted
from ..readings import named
from ..stats.expectation import ADOPTED_AFTER, Tolerance
from .columns import judge_nulls, judge_numbers, shares_of_zeros, sizes_of
from .flagged import Flagged, Topic, topic_of
from .recent import COMPARED, ROWS, Recent
from .rows import has_had_holidays, judge_rows
from .same_age import share_by

MAX_NEW = 8
"""The newest periods that can begin to fail. Older faults are no news, and each period judged risks a false alarm."""
CHANGED = 0.1
"""A period whose rows grew by this share is judged again. Less would give late rows more chances to alarm."""
DRAWN = 21
"""The periods that a failure's picture shows. More would grow every result."""

Rule = Callable[[Recent, int, Flagged, Tolerance], Iterable[Finding]]
RULES: dict[str, Rule] = {"volume": judge_rows, "nulls": judge_nulls, "distribution": judge_numbers}
_NEVER_ADOPTED = ("missing", "missing_member", "all_null")


def judge_newest(check: str, recent: Recent, tolerance: Tolerance, *, only_failing: bool) -> list[Finding]:
    """Gives one check's failures and adoptions in the newest periods, and the latest pass of each column."""
    flagged, new = Flagged(recent, check), set() if only_failing else _new_periods(recent)
    found: dict[Topic, dict[int, Finding]] = defaultdict(dict)
    # A build that brings many periods has no more false alarms to spend than one that brings a day.
    before = recent.read(recent.earlier[-1].periods, ROWS) if recent.earlier else np.zeros(COMPARED)
    tolerance = tolerance.part(1, among=sum(recent.rows[each] > (1 + CHANGED) * before[each] for each in new))
    for position in sorted(new.union(*flagged.failing.values())):
        for finding in (
            () if _is_ignored(check, recent, position) else RULES[check](recent, position, flagged, tolerance)
        ):
            topic = topic_of(finding)
            if position in flagged.failing.get(topic, ()) or (position in new and position not in flagged.ended[topic]):
                found[topic][position] = finding
                if finding.failed:
                    flagged.now[topic].add(position)
    return [each for topic, findings in found.items() for each in _joined(recent, findings, flagged, topic)]


def _is_ignored(check: str, recent: Recent, position: int) -> bool:
    """Says whether the policy leaves a period out. A holiday excuses its rows and values, but not its nulls."""
    is_listed = recent.days[position] in recent.policy.ignore_dates
    return bool(recent.ignored[position]) and (is_listed or CHECKS[check].follows_calendar)


def _new_periods(recent: Recent) -> set[int]:
    """Finds yesterday, today, and the other recent periods that the last batch hadn't seen as they are now."""
    new = {recent.today - 1, recent.today}
    if recent.earlier:
        before = recent.read(recent.earlier[-1].periods, ROWS)
        unseen = recent.bounds[:-1] >= recent.earlier[-1].periods.table.bounds[-1]
        changed = np.flatnonzero(unseen | (recent.rows > (1 + CHANGED) * before)).tolist()
        periods = recent.earlier[-1].periods
        last = int(np.searchsorted(recent.ends[:-1], periods.newest, "right"))
        # Its newest day may have passed only because the rest of it could still come.
        is_partial = share_by(recent, last, periods.newest + 3600) < 1 - CHANGED
        new.update(each for each in changed + [last] * is_partial if each >= COMPARED - MAX_NEW)
    return new


def _joined(recent: Recent, findings: dict[int, Finding], flagged: Flagged, topic: Topic) -> Iterator[Finding]:
    """Yields one finding for a column's failing periods and one for its adopted ones, or else its latest pass."""
    was_failing = flagged.failing.get(topic, set())
    sound = [each for each, f in findings.items() if not (f.failed or f.resolution) and f.rule != "partial"]
    failing = [each for each, finding in findings.items() if finding.failed]
    for position in failing:
        # The periods since the last sound one are one change, which is as old as the first of them.
        since = max((each for each in sound if each < position), default=-1)
        first = min(each for each in failing if each > since and not _has_gap(recent, findings, each, position))
        finding, is_over = findings[position], any(each > position for each in sound)
        severity = finding.severity or Severity.LOW
        if first not in was_failing or (finding.rule in _NEVER_ADOPTED and not is_over):
            continue
        if max(findings) - first - (max(findings) == recent.today > recent.newest) >= ADOPTED_AFTER[severity]:
            findings[position] = adopted(finding, "lasted")
        elif is_over and severity < Severity.HIGH:
            findings[position] = adopted(finding, "lasted").replace(adopted_because="later periods are as usual")
        elif is_over and finding.rule == "drop" and has_had_holidays(recent, first):
            findings[position] = adopted(finding, "recurred")
    for group in ({p: f for p, f in findings.items() if f.resolution}, {p: f for p, f in findings.items() if f.failed}):
        if group:
            yield _one(recent, group)
    if not any(finding.failed or finding.resolution for finding in findings.values()):
        yield findings[max(sound or findings)]


def _has_gap(recent: Recent, findings: dict[int, Finding], first: int, last: int) -> bool:
    """Says whether a period between two failing ones passed in an earlier batch, and so isn't judged now."""
    return any(recent.rows[each] > 0 and each not in findings for each in range(first, last))


def _one(recent: Recent, group: dict[int, Finding]) -> Finding:
    """Tells of the worst and newest of several periods, and names the span of them all."""
    lead = (anomalies_of(reversed(group.values())) or [group[max(group)]])[0]
    span = recent.span(min(group), max(group))
    evidence = Evidence(flagged=[str(recent.days[each]) for each in group])
    if lead.failed:
        evidence["recent"] = _picture(recent, lead)
    note = f"This holds for {counted(len(group), recent.periods.grain)} in {named(span)}." if len(group) > 1 else ""
    return lead.replace(periods=span, evidence=evidence, note=note)


def _picture(recent: Recent, finding: Finding) -> RecentPeriods:
    """Gives the recent periods' values on the scale of the finding's own numbers."""
    name, rows = finding.column or "", np.where(recent.rows > 0, recent.rows, np.nan)
    if finding.check == "volume":
        values = recent.rows if finding.segment is None else recent.series(("members", name, finding.segment))
    elif finding.check == "nulls":
        values = recent.series(("nulls", name)) / rows
    elif finding.rule == "placeholder":
        values = shares_of_zeros(recent, name)
    else:
        sizes = sizes_of(recent, name)
        values = (finding.value or 1) * 10 ** (sizes - sizes[recent.days.index((finding.periods or recent.days)[0])])
    digits = 12 if finding.check == "volume" else 2
    shown = [float(f"{value:.{digits}g}") if value == value else None for value in values[-DRAWN:].tolist()]
    return RecentPeriods(first=str(recent.days[-DRAWN]), grain=recent.periods.grain, values=shown)
