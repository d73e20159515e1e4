"""Measures how far a column was from the good batches before it, in each batch, so that distances have a history."""

from collections.abc import Sequence

import numpy as np

from ....records.summary import Summary
from ...stats.distances import divergence_by_chance, jensen_shannon, quantile_distance, quantile_noise
from ...stats.forecast import Mark
from ...stats.robust import Flags, Floats, Indices

REFERENCE = 7
"""The batches that a distance is measured from. Fewer are noisier, and more lag behind a slow drift."""

Reading = tuple[Floats, Floats]
"""A metric's values, and their sampling errors."""


class References:
    """Picks the good batches that each batch is compared with: the latest few since the last adopted change."""

    def __init__(self, usable: Flags, marks: Indices) -> None:
        self.good = np.flatnonzero(usable & (marks != Mark.FLAGGED))
        positions = np.arange(len(usable) + 1)
        self.before = np.searchsorted(self.good, positions)
        changes = np.flatnonzero(marks[self.good] >= Mark.ADOPTED)
        self.since = np.append(0, changes)[np.searchsorted(self.good[changes], positions, "right")]
        available = self.before - self.since
        self.exist = (available > 0) & np.append(usable, True)
        back = np.arange(REFERENCE) % np.maximum(available, 1)[:, None]
        self.positions = self.good[np.maximum(self.before[:, None] - 1 - back, 0)]
        self.count = np.clip(available, 1, REFERENCE)

    def known(self, values: Floats) -> Floats:
        return np.where(self.exist[:-1], values, np.nan)


class Shape:
    """The distance of a number column's quantiles from the usual ones, in each batch."""

    def __init__(self, summaries: Sequence[Summary | None], references: References) -> None:
        blank = next(s.quantiles for s in summaries if s and s.quantiles)
        quantiles = np.array([s.quantiles if s and s.quantiles else blank for s in summaries])
        sampled = np.array([s.sampled if s else 1 for s in summaries], float)
        usual = np.sort(quantiles[references.positions].transpose(0, 2, 1).copy())[..., REFERENCE // 2]
        self.usual: Floats = usual[-1]
        distance, noise = self._distance(quantiles, usual[:-1], sampled)
        self.past = references.known(distance), noise
        good = quantiles[references.good]
        self.counts_up = len(good) > 2 and bool(
            (good[1:, 2] >= good[:-1, -3]).mean() >= 0.9 and good[-1, 2] > good[0, 2]
        )
        """Whether each batch starts where the last one ended, as an id or a running total does."""

    def read(self, summary: Summary) -> Reading:
        return self._distance(np.array(summary.quantiles), self.usual, np.array(summary.sampled))

    @staticmethod
    def _distance(quantiles: Floats, usual: Floats, sampled: Floats) -> Reading:
        noise = quantile_noise(sampled)
        return np.maximum(quantile_distance(quantiles, usual) - 2 * noise, 0), np.hypot(noise, 0.02)


class Mix:
    """The distance of a text column's mix of values from the usual one, in each batch. It goes by hash buckets."""

    def __init__(self, summaries: Sequence[Summary | None], references: References) -> None:
        blank = next(s.buckets for s in summaries if s and s.buckets)
        counts = np.array([s.buckets if s and s.buckets else blank for s in summaries], float)
        pooled = counts[references.positions].sum(1)
        pooled *= (references.count / REFERENCE)[:, None]
        self.usual: Floats = pooled[-1]
        distance, noise = self._distance(counts, pooled[:-1])
        self.past = references.known(distance), noise
        good = counts[references.good[references.since[-1] :]]
        self.frozen = tuple(good[0].astype(int).tolist()) if (good == good[0]).all() else None
        """The counts of the hash buckets, if they have never changed."""
        self.frozen_for = len(good)

    def read(self, summary: Summary) -> Reading:
        return self._distance(np.array(summary.buckets, float), self.usual)

    @staticmethod
    def _distance(counts: Floats, usual: Floats) -> Reading:
        sampled, pooled = counts.sum(-1), usual.sum(-1)
        kinds = (counts + usual > 0).sum(-1)
        chance = divergence_by_chance(kinds, 1 / (1 / sampled + 1 / pooled))
        divergence = jensen_shannon(counts / sampled[..., None], usual / pooled[..., None])
        return np.sqrt(np.maximum(divergence - chance / 2, 0)), np.sqrt(chance / np.maximum(kinds - 1, 1))
