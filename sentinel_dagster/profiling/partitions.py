"""Works out which partition each row belongs to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from ..records.columns import find_column, no_column
from .kinds import NoPartitionColumn
from .spelling import label

Part = tuple[datetime, datetime] | str
"""A partition's place in one dimension: a window of time that includes its start, or a static key."""

NO_PART = -1
_DAY_MICROS = 86_400_000_000
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Dimension:
    """One column, and the distinct parts that its values fall into."""

    column: str
    parts: Sequence[Part]
    names: Mapping[str, int]
    """The position of each part, by the text that stands for it in the column."""

    @classmethod
    def of(cls, column: str, by_key: Mapping[str, Part]) -> Self:
        parts = sorted(set(by_key.values()))
        position = {part: n for n, part in enumerate(parts)}
        names = {part if isinstance(part, str) else key: position[part] for key, part in by_key.items()}
        return cls(column, parts, names)

    @cached_property
    def windows(self) -> list[tuple[datetime, datetime]]:
        return [part for part in self.parts if isinstance(part, tuple)]

    @cached_property
    def date_windows(self) -> list[tuple[datetime, datetime]]:
        """The windows for a column of dates. A day that starts at 04:30 owns the date on which it starts."""
        if any(end - start < timedelta(hours=23) for start, end in self.windows):
            return self.windows
        return [(_midnight(start), _midnight(end)) for start, end in self.windows]

    def positions(self, values: pl.Series) -> np.ndarray:
        """Gives the position of each value's part, or NO_PART."""
        if self.windows and isinstance(values.dtype, pl.Datetime | pl.Date):
            return self._windows_of(values.dt.epoch("us"), _is_aware(values.dtype))
        labels, codes = factorise(values)
        names = dict(self.names)
        if values.dtype.is_numeric():
            # A folder named "store=007" is read as the number 7.
            names = {name.lstrip("0") or "0": position for name, position in names.items() if name.isdigit()} | names
        positions = np.array([names.get(text, NO_PART) for text in labels], int)
        if self.windows:
            positions = np.where(positions == NO_PART, self._windows_of_text(labels), positions)
        return np.asarray(positions[codes])

    def span(self, dtype: pl.DataType) -> tuple[Any, Any] | None:
        """Gives the least and greatest value that any part may hold, so that a scan can skip files."""
        if not self.windows:
            return (self.parts[0], self.parts[-1]) if dtype == pl.String else None
        start, end = self.windows[0][0], self.windows[-1][1]
        if _is_aware(dtype):
            return start.astimezone(UTC), end.astimezone(UTC)
        if dtype == pl.Date:
            return start.date(), (self.date_windows[-1][1] - timedelta(microseconds=1)).date()
        return (
            (self.date_windows[0][0].replace(tzinfo=None), end.replace(tzinfo=None)) if dtype == pl.Datetime else None
        )

    def _windows_of_text(self, labels: list[str]) -> np.ndarray:
        moments = list(map(_moment, labels))
        aware = [moment is not None and moment.tzinfo is not None for moment in moments]
        times = pl.Series([moment and micros(moment, bool(moment.tzinfo)) for moment in moments], dtype=pl.Int64)
        return np.where(aware, self._windows_of(times, True), self._windows_of(times, False))

    def _windows_of(self, times: pl.Series, aware: bool) -> np.ndarray:
        # pandas has no type for dates, and holds them as midnights.
        windows = self.windows if aware or (times % _DAY_MICROS != 0).any() else self.date_windows
        starts, ends = np.array([[micros(at, aware) for at in window] for window in windows]).T
        moments = times.fill_null(np.iinfo(np.int64).min).to_numpy()
        nearest = np.searchsorted(starts, moments, "right") - 1
        return np.where((nearest >= 0) & (moments < ends[nearest]), nearest, NO_PART)


@dataclass(frozen=True)
class Split:
    """The partitions into which a table's rows are to be divided."""

    dimensions: Sequence[Dimension]
    cells: np.ndarray
    """The position of each partition, indexed by its position in each dimension. Each axis ends in NO_PART."""
    count: int

    @classmethod
    def of(cls, column: str | tuple[str, ...], parts: Mapping[str, Any]) -> Self:
        """Builds the split. For multi-partitions, `column` and each part are tuples, by dimension."""
        if isinstance(column, str):
            column, parts = (column,), {key: (part,) for key, part in parts.items()}
        dimensions = [
            Dimension.of(name, {key: part[n] for key, part in parts.items()}) for n, name in enumerate(column)
        ]
        cells = np.full([len(dimension.parts) + 1 for dimension in dimensions], NO_PART)
        axes = [{part: n for n, part in enumerate(dimension.parts)} for dimension in dimensions]
        for position, part in enumerate(parts.values()):
            cells[tuple(axis[entry] for axis, entry in zip(axes, part, strict=True))] = position
        return cls(dimensions, cells, len(parts))

    def matched_to(self, names: Sequence[str]) -> Self:
        """Gives the split with its columns spelt as the table spells them, or raises `NoPartitionColumn`."""
        dimensions = []
        for dimension in self.dimensions:
            if (column := find_column(dimension.column, names)) is None:
                raise NoPartitionColumn(no_column("partition", dimension.column, names))
            dimensions.append(replace(dimension, column=column))
        return replace(self, dimensions=dimensions)

    @property
    def columns(self) -> list[str]:
        return [dimension.column for dimension in self.dimensions]

    def positions(self, values: Mapping[str, pl.Series]) -> np.ndarray:
        """Gives the position of each row's partition, or NO_PART."""
        return np.asarray(self.cells[tuple(each.positions(values[each.column]) for each in self.dimensions)])


def factorise(values: pl.Series) -> tuple[list[str], np.ndarray]:
    """Gives the labels of the distinct values, and the position of each value's label."""
    frame = pl.DataFrame({"value": values})
    distinct = frame.unique(maintain_order=True).with_row_index("code")
    codes = frame.join(distinct, on="value", nulls_equal=True, maintain_order="left")["code"]
    return list(map(label, distinct["value"].to_list())), codes.to_numpy()


def rows_by_part(positions: np.ndarray, parts: int) -> list[np.ndarray]:
    """Lists the row numbers of each part, in their order."""
    order = np.argsort(positions, kind="stable")
    return np.split(order, np.searchsorted(positions[order], np.arange(parts)))[1:]


def micros(moment: datetime, aware: bool) -> int:
    """Counts the microseconds since 1970. Unless `aware`, it reads the wall clock, as Dagster's IO managers do."""
    return ((moment if aware else moment.replace(tzinfo=UTC)) - _EPOCH) // timedelta(microseconds=1)


def _midnight(moment: datetime) -> datetime:
    return moment.replace(hour=0, minute=0, second=0, microsecond=0)


def _is_aware(dtype: pl.DataType) -> bool:
    return isinstance(dtype, pl.Datetime) and dtype.time_zone is not None


def _moment(text: str) -> datetime | None:
    try:
        return datetime.fromisoformat(text.strip())
    except ValueError:
        return None
