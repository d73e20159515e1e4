"""Which partition of a range each row belongs to."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl

from .spelling import label

Parts = Mapping[str, tuple[datetime, datetime] | str]
"""By partition key: a window that includes its start, or the text of a static key."""

NO_PART = -1
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Split:
    column: str
    parts: Parts

    def positions(self, values: pl.Series) -> np.ndarray:
        """For each value, the position of its part in `parts`, or NO_PART."""
        timed = all(isinstance(part, tuple) for part in self.parts.values())
        if timed and isinstance(values.dtype, pl.Datetime | pl.Date):
            aware = isinstance(values.dtype, pl.Datetime) and values.dtype.time_zone is not None
            return self._windows_of(values.dt.epoch("us"), aware)
        labels, codes = factorise(values)
        named = {part if isinstance(part, str) else key: n for n, (key, part) in enumerate(self.parts.items())}
        positions = np.array([named.get(text, NO_PART) for text in labels], int)
        if timed:
            positions = np.where(positions == NO_PART, self._windows_of_text(labels), positions)
        return np.asarray(positions[codes])

    def _windows_of_text(self, labels: list[str]) -> np.ndarray:
        moments = list(map(_moment, labels))
        micros = pl.Series(
            [moment and _micros(moment, moment.tzinfo is not None) for moment in moments], dtype=pl.Int64
        )
        aware = [moment is not None and moment.tzinfo is not None for moment in moments]
        return np.where(aware, self._windows_of(micros, True), self._windows_of(micros, False))

    def _windows_of(self, micros: pl.Series, aware: bool) -> np.ndarray:
        bounds = np.array(
            [[_micros(at, aware) for at in part] for part in self.parts.values() if isinstance(part, tuple)]
        )
        order = np.argsort(bounds[:, 0], kind="stable")
        times = micros.fill_null(np.iinfo(np.int64).min).to_numpy()
        nearest = order[np.searchsorted(bounds[order, 0], times, "right") - 1]
        return np.where((bounds[nearest, 0] <= times) & (times < bounds[nearest, 1]), nearest, NO_PART)


def factorise(values: pl.Series) -> tuple[list[str], np.ndarray]:
    """The labels of the distinct values, and for each value the position of its label."""
    frame = pl.DataFrame({"value": values})
    distinct = frame.unique(maintain_order=True).with_row_index("code")
    codes = frame.join(distinct, on="value", nulls_equal=True, maintain_order="left")["code"]
    return list(map(label, distinct["value"].to_list())), codes.to_numpy()


def rows_by_part(positions: np.ndarray, parts: int) -> list[np.ndarray]:
    """The rows of each part, in their order."""
    order = np.argsort(positions, kind="stable")
    return np.split(order, np.searchsorted(positions[order], np.arange(parts)))[1:]


def _micros(moment: datetime, aware: bool) -> int:
    """A time without a zone is read on the partitions' own clock, as Dagster's database IO managers read it."""
    return ((moment if aware else moment.replace(tzinfo=UTC)) - _EPOCH) // timedelta(microseconds=1)


def _moment(text: str) -> datetime | None:
    try:
        return datetime.fromisoformat(text.strip())
    except ValueError:
        return None
