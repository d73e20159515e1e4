"""A table's rows, nulls and sums for each period of its time column.

Times are seconds since 1970. One with no zone is read as if it were UTC, and one with a zone falls into its UTC day.
"""

import json
import zlib
from base64 import b85decode, b85encode
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Literal, Self

from .stored import Record

if TYPE_CHECKING:
    from numpy import ndarray

Grain = Literal["day", "week", "month"]
FoundBy = Literal["policy", "dbt", "data"]

RECENT_DAYS = 36
"""How many days before today have their rows counted by the hour and by member."""
LATENESS_QUANTILES = (0.5, 0.9, 0.99)


@dataclass(frozen=True, eq=False)
class PeriodTable:
    """Arrays with one entry for each period, oldest first. A period with no rows between two others is listed too.

    Old periods are pooled into quarters of a month (from the 1st, 8th, 15th and 22nd), months and years. These nest,
    so two batches can always be compared on the bounds that they share.
    """

    bounds: "ndarray"
    """The first day of each period, and then the day after the last period, as datetime64[D]."""
    rows: "ndarray"
    nulls: dict[str, "ndarray"] = field(default_factory=dict)
    """The null values of each column. A wide table has only some of its columns here."""
    sums: dict[str, "ndarray"] = field(default_factory=dict)
    """The sum of each measure's absolute values, to three digits. It is NaN where it would cover under five rows."""
    carried: "ndarray | None" = None
    """For a big table, which periods were not read now and repeat an earlier batch's figures."""

    @property
    def starts(self) -> "ndarray":
        return self.bounds[:-1]

    @property
    def days(self) -> "ndarray":
        """The length of each period in days."""
        lengths: ndarray = self.bounds[1:] - self.bounds[:-1]
        return lengths.astype(int)

    def on(self, bounds: "ndarray") -> Self:
        """Adds the periods up into longer ones, by their first days. Periods outside the bounds are left out."""
        import numpy as np

        place = np.searchsorted(bounds, self.starts, "right") - 1
        inside = (place >= 0) & (place < len(bounds) - 1)

        def added(values: "ndarray") -> "ndarray":
            totals = np.bincount(place[inside], values[inside], max(len(bounds) - 1, 0))
            return totals.astype(values.dtype)

        return replace(
            self,
            bounds=bounds,
            rows=added(self.rows),
            nulls={name: added(values) for name, values in self.nulls.items()},
            sums={name: added(values) for name, values in self.sums.items()},
            carried=None if self.carried is None else added(self.carried),
        )


@dataclass(frozen=True, eq=False)
class PeriodDetails:
    """All the arrays of one batch, which are stored compressed."""

    table: PeriodTable
    pooled: PeriodTable | None = None
    """The sums by longer periods, where most periods have under five rows. `table` then has no sums."""
    hours: "ndarray | None" = None
    """The rows in each hour of the table's last days, with 24 columns. Its last row is the table's last period."""
    members: dict[str, dict[str, "ndarray"]] = field(default_factory=dict)
    """For a summary, by dimension and then by member, the rows in each of the table's last periods."""
    recent_nulls: dict[str, "ndarray"] = field(default_factory=dict)
    """The nulls in the table's last periods, of the columns whose older periods had no room in `table`."""
    zeros: dict[str, "ndarray"] = field(default_factory=dict)
    """For each measure, the zeros in each of the table's last days."""
    magnitudes: dict[str, "ndarray"] = field(default_factory=dict)
    """For each measure, the mean of log10 |x| over the other numbers of each of those days, to two decimals, or NaN."""
    loads: "ndarray | None" = None
    """The starts of the hours in which recent rows were loaded or changed, oldest first."""


class Periods(Record):
    """What one batch holds, by its time column."""

    column: str
    """The time column, which tells when a row happened."""
    found_by: FoundBy
    grain: Grain
    has_clock: bool = False
    """Whether the time column holds times of day, and not only dates."""
    is_zoned: bool = False
    day_offset: int = 0
    """The seconds that are added to times which are midnights in another zone, so that they keep their dates."""
    newest: int
    """The exact newest time, among those up to the end of tomorrow."""
    future_rows: int = 0
    """The rows that are dated after tomorrow. They are in no period."""
    undated_rows: int = 0
    """The rows whose time is null, unreadable or over thirty years ago. They are in no period."""
    load_column: str | None = None
    """The column that tells when a row was loaded or last changed. It is `column` once rows were seen to move."""
    newest_load: int | None = None
    """The exact newest time in `load_column`."""
    lateness: tuple[int, ...] = ()
    """The `LATENESS_QUANTILES` of the seconds from a recent row's time to its load time, in the sample."""
    is_summary: bool = False
    """Whether the table has one row for each period, or for each period and member of its `dimensions`."""
    dimensions: tuple[str, ...] = ()
    next_turn: int | None = None
    """For a big table, the day since 1970 at which its older periods are read on. None until the oldest is found."""
    packed: str
    """The `details`, compressed."""

    @property
    def details(self) -> PeriodDetails:
        return unpack_details(self.packed)

    @property
    def table(self) -> PeriodTable:
        return self.details.table

    @property
    def nulls(self) -> dict[str, "ndarray"]:
        """The nulls of each column that has them counted. Each array ends with the table's last period."""
        return self.table.nulls | self.details.recent_nulls

    @property
    def value_columns(self) -> set[str]:
        """The columns of which more than a count of nulls is stored."""
        summed = (self.details.pooled or self.table).sums
        return {self.column, self.load_column or self.column, *self.dimensions, *summed}


