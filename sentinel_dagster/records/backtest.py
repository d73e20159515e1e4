"""The outcome of a backtest."""

from calendar import monthrange
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta

from .alerts.notification import Event
from .batch import Batch
from .finding import Severity
from .wording import counted


def last_day(start: datetime, period: str | None) -> date:
    """Of the period that starts then."""
    days = {"week": 7, "month": monthrange(start.year, start.month)[1]}.get(period or "", 1)
    return start.date() + timedelta(days=days - 1)


@dataclass(frozen=True)
class Step:
    """One batch, judged again."""

    batch: Batch
    timeline: str = ""
    """What it shares with the batches that it was compared with, such as a static partition."""
    alert: Event | None = None
    """What a channel would have been told of its anomalies."""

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
    """The file or the asset."""
    period: str | None
    """None for stored history."""
    sensitivity: str
    """The policy's own."""
    min_severity: Severity
    trials: Mapping[str, Trial]
    """By sensitivity."""
    first_day: date
    last_day: date
    """The last that was judged: for a week or a month, not the day on which it starts."""
    caveats: Sequence[str] = ()
    """What was skipped or assumed, in whole sentences."""

    @property
    def own(self) -> Trial:
        return self.trials[self.sensitivity]

    @property
    def headline(self) -> str:
        """For example "7 alerts in 365 days"."""
        alerts, steps = len(self.own.alerts), len(self.own.steps)
        length = counted(steps, self.period) if self.period else counted(steps, "batch", "batches")
        return f"{counted(alerts, 'alert') if alerts else 'No alerts'} in {length}"
