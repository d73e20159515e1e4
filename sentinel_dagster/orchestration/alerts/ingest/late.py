"""Finds the assets that missed their turn.

Each arrival puts off the next look at an asset, so the history of a punctual one is hardly ever read.
"""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta

import dagster as dg

from ....incidents.cadence import DAY, HOUR, MINUTE, Rhythm, rhythm_of
from ....incidents.signal import LATE, Signal
from ....records.finding import Finding, Severity
from ....records.judgement import Judgement
from ....records.wording import counted
from ...definitions.project import Project
from ...store.events import time_of
from ...store.sensor_state import SensorState, Watch

_ARRIVALS = 200
_WHILE_LATE = timedelta(minutes=5)
"""How often to look for a materialization that was reported outside any run."""
_LAUNCHERS = ("schedule_name", "sensor_name", "auto_materialize", "from_automation_condition")


def automated(run: dg.DagsterRun) -> bool:
    """A re-execution inherits its parent's tags, and comes whenever somebody gets to it."""
    return run.parent_run_id is None and any(f"dagster/{tag}" in run.tags for tag in _LAUNCHERS)


def watch_existing(instance: dg.DagsterInstance, project: Project, ledger: SensorState, now: datetime) -> None:
    """Rhythms count from before the sensor was switched on."""
    known = {key.to_user_string() for key in instance.get_asset_keys()}
    ledger.watches = {asset: Watch(at=now) for asset in project.policies if asset in known}


def note_arrivals(
    events: Iterable[dg.EventLogRecord], run: dg.DagsterRun, project: Project, ledger: SensorState
) -> None:
    for event in events:
        asset = event.asset_key.to_user_string() if event.asset_key else ""
        watch = ledger.watches.get(asset) or Watch(at=time_of(event))
        if watch.late_since:
            ledger.watches[asset] = watch.model_copy(update={"at": time_of(event)})
        elif asset in project.policies and automated(run):
            ledger.watches[asset] = watch.model_copy(update={"at": time_of(event) + timedelta(seconds=watch.patience)})


def look(
    instance: dg.DagsterInstance, project: Project, ledger: SensorState, asset: str, now: datetime
) -> Signal | None:
    """Sets the asset's next look, and gives a signal if it has become late or has arrived."""
    watch = ledger.watches.pop(asset)
    latest = instance.get_latest_materialization_event(project.key(asset))
    if asset not in project.policies:
        return None
    if watch.late_since and latest and latest.timestamp < watch.late_since.timestamp():
        ledger.watches[asset] = watch.model_copy(update={"at": now + _WHILE_LATE})
        return None
    if watch.late_since:
        ledger.watches[asset] = Watch(at=now + timedelta(seconds=watch.patience), patience=watch.patience)
        return _signal(asset, now, Finding(check=LATE, rule="missed_turn", status="pass", message="It has arrived."))

    rhythm = latest and _rhythm(instance, project.key(asset), latest.timestamp)
    if not latest or not rhythm or rhythm.deadline < ledger.since.timestamp():
        return None
    deadline = datetime.fromtimestamp(rhythm.deadline, UTC)
    if now < deadline:
        ledger.watches[asset] = Watch(at=deadline, patience=rhythm.patience)
        return None
    ledger.watches[asset] = Watch(at=now + _WHILE_LATE, patience=rhythm.patience, late_since=deadline)
    return _signal(asset, deadline, _lateness(rhythm, latest.timestamp))


def _rhythm(instance: dg.DagsterInstance, key: dg.AssetKey, latest: float) -> Rhythm | None:
    page = instance.fetch_materializations(key, limit=_ARRIVALS)
    recent = _automated_times(instance, page.records)

    def arrivals_from(moment: float) -> Sequence[float]:
        if not page.has_more or moment >= recent[0]:
            return [arrival for arrival in recent if arrival >= moment]
        older = dg.AssetRecordsFilter(key, after_timestamp=moment)
        return _automated_times(instance, instance.fetch_materializations(older, _ARRIVALS, ascending=True).records)

    return rhythm_of(recent, arrivals_from, by_hand=latest)


def _automated_times(instance: dg.DagsterInstance, events: Sequence[dg.EventLogRecord]) -> list[float]:
    run_ids = list({event.run_id for event in events if event.run_id})
    runs = instance.get_run_records(dg.RunsFilter(run_ids=run_ids)) if run_ids else []
    launched = {record.dagster_run.run_id for record in runs if automated(record.dagster_run)}
    return sorted({event.run_id: event.timestamp for event in events if event.run_id in launched}.values())


def _lateness(rhythm: Rhythm, latest: float) -> Finding:
    last, expected = (f"{datetime.fromtimestamp(at, UTC):%Y-%m-%d %H:%M} UTC" for at in (latest, rhythm.expected))
    return Finding(
        check=LATE,
        rule="missed_turn",
        status="fail",
        severity=Severity.MEDIUM,
        message=f"No new data since {last}; it comes every {_span(rhythm.period)}, and was expected at {expected}.",
    )


def _span(seconds: float) -> str:
    """For example "day" or "6 hours"."""
    units = ((DAY, "day"), (HOUR, "hour"))
    size, unit = next(
        ((size, unit) for size, unit in units if abs(seconds - size * round(seconds / size)) < 0.05 * seconds),
        (MINUTE, "minute"),
    )
    return counted(max(1, round(seconds / size)), unit).removeprefix("1 ")


def _signal(asset: str, at: datetime, finding: Finding) -> Signal:
    return Signal(judgement=Judgement(asset=asset, at=at, findings=(finding,)), seen_at=at)
