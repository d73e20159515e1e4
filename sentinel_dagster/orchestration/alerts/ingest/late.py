"""Finds the assets whose data is late.

Each asset has a timer that every arrival resets, so the history of a punctual one is hardly ever read.
The timer also keeps the latest arrivals, because deleting a run deletes its materializations.
"""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta

import dagster as dg

from ....incidents.cadence import DAY, HOUR, MINUTE, WEEK, Cadence, cadence_of
from ....incidents.check_event import LATE, CheckEvent
from ....records.finding import Finding, Severity
from ....records.judgement import Judgement
from ....records.wording import counted
from ...definitions.project import Project
from ...definitions.runs import is_automated
from ...store.events import time_of
from ...store.sensor_state import LateTimer, SensorState

_ARRIVALS = 200
_KEPT_ARRIVALS, _KEPT_PAUSES = 20, 12
_WHILE_LATE = timedelta(hours=6)
"""How often to ask whether a late asset has arrived, in case its event was missed."""
_ARRIVED = Finding(check=LATE, rule="missed_turn", status="pass", message="It has arrived.")


def automated(run: dg.DagsterRun) -> bool:
    """Says whether a schedule, a sensor or automation launched a run. A re-execution only inherits their tags."""
    return run.parent_run_id is None and is_automated(run)


def start_timers(instance: dg.DagsterInstance, project: Project, state: SensorState, now: datetime) -> None:
    """Sets a timer for each asset that has events, so that its cadence from before the sensor's start counts."""
    known = {key.to_user_string() for key in instance.get_asset_keys()}
    state.late_timers = {asset: LateTimer(at=now) for asset in project.policies if asset in known}


def note_arrivals(
    events: Iterable[dg.EventLogRecord], run: dg.DagsterRun | None, project: Project, state: SensorState
) -> None:
    """Resets the timers of the assets that were materialized. That of a late asset becomes due at once."""
    for event in events:
        asset = event.asset_key.to_user_string() if event.asset_key else ""
        timer = state.late_timers.get(asset) or LateTimer()
        if is_turn := asset in project.policies and run and automated(run):
            timer = _with_arrivals(timer, [event.timestamp])
        if timer.late_since or is_turn:
            at = timer.late_since or time_of(event) + timedelta(seconds=timer.patience)
            state.late_timers[asset] = timer.model_copy(update={"at": at})


def check_lateness(
    instance: dg.DagsterInstance, project: Project, state: SensorState, asset: str, now: datetime
) -> CheckEvent | None:
    """Resets an asset's timer, and gives an event if the asset has become late or has arrived."""
    timer = state.late_timers.pop(asset)
    if asset not in project.policies:
        return None
    event = instance.get_latest_materialization_event(key := project.key(asset))
    latest = max([event.timestamp if event else 0, *timer.arrivals])

    def reset(**fields: object) -> None:
        state.late_timers[asset] = timer.model_copy(update=fields)

    if timer.late_since and latest < timer.late_since.timestamp():
        reset(at=now + _WHILE_LATE)
        return None
    if timer.late_since:
        reset(at=now + timedelta(seconds=timer.patience), late_since=None)
        return _check_event(asset, now, _ARRIVED)

    cadence, arrivals = _cadence(instance, key, timer, latest) if latest else (None, [])
    timer = _with_arrivals(timer.model_copy(update={"patience": (cadence or timer).patience}), arrivals)
    if not cadence or cadence.deadline < state.since.timestamp():
        if timer.arrivals:
            reset(at=None)
        return None
    deadline = datetime.fromtimestamp(cadence.deadline, UTC)
    if now < deadline:
        reset(at=deadline)
        return None
    reset(at=now + _WHILE_LATE, late_since=deadline)
    return _check_event(asset, deadline, _lateness(cadence, latest))


def _with_arrivals(timer: LateTimer, times: Iterable[float]) -> LateTimer:
    """Adds those of some ordered arrivals that are new. A burst, as of partitions, counts as one."""
    arrivals, pauses = list(timer.arrivals), dict(timer.pauses)
    for at in map(int, times):
        if arrivals and at - arrivals[-1] > timer.patience:
            pauses[arrivals[-1]] = at - arrivals[-1]
        if not arrivals or at - arrivals[-1] > timer.patience / 10:
            arrivals.append(at)
    oldest = max(arrivals, default=0) - WEEK - DAY
    recent = sorted((start for start in pauses if start > oldest), key=pauses.__getitem__)
    longest = {start: pauses[start] for start in recent[-_KEPT_PAUSES:]}
    return timer.model_copy(update={"arrivals": tuple(arrivals[-_KEPT_ARRIVALS:]), "pauses": longest})


def _cadence(
    instance: dg.DagsterInstance, key: dg.AssetKey, timer: LateTimer, latest: float
) -> tuple[Cadence | None, list[float]]:
    """Learns the cadence from the timer and from the runs that still exist, and gives the recent arrivals too."""
    page = instance.fetch_materializations(key, limit=_ARRIVALS)
    recent = sorted([*timer.arrivals, *_automated_times(instance, page.records)])

    def arrivals_from(moment: float) -> Sequence[float]:
        if not page.has_more or moment >= recent[0]:
            return [arrival for arrival in recent if arrival >= moment]
        older = dg.AssetRecordsFilter(key, after_timestamp=moment)
        return _automated_times(instance, instance.fetch_materializations(older, _ARRIVALS, ascending=True).records)

    return cadence_of(recent, arrivals_from, by_hand=latest, known_pauses=timer.pauses), recent


def _automated_times(instance: dg.DagsterInstance, events: Sequence[dg.EventLogRecord]) -> list[float]:
    run_ids = list({event.run_id for event in events if event.run_id})
    runs = instance.get_run_records(dg.RunsFilter(run_ids=run_ids)) if run_ids else []
    launched = {record.dagster_run.run_id for record in runs if automated(record.dagster_run)}
    return sorted({event.run_id: event.timestamp for event in events if event.run_id in launched}.values())


def _lateness(cadence: Cadence, latest: float) -> Finding:
    last, expected = (f"{datetime.fromtimestamp(at, UTC):%Y-%m-%d %H:%M} UTC" for at in (latest, cadence.expected))
    return Finding(
        check=LATE,
        rule="missed_turn",
        status="fail",
        severity=Severity.MEDIUM,
        message=f"No new data since {last}; it comes every {_span(cadence.period)}, and was expected at {expected}.",
    )


def _span(seconds: float) -> str:
    """Words a period, such as "day" or "6 hours"."""
    units = ((DAY, "day"), (HOUR, "hour"))
    size, unit = next(
        ((size, unit) for size, unit in units if abs(seconds - size * round(seconds / size)) < 0.05 * seconds),
        (MINUTE, "minute"),
    )
    return unit if (count := round(seconds / size)) <= 1 else counted(count, unit)


def _check_event(asset: str, at: datetime, finding: Finding) -> CheckEvent:
    return CheckEvent(judgement=Judgement(asset=asset, at=at, findings=(finding,)), seen_at=at)
