"""Defines the outcome of a backtest."""

from calendar import monthrange
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta

from .alerts.notification import Event
from .batch import Batch
from .finding import Severity
from .wording import counted


def last_day(start: datetime, period: str | None) -> date:
    """Gives the last day of the period that begins at `start`."""
    days = {"week": 7, "month": monthrange(start.year, start.month)[1]}.get(period or "", 1)
    return start.date() + timedelta(days=days - 1)


@dataclass(frozen=True)
class Step:
    """One batch, judged again."""

    batch: Batch
    timeline: str = ""
    """The name that it shares with the batches that it was compared with, such as a static partition."""
    alert: Event | None = None
    """The kind of message that a channel would have got for this batch, if any."""

    @property
    def worst(self) -> Severity | None:
        return next((anomaly.severity for anomaly in self.batch.anomalies), None)

    @property
    def outcome(self) -> str:
        return {"opened": "new incident", "updated": "got worse", "reminder": "reminder"}.get(
            self.alert or "", "no alert"
        )


@dataclass(frozen=True)
class Trial:
    """The whole history under one sensitivity, oldest first."""

    steps: Sequence[Step]

    @property
    def flagged(self) -> list[Step]:
        return [step for step in self.steps if step.batch.anomalies]

    @property
    def alerts(self) -> list[Step]:
        return [step for step in self.steps if step.alert]

    @property
    def incidents(self) -> int:
        return sum(step.alert == "opened" for step in self.steps)


@dataclass(frozen=True)
class Backtest:
    source: str
    """The name of the file or the asset that was replayed."""
    period: str | None
    """The length of one batch, such as "day", or None for stored history."""
    sensitivity: str
    """The policy's own sensitivity, whose alerts are listed."""
    min_severity: Severity
    trials: Mapping[str, Trial]
    """The outcome under each sensitivity."""
    first_day: date
    last_day: date
    """The last day that was judged, which for a week or a month is its end."""
    caveats: Sequence[str] = ()
    """What was skipped or assumed, in whole sentences."""

    @property
    def own(self) -> Trial:
        return self.trials[self.sensitivity]

    @property
    def headline(self) -> str:
        """Sums up the backtest, as in "7 alerts in 365 days"."""
        alerts, steps = len(self.own.alerts), len(self.own.steps)
        length = counted(steps, self.period) if self.period else counted(steps, "batch", "batches")
        return f"{counted(alerts, 'alert') if alerts else 'No alerts'} in {length}"