def pack_details(details: PeriodDetails) -> str:
    """Compresses the arrays into text."""
    import numpy as np

    series: list[tuple[list[str], ndarray]] = []
    for kind, table in (("table", details.table), ("pooled", details.pooled)):
        if table:
            series += [([kind, "bounds"], np.diff(table.bounds.astype(int), prepend=0)), ([kind, "rows"], table.rows)]
            series += [([kind, "nulls", name], values) for name, values in table.nulls.items()]
            series += [([kind, "sums", name], _sum_codes(values)) for name, values in table.sums.items()]
            series += [] if table.carried is None else [([kind, "carried"], table.carried)]
    series += [] if details.hours is None else [(["hours"], details.hours.T.ravel())]
    series += [] if details.loads is None else [(["loads"], np.diff(details.loads, prepend=0))]
    series += [(["recent_nulls", name], values) for name, values in details.recent_nulls.items()]
    series += [(["zeros", name], values) for name, values in details.zeros.items()]
    for name, values in details.magnitudes.items():
        series.append((["magnitudes", name], np.nan_to_num(np.rint(100 * values) + _MAGNITUDE_BASE, nan=_WITHHELD)))
    series += [
        (["members", name, key], rows) for name, members in details.members.items() for key, rows in members.items()
    ]
    header = json.dumps([[path, len(values)] for path, values in series], separators=(",", ":"))
    numbers = np.concatenate([values.astype("<i8") for _, values in series])
    # Bytes of the same weight stand together, since the high ones are nearly all zero.
    planes = numbers.view(np.uint8).reshape(-1, 8).T
    compressor = zlib.compressobj(9)
    pieces = [header.encode() + b"\n", planes[0].tobytes(), planes[1:].tobytes()]
    packed = b"".join(compressor.compress(piece) + compressor.flush(zlib.Z_BLOCK) for piece in pieces)
    return b85encode(packed + compressor.flush()).decode()


@lru_cache(maxsize=256)
def unpack_details(packed: str) -> PeriodDetails:
    """Reads the arrays from their text. They are shared between callers, who must not change them."""
    import numpy as np

    header, _, body = zlib.decompress(b85decode(packed)).partition(b"\n")
    numbers = np.frombuffer(body, np.uint8).reshape(8, -1).T.copy().view("<i8").ravel()
    series, start = {}, 0
    for path, length in json.loads(header):
        series[tuple(path)], start = numbers[start : start + length], start + length

    def under(*path: str) -> dict[str, "ndarray"]:
        return {key[-1]: values for key, values in series.items() if key[:-1] == path}

    def table(kind: str) -> PeriodTable:
        own = under(kind)
        return PeriodTable(
            bounds=own["bounds"].cumsum().astype("datetime64[D]"),
            rows=own["rows"],
            nulls=under(kind, "nulls"),
            sums={name: _sums_of(codes) for name, codes in under(kind, "sums").items()},
            carried=own["carried"].astype(bool) if "carried" in own else None,
        )

    return PeriodDetails(
        table=table("table"),
        pooled=table("pooled") if under("pooled") else None,
        hours=series["hours",].reshape(24, -1).T if ("hours",) in series else None,
        members={key[1]: under("members", key[1]) for key in series if key[0] == "members"},
        recent_nulls=under("recent_nulls"),
        zeros=under("zeros"),
        magnitudes={
            name: np.where(codes == _WITHHELD, np.nan, (codes - _MAGNITUDE_BASE) / 100)
            for name, codes in under("magnitudes").items()
        },
        loads=series["loads",].cumsum() if ("loads",) in series else None,
    )


_LEAST_EXPONENT = -20
_MAGNITUDE_BASE = 32_768
_WITHHELD, _ZERO, _FIRST_CODE = 0, 1, 2


def _sum_codes(sums: "ndarray") -> "ndarray":
    """Numbers each sum by its exponent and its first three digits, so that no more of it can be stored."""
    import numpy as np

    positive = np.isfinite(sums) & (sums >= 10.0**_LEAST_EXPONENT)
    sizes = np.where(positive, sums, 1)
    exponents = np.floor(np.log10(sizes))
    # Engines add in different orders, which must not decide a tie.
    digits = np.floor(sizes / 10 ** (exponents - 2) + 0.500001)
    codes = _FIRST_CODE + (exponents - _LEAST_EXPONENT) * 900 + digits - 100
    return np.where(positive, codes, np.where(np.isfinite(sums), _ZERO, _WITHHELD))


def _sums_of(codes: "ndarray") -> "ndarray":
    import numpy as np

    exponents, digits = np.divmod(codes - _FIRST_CODE, 900)
    sums = (digits + 100) * 10.0 ** (exponents + _LEAST_EXPONENT - 2)
    return np.where(codes == _WITHHELD, np.nan, np.where(codes == _ZERO, 0, sums))
