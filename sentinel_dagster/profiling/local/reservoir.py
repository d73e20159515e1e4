"""A seeded, uniform sample of a stream of unknown length."""

import numpy as np
import polars as pl

from ..scope import SEED
from .column import Frame


class Reservoir:
    """Each row draws a ticket, and the rows with the lowest tickets stay."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._random = np.random.default_rng(SEED)
        self._limit = 1.0
        self._tickets: list[np.ndarray] = []
        self._pieces: list[dict[str, pl.Series]] = []

    def add(self, frame: Frame) -> None:
        tickets = self._random.random(frame.rows)
        rows = np.flatnonzero(tickets < self._limit)
        self._tickets.append(tickets[rows])
        self._pieces.append({name: _own(column.sample()) for name, column in frame.take(rows).columns.items()})
        if sum(map(len, self._tickets)) > 2 * self._size:
            self.sample()

    def sample(self) -> dict[str, pl.Series]:
        tickets = np.concatenate([np.empty(0), *self._tickets])
        if len(tickets) > self._size:
            self._limit = np.partition(tickets, self._size)[self._size]
        rows = np.flatnonzero(tickets < self._limit)
        names = dict.fromkeys(name for piece in self._pieces for name in piece)
        kept = {name: self._joined(name)[rows] for name in names}
        self._tickets, self._pieces = [tickets[rows]], [kept]
        return kept

    def _joined(self, name: str) -> pl.Series:
        # Python objects have no type in a slice where all of them are null, so that slice has no sample.
        held = [piece.get(name) for piece in self._pieces]
        model = next(series for series in held if series is not None)
        pairs = zip(held, self._tickets, strict=True)
        return pl.concat(model.clear(len(tickets)) if series is None else series for series, tickets in pairs)


def _own(values: pl.Series) -> pl.Series:
    """Polars' text is a view, which would keep its whole slice in memory."""
    return values + "" if values.dtype == pl.String else values
