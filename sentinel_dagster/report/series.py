"""Turns a history into one series of points for each metric that is worth a chart."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from itertools import dropwhile, islice
from typing import NamedTuple

from ..records.alerts.notification import Anomaly
from ..records.batch import Batch
from ..records.finding import Finding, Severity
from ..records.profile import Profile
from ..records.settings.checks import CHECKS, PROFILE_CHECKS, Unit
from ..records.settings.policy import Policy

MAX_FLAGGED_METRICS = 40
"""The most flagged metrics of one history that get a chart. Those flagged last are kept."""

_MIN_NONZERO_BATCHES = 3
"""The fewest batches with a value other than zero that earn a chart for a metric that was never flagged."""
_DRAWN = ("volume", "nulls", "metrics")


def _metrics() -> dict[str, tuple[str, Unit]]:
    """Gives the title and the unit of each metric that can have a chart, in the order in which they are shown."""
    return {
        "rows": ("Rows", "count"),
        "custom": ("", "number"),
        **{metric: chart for check in CHECKS.values() for metric, chart in check.charts.items()},
        "null_rate": ("Nulls", "share"),
        "duplicate_rate": ("Duplicates", "share"),
        "seconds": ("Run time", "seconds"),
        "mean": ("Mean", "number"),
    }


def _has_limit(finding: Finding) -> bool:
    """Says whether the finding's bounds were declared, and not learned."""
    return finding.check in CHECKS and finding.metric in CHECKS[finding.check].charts


class _Topic(NamedTuple):
    metric: str
    column: str | None = None
    segment: str | None = None


@dataclass(frozen=True, slots=True)
class Point:
    at: datetime
    value: float | None
    low: float | None = None
    high: float | None = None
    limit: float | None = None
    severity: Severity | None = None
    partition: str | None = None
    message: str | None = None
    """The sentence of the finding that flagged this point."""
    label: str = ""
    """The period in words, if the point is one period of a batch and not a whole batch."""


