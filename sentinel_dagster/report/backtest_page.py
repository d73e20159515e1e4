"""A backtest as a page: how many alerts each sensitivity gives, the charts, and every alert."""

from collections import defaultdict

from ..records.backtest import Backtest
from ..records.batch import Batch
from .chart import chart
from .formatting import is_timed
from .html import render
from .series import series_of

MAX_CHARTS = 60


def backtest_page(backtest: Backtest) -> str:
    timelines: dict[str, list[Batch]] = defaultdict(list)
    for step in backtest.own.steps:
        timelines[step.timeline].append(step.batch)
    series = [one for name, batches in timelines.items() for one in series_of(batches, name)]
    series.sort(key=lambda one: (not one.is_volume, -sum(point.severity is not None for point in one.points)))
    return render(
        "backtest.html",
        backtest=backtest,
        charts=[chart(one, backtest.period) for one in series[:MAX_CHARTS]],
        charts_left_out=len(series[MAX_CHARTS:]),
        timed=is_timed(step.batch.at for step in backtest.own.steps),
    )
