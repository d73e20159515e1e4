"""Sets and reads silences, which mute an asset's alerts for a time. They are events of sentinel/silences."""

import getpass
import warnings
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

import dagster as dg

from ...records.alerts.incident import Silence
from ...records.wording import suggestion
from ..definitions.project import KeyLike, as_key
from .events import as_metadata, newest_first, stored_in
from .reserved import OUTBOX, SILENCES, reserved_observation

SILENCE = "sentinel/silence"


def silence(
    instance: dg.DagsterInstance,
    asset_key: KeyLike,
    *,
    until: datetime | date | timedelta,
    reason: str = "",
    by: str | None = None,
) -> Silence:
    """Mute an asset's alerts, and those of the symptoms below it. Its checks still run.

    `until` is a time (UTC unless it has a zone), a day's start, or a span from now. It replaces the asset's
    earlier silence, so `until=timedelta(0)` lifts one.
    """
    now = datetime.now(UTC)
    end = _moment(until, now)
    if end < now - timedelta(minutes=1):
        raise ValueError(f"The silence would end in the past, at {end:%Y-%m-%d %H:%M} UTC.")
    key = as_key(asset_key)
    made = Silence(asset=key.to_user_string(), until=end, reason=reason, by=by or getpass.getuser(), at=now)
    if not instance.has_asset_key(key):
        known = (each.to_user_string() for each in instance.get_asset_keys())
        if hint := suggestion(made.asset, known):
            warnings.warn(f"This instance has no event of {made.asset!r} yet.{hint}", stacklevel=2)
    # The UI reads a description as Markdown, so users' text goes into the metadata.
    description = f"Silenced until {end:%Y-%m-%d %H:%M} UTC." if end > now else "The silence was lifted."
    metadata: dict[str, Any] = {
        "asset": dg.MetadataValue.asset(key),
        "by": made.by,
        "reason": reason,
        SILENCE: as_metadata(made),
    }
    instance.report_runless_asset_event(reserved_observation(SILENCES, metadata, news=description))
    instance.report_runless_asset_event(reserved_observation(OUTBOX, {}))  # This wakes the sensor.
    return made


def lift(instance: dg.DagsterInstance, asset_key: KeyLike, *, by: str | None = None) -> None:
    silence(instance, asset_key, until=timedelta(0), by=by)


def active_silences(instance: dg.DagsterInstance) -> list[Silence]:
    """Lists the silences that are in force, the soonest to end first."""
    latest: dict[str, Silence] = {}
    for event in newest_first(instance.fetch_observations, dg.AssetRecordsFilter(SILENCES)):
        if found := stored_in(event, SILENCE, Silence):
            latest.setdefault(found.asset, found)
    now = datetime.now(UTC)
    return sorted((found for found in latest.values() if found.until > now), key=lambda found: found.until)


def _moment(until: datetime | date | timedelta, now: datetime) -> datetime:
    match until:
        case timedelta() if abs(until) > timedelta(days=365_000):
            raise ValueError(f"A silence can't last {until.days:,} days.")
        case timedelta():
            return now + until
        case datetime():
            return until.replace(tzinfo=until.tzinfo or UTC).astimezone(UTC)
        case date():
            return datetime.combine(until, time(), UTC)
    raise TypeError(f"until takes a datetime, a date or a timedelta, not {until!r}.")
