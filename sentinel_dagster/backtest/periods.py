"""Cuts a table into one batch for each hour, day, week or month."""

from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from itertools import pairwise
from statistics import median
from typing import Literal, NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import polars as pl

from ..csv_files.column_types import Warn, parse_times
from ..csv_files.reader import FileTable, log
from ..records.backtest import last_day
from ..records.columns import find_column, no_column
from ..records.wording import counted, listed
from .clock_changes import COMMON_ZONES, without_clock_changes

Period = Literal["hour", "day", "week", "month"]

MAX_PERIODS = 20_000
MAX_GAP = timedelta(days=366)
"""A row that lies longer than this before the next is taken for a placeholder, such as 1970, and opens no gap."""

_INTERVALS = {"hour": "1h", "day": "1d", "week": "1w", "month": "1mo"}


class RowTimes(NamedTuple):
    at: pl.Series
    """Each row's time, in the zone that cuts the periods."""
    clock_zones: Sequence[str] = ()
    """If the column has no zone of its own, the zones whose clocks it may show."""


class Periods(NamedTuple):
    tables: dict[datetime, pl.DataFrame]
    """The rows of each period, by its start. A period with no rows has an empty table."""
    first_day: date
    last_day: date


def column_named(name: str, columns: Sequence[str]) -> str:
    """Finds a column by name, ignoring letter case and the difference between spaces and underscores."""
    plain = {column.strip().replace(" ", "_"): column for column in columns}
    if found := find_column(name, columns) or plain.get(find_column(name.strip().replace(" ", "_"), plain) or ""):
        return found
    raise ValueError(no_column("", name, columns))


def row_times(
    file: FileTable, column: str | None, time_format: str | None, zone: str | None, warn: Warn = log.warning
) -> RowTimes:
    """Reads each row's time, in the zone that cuts the periods: `zone`, else the column's own, else UTC."""
    table = file.table
    if table.is_empty():
        raise ValueError("The table has no rows.")
    timed = [name for name, kind in table.schema.items() if kind in (pl.Date, pl.Datetime)]
    if not column and len(timed) != 1:
        choices = listed(map(repr, timed or table.columns), most=20)
        why = "" if timed else "No column was read as dates: they may be numbers, or have another spelling. "
        raise ValueError(f"{why}Say with --time-column which column holds each row's time. There are {choices}.")
    name = column_named(column or timed[0], table.columns)
    times = _as_times(name, table.get_column(name).alias(""), file.row_numbers, time_format)
    if missing := times.null_count():
        if missing == times.len():
            raise ValueError(f"The column {name!r} is empty.")
        warn(f"Left out {counted(missing, 'row')} with no {name!r}.")
    is_wall_clock = times.dtype == pl.Datetime and not getattr(times.dtype, "time_zone", None)
    return RowTimes(_in_zone(times, zone), ([zone] if zone else COMMON_ZONES) if is_wall_clock else ())


def _as_times(name: str, column: pl.Series, rows: pl.Series, time_format: str | None) -> pl.Series:
    if column.dtype in (pl.Date, pl.Datetime):
        return column
    if column.dtype.is_nested() or column.dtype == pl.Binary:
        raise ValueError(f"The column {name!r} holds {column.dtype.base_type()} values, not times.")
    spelt = column.cast(pl.String).str.strip_chars()
    if not time_format and spelt.str.contains(r"^(19|20)\d\d[01]\d[0-3]\d$").all():
        time_format = "%Y%m%d"
    times = parse_times(spelt, time_format)
    strays = (times.is_null() & (spelt != "")).arg_true()
    if strays.len():
        advice = (
            "For Unix seconds, add --time-format %s. Save a spreadsheet's serial numbers as dates."
            if column.dtype.is_numeric()
            else "Correct it, or give the spelling with --time-format, such as %d.%m.%Y."
        )
        raise ValueError(f"Row {rows[strays[0]]:,} of {name!r} holds {spelt[strays[0]][:40]!r}, not a date. {advice}")
    return times.dt.replace_time_zone("UTC") if time_format == "%s" and times.dtype == pl.Datetime else times


def _in_zone(times: pl.Series, zone: str | None) -> pl.Series:
    own = getattr(times.dtype, "time_zone", None)
    try:
        zone = ZoneInfo(zone).key if zone else own or "UTC"
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f"There is no time zone {zone!r}. Give a name such as Europe/Paris.") from None
    if own:
        return times.dt.convert_time_zone(zone).dt.cast_time_unit("us")
    naive = times.cast(pl.Datetime("us"))
    placed, an_hour_on = (
        clock.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
        for clock in (naive, naive + timedelta(hours=1))
    )
    return placed.fill_null(an_hour_on)  # For the hour that summer time skips.