@dataclass(frozen=True)
class Series:
    title: str
    unit: Unit
    points: Sequence[Point]
    is_volume: bool = False

    by_partition: bool = False
    """Whether its points are known by their partitions, and not by their times."""
    focus: int | None = None
    """The index of the point that fails now. After a rerun of an old partition, that isn't the last."""
    limit_name: str = "budget"
    """What the dashed line shows."""

    def focused_on(self, anomalies: Sequence[Anomaly]) -> "Series":
        """Sets the focus to the point of the first anomaly that this series shows."""
        by_period = bool(self.points[0].label)
        newest = {point.message if by_period else point.partition: place for place, point in enumerate(self.points)}
        keys = (anomaly.finding.message if by_period else anomaly.partition for anomaly in anomalies)
        places = (newest[key] for key in keys if key in newest)
        return replace(self, focus=next((place for place in places if self.points[place].severity), None))

    def window(self, count: int) -> "Series":
        """Keeps the newest `count` points, or as many around the focus."""
        end = len(self.points) if self.focus is None else min(len(self.points), self.focus + 1 + count // 3)
        start = max(0, end - count)
        return replace(self, points=self.points[start:end], focus=None if self.focus is None else self.focus - start)


def series_of(batches: Sequence[Batch], timeline: str = "") -> list[Series]:
    """Builds the series of rows, budgets, own metrics, all that was flagged, and a few that move. Oldest come first."""
    found = [_by_topic(batch) for batch in batches]
    series = (
        Series(
            _title(topic, timeline),
            _metrics()[topic.metric][1],
            _points(topic, batches, found),
            topic == _Topic("rows"),
        )
        for topic in _topics(batches, found)
    )
    return [one for one in series if one.points]


def _points(topic: _Topic, batches: Sequence[Batch], found: Sequence[dict[_Topic, Finding]]) -> list[Point]:
    """Lists a topic's points, from the first batch in which it was measured."""
    points = (_point(batch, topic, each.get(topic)) for batch, each in zip(batches, found, strict=True))
    return list(dropwhile(lambda point: point.value is None, points))


def _by_topic(batch: Batch) -> dict[_Topic, Finding]:
    """Picks a batch's worst finding on each metric, column and segment."""
    topics: dict[_Topic, Finding] = {}
    metrics = _metrics()
    for finding in (*batch.anomalies, *batch.findings):
        if finding.check == "distribution" and finding.failed and finding.column:
            # Its own measure is a distance that nobody can picture, so it is marked on the column's mean.
            topics.setdefault(_Topic("mean", finding.column), finding.model_copy(update={"metric": None}))
        elif finding.check == "metrics":
            topics.setdefault(_Topic("custom", finding.metric), finding)
        elif finding.metric in metrics and finding.check != "distribution":
            topics.setdefault(_Topic(finding.metric, finding.column, finding.segment), finding)
    return topics


def _topics(batches: Sequence[Batch], found: Sequence[dict[_Topic, Finding]]) -> list[_Topic]:
    newest_first = [pair for each in reversed(found) for pair in each.items()]
    flagged = [topic for topic, finding in newest_first if finding.failed]
    budgets = [topic for topic, finding in newest_first if _has_limit(finding) and topic.segment is None]
    columns = batches[-1].profile.columns
    emptiest = max(columns, key=lambda name: columns[name].nulls or 0, default=None)
    usual = [_Topic("null_rate", emptiest), _Topic("duplicate_rate"), _Topic("seconds")]
    moving = [
        topic
        for topic in usual
        if sum(bool(_measure(batch.profile, topic)) for batch in batches) >= _MIN_NONZERO_BATCHES
    ]
    custom = [_Topic("custom", name) for name in batches[-1].profile.metrics]
    plottable = (t for t in dict.fromkeys(flagged) if t.metric != "mean" or _points(t, batches, found))
    chosen = list(dict.fromkeys([_Topic("rows"), *budgets, *custom, *islice(plottable, MAX_FLAGGED_METRICS), *moving]))
    return sorted(chosen, key=lambda topic: list(_metrics()).index(topic.metric))


def _title(topic: _Topic, timeline: str) -> str:
    name = _metrics()[topic.metric][0]
    if topic.metric == "custom":
        name = topic.column or name
    elif topic.column is not None:
        name += f" {'of' if topic.metric == 'mean' else 'in'} {topic.column}"
    return " · ".join(filter(None, [name, topic.segment, timeline]))


def _point(batch: Batch, topic: _Topic, finding: Finding | None) -> Point:
    point = partial(Point, batch.at, partition=batch.partition)
    if finding and finding.failed:
        point = partial(point, severity=finding.severity, message=finding.message)
    if finding is None or finding.metric is None or finding.value is None:
        return point(finite(_measure(batch.profile, topic)), high=_usual_high(batch, topic))
    value, low, high = map(finite, (finding.value, finding.low, finding.high))
    if _has_limit(finding):
        return point(value, limit=low if high is None else high)
    if finding.rule == "empty":  # Its only bound is "at least one row", which is no range.
        low = None
    return point(value, low if low or topic.metric in ("rows", "custom") else None, high)


def _usual_high(batch: Batch, topic: _Topic) -> float | None:
    """Finds the highest expected null rate of a column that passed, and so has no finding of its own."""
    if topic.metric != "null_rate" or topic.column is None or topic.segment is not None:
        return None
    return next((finite(f.evidence["highs"].get(topic.column)) for f in batch.findings if "highs" in f.evidence), None)


def _measure(profile: Profile, topic: _Topic) -> float | None:
    column = None if topic.column is None else profile.columns.get(topic.column)
    if column is None and topic.column is not None and "." in topic.column:  # A field of a struct.
        column = profile.with_fields().columns.get(topic.column)
    segment = None if topic.segment is None else profile.segments.get(topic.segment)
    match topic:
        case ("rows", _, None):
            return profile.rows
        case ("custom", str(name), _):
            return profile.metrics.get(name)
        case ("seconds", _, _):
            return profile.seconds
        case ("duplicate_rate", _, _):
            return _share(profile.duplicates, profile.rows)
        case ("null_rate", _, None) if column:
            return _share(column.nulls, profile.rows)
        case ("mean", _, _) if column:
            return column.mean
        case ("rows", _, _) if segment:
            return segment.rows
        case ("null_rate", str(name), _) if segment:
            return _share(segment.nulls.get(name, 0), segment.rows)
    return None


def _share(count: int | None, rows: int | None) -> float | None:
    return count / rows if rows and count is not None else None


def finite(number: float | None) -> float | None:
    return number if number is not None and math.isfinite(number) and abs(number) < 1e300 else None


def with_ranges(batches: Sequence[Batch], policy: Policy) -> list[Batch]:
    """Adds expected ranges to batches that were never judged, such as seeded ones, without flagging any."""
    from ..detection import Baseline

    skipped = [check for check in PROFILE_CHECKS if check not in _DRAWN or check in policy.skip]
    drawn, filled = policy.overridden_by(Policy(skip=skipped)), list(batches)
    for place, batch in enumerate(batches[:-1]):  # The newest says how the asset is now, and stays as it is.
        if not batch.findings:
            found = Baseline(batches[:place], drawn, at=batch.at, window=batch.window).judge(batch.profile)
            unmarked = tuple(finding.model_copy(update={"status": "pass", "severity": None}) for finding in found)
            filled[place] = batch.model_copy(update={"findings": unmarked})
    return filled
