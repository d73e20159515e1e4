"""Draws a seeded, uniform sample from a stream of unknown length."""

import numpy as np
import polars as pl

from ..scope import SAMPLE_TEXT_BYTES, SEED, Scope
from .column import Frame

MIN_ROWS = 200


class Reservoir:
    """A sample that keeps the rows with the lowest random keys. It keeps fewer where the text is long."""

    def __init__(self, scope: Scope, held_at_once: int = 1) -> None:
        self._size, self._most_bytes = scope.sample_rows(held_at_once), SAMPLE_TEXT_BYTES // held_at_once
        self._random = np.random.default_rng(SEED)
        self._limit = 1.0
        self._random_keys: list[np.ndarray] = []
        self._pieces: list[dict[str, pl.Series]] = []

    def add(self, frame: Frame) -> None:
        keys = self._random.random(frame.rows)
        rows = np.flatnonzero(keys < self._limit)
        chosen = frame if len(rows) == frame.rows else frame.take(rows)
        piece = {name: column.sample() for name, column in chosen.columns.items()}
        self._random_keys.append(keys[rows])
        self._pieces.append(piece)
        if text := sum(values.estimated_size() for values in piece.values() if values.dtype in (pl.String, pl.Struct)):
            self._size = min(self._size, max(MIN_ROWS, int(self._most_bytes * len(rows) / text)))
        if sum(map(len, self._random_keys)) > 2 * self._size:
            self.sample()

    def sample(self) -> dict[str, pl.Series]:
        if len(self._pieces) == 1 and len(self._random_keys[0]) <= self._size:
            return self._pieces[0]
        keys = np.concatenate([np.empty(0), *self._random_keys])
        if len(keys) > self._size:
            self._limit = np.partition(keys, self._size)[self._size]
        rows = np.flatnonzero(keys < self._limit)
        names = dict.fromkeys(name for piece in self._pieces for name in piece)
        kept = {name: self._joined(name)[rows] for name in names}
        self._random_keys, self._pieces = [keys[rows]], [kept]
        return kept

    def _joined(self, name: str) -> pl.Series:
        # Python objects have no type in a slice where all of them are null, so that slice has no sample.
        held = [piece.get(name) for piece in self._pieces]
        model = next(series for series in held if series is not None)
        pairs = zip(held, self._random_keys, strict=True)
        return pl.concat(model.clear(len(keys)) if series is None else series for series, keys in pairs)
