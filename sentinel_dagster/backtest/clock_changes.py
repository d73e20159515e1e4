"""Leaves out the hours that a change of clocks distorts, in a table whose times have no zone."""

from collections.abc import Sequence
from datetime import datetime
from statistics import fmean
from zoneinfo import ZoneInfo

import polars as pl

from ..csv_files.column_types import Warn

COMMON_ZONES = (
    "America/New_York",
    "America/Santiago",
    "Europe/London",
    "Europe/Paris",
    "Europe/Athens",
    "Australia/Sydney",
    "Pacific/Auckland",
)
"""One zone for each common rule of when the clocks change, to try where the user names none."""

DOUBLED = 1.3
"""With no zone named, an hour counts as repeated if it has this many times the rows of the hours around it."""


def without_clock_changes(
    hours: dict[datetime, pl.DataFrame], zones: Sequence[str], warn: Warn
) -> dict[datetime, pl.DataFrame]:
    """Removes the hour that autumn repeats, whose two halves can't be told apart, and the one that spring skips."""
    sizes, is_named, changes = [rows.height for rows in hours.values()], len(zones) == 1, {}
    for place, start in enumerate(hours):
        around = sizes[max(place - 1, 0) : place] + sizes[place + 1 : place + 2]
        for shift in (_shift(start, ZoneInfo(zone)) for zone in zones):
            if shift < 0 and around and (is_named or sizes[place] > DOUBLED * fmean(around)):
                changes[start] = "back"
            elif shift > 0 and not sizes[place]:
                changes[start] = "forward"
    if len(changes) == len(hours):
        return hours
    for hour, way in {f"{start:%Y-%m-%d %H:%M}": way for start, way in changes.items()}.items():
        why = f"the clocks went {way}" if is_named else f"local clocks seem to have gone {way}"
        warn(f"Left out the hour of {hour}: {why} then, and the table's times have no zone.")
    return {start: rows for start, rows in hours.items() if start not in changes}


def _shift(clock: datetime, zone: ZoneInfo) -> float:
    """Gives the seconds by which a zone's clocks move when they show this time: negative in autumn, and mostly 0."""
    first, second = (clock.replace(tzinfo=zone, fold=fold).timestamp() for fold in (0, 1))
    return first - second
