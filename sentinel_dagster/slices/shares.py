"""Finds the slice that has lost or gained rows, by comparing its share of the table with earlier batches."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from ..profiling.spelling import NULL, label
from ..records.finding import SliceValue
from ..records.profile import Profile
from .sample import Sample

MIN_BATCHES = 3
MIN_FACTOR = 1.6
"""The factor by which a slice must have shrunk or grown, beyond anything that earlier batches did."""
MAX_UNEXPLAINED = 0.25
"""The largest share of a column's change that its other values may account for."""


@dataclass(frozen=True)
class Shift:
    """A value whose share of the rows has changed."""

    column: str
    value: SliceValue
    share: float
    usual_share: float
    rows: float
    """How many sampled rows the value has gained, or lost if negative."""
    evidence: float


def shifts(sample: Sample, usual: Sequence[Profile]) -> list[Shift]:
    """Lists the values whose loss or gain alone would explain their column's new mix, the clearest first."""
    found: list[Shift] = []
    for name, values in sample.columns.items():
        earlier = [shares for profile in usual if (shares := _shares(profile, name))]
        is_category = values.dtype in (pl.String, pl.Categorical, pl.Enum, pl.Boolean)
        if is_category and name not in sample.private and len(earlier) >= MIN_BATCHES:
            found += _shifts(sample, name, earlier)
    return sorted(found, key=lambda shift: -shift.evidence)


def _shares(profile: Profile, name: str) -> dict[str, float]:
    """Gives the share of a batch's rows that each stored value, and null, had in a column."""
    column = profile.columns.get(name)
    if not (column and column.summary and column.summary.categories and profile.rows):
        return {}
    null = (column.nulls or 0) / profile.rows
    shares = {value: (1 - null) * n / column.summary.sampled for value, n in column.summary.categories.items()}
    return shares | {NULL: null}


def _shifts(sample: Sample, name: str, earlier: Sequence[dict[str, float]]) -> Iterator[Shift]:
    column, rows = sample.columns[name], sample.rows
    now = {label(value): n / rows for value, n in column.rename("value").value_counts(sort=True).head(100).iter_rows()}
    labels = list(dict.fromkeys([*(text for each in earlier for text in each), *map(label, sample.nameable(name))]))
    # A row for each earlier batch and one for this. The last column holds the values that are not listed.
    shares = np.array([[each.get(text, 0) for text in labels] for each in (*earlier, now)])
    shares = np.column_stack([shares, np.maximum(1 - shares.sum(1), 0)])
    evidence = _divergences(shares, rows)[-1]
    for position, text in enumerate(labels):
        value = text == "true" if column.dtype == pl.Boolean else text
        bounded = np.clip(shares[:, position], 0.5 / rows, 1 - 0.5 / rows)
        *past, odds = bounded / (1 - bounded)
        usual_share, share = float(np.median(shares[:-1, position])), float(shares[-1, position])
        lost = odds * MIN_FACTOR < np.quantile(past, 0.1)
        gained = odds > MIN_FACTOR * np.quantile(past, 0.9) and usual_share < 0.5 and value in sample.nameable(name)
        if text == NULL or not (lost or gained) or max(share, usual_share) > 1 - 1 / rows:
            continue
        *usually_left, left = _divergences(np.delete(shares, position, 1), rows * (1 - share))
        explained = evidence - left
        if (
            explained >= sample.min_evidence() * sample.cluster_size(name)
            and left <= max(usually_left) + MAX_UNEXPLAINED * evidence
        ):
            yield Shift(name, value, share, usual_share, rows * (share - usual_share) / (1 - usual_share), explained)


def _divergences(shares: np.ndarray, rows: float) -> np.ndarray:
    """Gives the G statistic of each batch's mix against the mean mix of all batches but the last."""
    mixes = shares / np.maximum(shares.sum(1, keepdims=True), 1e-9)
    usual = np.maximum(mixes[:-1].mean(0), 0.5 / rows)
    return np.asarray(2 * rows * (mixes * np.log(np.maximum(mixes, 1e-12) / usual)).sum(1))