def between(
    table: pl.DataFrame, times: pl.Series, since: date | None = None, until: date | None = None
) -> tuple[pl.DataFrame, pl.Series]:
    """Selects the rows from the day `since` to the day `until`, and gives them and their times in time order."""
    days = times.dt.date()
    wanted = days.is_between(since or date.min, until or date.max).fill_null(False)
    if not wanted.any():
        raise ValueError(f"No row is within --since and --until. The table runs from {days.min()!s} to {days.max()!s}.")
    if wanted.all() and times.is_sorted():
        return table.rechunk(), times
    order = times.to_frame("at").with_row_index("row").filter(wanted).sort("at", maintain_order=True)["row"]
    return table[order], times.gather(order)


def cut(table: pl.DataFrame, times: pl.Series, edges: Sequence[datetime]) -> list[pl.DataFrame]:
    """Cuts a table that is sorted by time into the rows from each edge up to the next."""
    rows = times.dt.epoch("us").search_sorted(pl.Series([round(edge.timestamp() * 1e6) for edge in edges]), side="left")
    return [table[start:end] for start, end in pairwise(rows)]


def split(
    table: pl.DataFrame,
    row_times: RowTimes,
    period: Period,
    since: date | None = None,
    until: date | None = None,
    warn: Warn = log.warning,
) -> Periods:
    """Splits a table into periods, from its first row to its last, or from `since` and to `until` if it goes on."""
    days = row_times.at.dt.date()
    table, times = between(table, row_times.at, since, until)
    # A date in the future or the distant past is a placeholder, and doesn't show that the table goes on.
    earliest = max(times[0].date(), date.min + MAX_GAP) - MAX_GAP
    before = days.filter(days.is_between(earliest, since or date.min, closed="left"))
    after = days.filter(days.is_between(until or date.max, date.today(), closed="right"))
    begin = datetime.combine(since, time.min, times[0].tzinfo) if since and before.len() else times[0]
    end = times[-1]
    if until and after.len():
        end = datetime.combine(until, time.max, end.tzinfo)
    elif until and until > end.date():
        warn(f"The table ends on {end.date()}, so the days from then to {until} are not judged.")
    edges = list(map(_with_fixed_offset, _period_starts(begin, end, period)))
    tables = cut(table, times, [*edges, end + timedelta(hours=2)])
    batches = dict(zip(edges, tables, strict=True))
    if period == "hour":
        batches = without_clock_changes(batches, row_times.clock_zones, warn)
    if period in ("week", "month") and len(batches) > 2:
        _drop_partial_ends(batches, times, before, after, period, warn)
    if (empty := sum(rows.is_empty() for rows in batches.values())) > len(batches) / 2:
        warn(f"{empty:,} of {counted(len(batches), period)} have no rows. Would a longer --period fit?")
    return Periods(batches, max(min(batches).date(), begin.date()), min(last_day(max(batches), period), end.date()))


def _with_fixed_offset(start: datetime) -> datetime:
    # Python holds the two 01:00s of an autumn night equal, unless one has a plain offset.
    return datetime.fromisoformat(start.isoformat()) if start.fold else start


def _period_starts(first: datetime, last: datetime, period: Period) -> list[datetime]:
    hours = {"hour": 1, "day": 24, "week": 168, "month": 730}[period]
    if (count := (last - first) // timedelta(hours=hours) + 1) > MAX_PERIODS:
        raise ValueError(
            f"The table runs from {first.date()} to {last.date()}: {counted(count, period)}, and the limit is "
            f"{MAX_PERIODS:,}. Narrow it with --since and --until, or choose a longer --period."
        )
    ends = pl.DataFrame({"at": [first, last]}).select(pl.first().dt.truncate(_INTERVALS[period]))
    return (
        ends.select(pl.datetime_range(pl.first().first(), pl.first().last(), _INTERVALS[period])).to_series().to_list()
    )


def _drop_partial_ends(
    batches: dict[datetime, pl.DataFrame],
    times: pl.Series,
    before: pl.Series,
    after: pl.Series,
    period: Period,
    warn: Warn,
) -> None:
    """Drops a first or last week or month that the file covers only in part, which would look like lost rows.

    `before` and `after` are the days that --since and --until left out.
    """
    rows = pl.DataFrame({"start": times.dt.truncate(_INTERVALS[period]), "day": times.dt.date()})
    spans = dict(rows.group_by("start").agg((pl.max("day") - pl.min("day")).dt.total_days() + 1).rows())
    for start, beyond, option in ((min(batches), before, "--since"), (max(batches), after, "--until")):
        if beyond.is_between(start.date(), last_day(start, period)).any():
            warn(f"Left out the {period} of {start.date()}, which {option} cuts in two.")
        elif beyond.is_empty() and spans[start] < 0.9 * median(spans.values()):
            warn(f"Left out the {period} of {start.date()}: the table covers {counted(spans[start], 'day')} of it.")
        else:
            continue
        del batches[start]
