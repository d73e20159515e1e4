"""Finds new and missing categories. A summary names only its common values, so a name's absence proves little."""

from collections.abc import Sequence

import numpy as np

from ....records.summary import SEVERAL, Summary
from ...stats.robust import Flags, Floats
from .references import References

REGULAR = 0.8
"""A category is regular if this share of the batches held it. With less, one that comes and goes would be missed."""
MIN_MISSED = 12
"""The rows that a lost category must have been due. With fewer, chance would leave it out too often."""


def most_unnamed(summary: Summary) -> int:
    """Estimates how often a value may occur without the summary naming it."""
    if not summary.categories:
        return summary.commonest
    rows = summary.sampled - sum(summary.categories.values())
    all_rare = rows < SEVERAL * (summary.distinct - len(summary.categories))
    return min(rows, SEVERAL - 1 if all_rare else min(summary.categories.values()))


def too_common_to_be_unnamed(counts: Floats, hidden: Floats) -> Flags:
    """Says whether a value is too common to have gone unnamed so far, when unnamed values had `hidden` rows a batch."""
    return np.asarray(counts > hidden + 4 * np.sqrt(hidden))


class Categories:
    """The categories that one column had in earlier batches, and how many rows were of new or missing ones."""

    def __init__(self, summaries: Sequence[Summary | None], references: References) -> None:
        index = {value: i for i, value in enumerate({v: 0 for s in summaries if s for v in s.categories})}
        counts = np.zeros((len(summaries), len(index)))
        cells = [(row, index[v], n) for row, s in enumerate(summaries) if s for v, n in s.categories.items()]
        rows, columns, named = np.array(cells).T
        counts[rows, columns] = named
        sampled, unnamed = np.array([(s.sampled, most_unnamed(s)) if s else (1, 0) for s in summaries], float).T

        times_named = np.cumsum(np.vstack([np.zeros(len(index)), counts[references.good] > 0]), axis=0)
        seen = times_named[references.before]
        lately = (seen - times_named[references.since]) / np.maximum(references.before - references.since, 2)[:, None]
        usual = (counts / sampled[:, None])[references.positions].mean(1) * (lately >= REGULAR)
        hidden = (unnamed / sampled)[references.positions].mean(1)

        new = (seen[:-1] == 0) & too_common_to_be_unnamed(counts, (hidden[:-1] * sampled)[:, None])
        due = usual[:-1] * sampled[:, None]
        self.new = references.known((counts * new).sum(1))
        """The rows of each earlier batch that were of a new category."""
        self.missed = references.known((due * ((counts == 0) & (due >= _fewest_missed(unnamed)[:, None]))).sum(1))
        """The rows that each earlier batch lacked, because a regular category was missing."""
        self.seen = {value: float(usual[-1, i]) for value, i in index.items() if seen[-1, i]}
        """The usual share of each category seen so far, which is zero for one that comes and goes."""
        self._hidden = hidden[-1]

    def new_in(self, summary: Summary) -> dict[str, int]:
        unseen = ((value, count) for value, count in summary.categories.items() if value not in self.seen)
        return {
            v: count for v, count in unseen if too_common_to_be_unnamed(np.array(count), self._hidden * summary.sampled)
        }

    def missing_from(self, summary: Summary) -> dict[str, float]:
        """Gives the usual share of each regular category that is unnamed now."""
        least = _fewest_missed(np.array(most_unnamed(summary))) / summary.sampled
        return {v: share for v, share in self.seen.items() if share >= least and v not in summary.categories}


def _fewest_missed(unnamed: Floats) -> Floats:
    return MIN_MISSED + 4 * unnamed
