"""A backtest as a page: how many alerts each sensitivity gives, the charts, and every alert."""

from collections import defaultdict

from ..records.backtest import Backtest, Trial
from ..records.batch import Batch
from .chart import Mark, chart
from .formatting import is_timed, tone
from .html import render
from .series import series_of

MAX_CHARTS = 7
MAX_FLAGGED = 500


def backtest_page(backtest: Backtest) -> str:
    timelines: dict[str, list[Batch]] = defaultdict(list)
    for step in backtest.own.steps:
        timelines[step.timeline].append(step.batch)
    series = [one for name, batches in timelines.items() for one in series_of(batches, name)]
    series.sort(key=lambda one: (not one.is_volume, -sum(point.severity is not None for point in one.points)))
    return render(
        "backtest.html",
        backtest=backtest,
        ticks={sensitivity: _ticks(trial) for sensitivity, trial in backtest.trials.items()},
        charts=[chart(one) for one in series[:MAX_CHARTS]],
        timed=is_timed(step.batch.at for step in backtest.own.steps),
        MAX_FLAGGED=MAX_FLAGGED,
    )


def _ticks(trial: Trial) -> list[Mark]:
    """When each alert came, along the whole history."""
    marks = (
        Mark(round(100 * (index + 0.5) / len(trial.steps), 1), 0, kind=tone(step.worst))
        for index, step in enumerate(trial.steps)
        if step.alert
    )
    return list(dict.fromkeys(marks))
