"""Reduces a column's sample to a summary."""

import json
import math
import zlib
from collections import Counter
from collections.abc import Collection
from typing import TYPE_CHECKING

import numpy as np

from ..records.profile import LogicalType
from ..records.rounding import safe_mode, safe_quantiles, spread_of
from ..records.summary import BUCKETS, DECIMALS, FEW_VALUES, PLACEHOLDERS, SEVERAL, Summary

if TYPE_CHECKING:
    import polars as pl

MAX_BUCKETED = 300
CATEGORY_BYTES = 380
LONGEST_CATEGORY = 80
MAX_INSPECTED_VALUES = 300
MANY_VALUES = 5_000
"""The size of a sample from which Polars counts values faster than Python."""

_SCALES = 10.0 ** np.array(DECIMALS[1:])


def summarise(values: "pl.Series", type: LogicalType) -> Summary | None:
    """Summarises a column's numbers, text or booleans, which hold no null. Gives None for anything else."""
    if values.is_empty():
        return None
    if type == "number":
        return _of_numbers(values.to_numpy())
    if type in ("text", "boolean"):
        return _of_text(values.cast(str) if type == "boolean" else values, type == "boolean")
    return None


def _of_numbers(numbers: np.ndarray) -> Summary | None:
    ordered = np.sort(numbers)
    ordered = ordered[ordered.searchsorted(-np.inf, "right") : ordered.searchsorted(np.inf)]
    if not (sampled := len(ordered)):
        return None
    edges = np.flatnonzero(np.concatenate(([True], ordered[1:] != ordered[:-1], [True])))
    repeats = edges[1:] - edges[:-1]
    top = repeats.argmax()
    # Evenly spaced order statistics give the mean as well as all of them do.
    negatives, positives_from = int(ordered.searchsorted(0)), int(ordered.searchsorted(0, "right"))
    filled = ordered if negatives == positives_from else ordered[ordered != 0]
    sizes = np.log10(np.abs(filled[:: 1 + sampled // 2500]))
    magnitude = float(sizes.sum()) / max(len(sizes), 1)
    spread = math.sqrt(float(np.square(sizes - magnitude).sum()) / max(len(sizes), 1))
    quantiles, few = safe_quantiles(ordered), len(filled) < SEVERAL
    return Summary(
        sampled=sampled,
        distinct=len(repeats),
        blanks=positives_from - negatives,
        commonest=int(repeats[top]),
        mode=safe_mode(float(ordered[edges[top]]), int(repeats[top]), spread_of(quantiles)),
        magnitude=round(magnitude, 1 if few else 3) if len(sizes) else None,
        magnitude_spread=round(spread, 1 if few else 2),
        negatives=negatives,
        decimals=_decimals(ordered[edges[: -1 : 1 + len(repeats) // 100]]),
        quantiles=quantiles,
    )


def _decimals(numbers: np.ndarray) -> tuple[int, ...]:
    """Gives the percentages of the numbers that have more decimal places than each of `DECIMALS`."""
    if not len(fractions := numbers[numbers != np.rint(numbers)]):
        return ()
    scaled = fractions[:, None] * _SCALES
    # The tolerance is the error of a 32-bit float, which can't hold 0.1.
    longer = (abs(scaled - np.rint(scaled)) > 2e-7 * abs(scaled)).sum(0).tolist()
    return tuple(math.ceil(100 * count / len(numbers)) for count in (len(fractions), *longer) if count)


def _of_text(text: "pl.Series", boolean: bool) -> Summary:
    lengths = text.str.len_bytes().to_numpy()
    uncut = None
    if lengths.max() > 4 * LONGEST_CATEGORY:
        uncut, text = text.unique().to_list(), text.str.slice(0, 4 * LONGEST_CATEGORY)
    if len(text) < MANY_VALUES:
        counts = Counter(text.to_list())
    else:
        counts = Counter(
            dict(zip(text.unique(maintain_order=True).to_list(), text.unique_counts().to_list(), strict=True))
        )
    mode, commonest = counts.most_common(1)[0]
    categories = {} if len(counts) > FEW_VALUES else _categories(counts)
    nameable = mode in categories or (mode.strip().lower() in PLACEHOLDERS and len(mode) < 12)
    upper, lower, digits = _character_shares(counts)
    longest, piled = (None, False) if boolean else _longest(uncut or counts)
    return Summary(
        sampled=len(text),
        distinct=len(counts),
        blanks=counts[""] + sum(counts[value] for value in filter(str.isspace, counts)),
        commonest=commonest,
        mode=mode if nameable and len(mode) < 12 else None,
        length=round(float(lengths.mean()), 3),
        longest=longest,
        piled=piled,
        upper=upper,
        lower=lower,
        digits=digits,
        categories=categories,
        buckets=() if len(counts) > MAX_BUCKETED else _buckets(counts),
    )


def _longest(different: Collection[str]) -> tuple[int, bool]:
    """Gives the greatest length, and whether many values have exactly that length."""
    by_length = np.bincount(np.fromiter(map(len, different), int, len(different)))
    return len(by_length) - 1, bool(by_length[-1] >= SEVERAL and by_length[-1] >= 2 * by_length[-2])


def _categories(counts: Counter[str]) -> dict[str, int]:
    kept, room = {}, CATEGORY_BYTES
    for value, count in sorted(counts.items(), key=lambda item: (-item[1], item[0])):
        if len(value) > LONGEST_CATEGORY:
            continue
        # A stored profile is JSON within JSON, so its text is escaped twice.
        room -= len(json.dumps(json.dumps(value))) + len(str(count))
        if count < SEVERAL or room < 0:
            break
        kept[value] = count
    return kept


def _buckets(counts: Counter[str]) -> tuple[int, ...]:
    buckets = [0] * BUCKETS
    for value, count in counts.items():
        buckets[zlib.crc32(value.encode()) % BUCKETS] += count
    return tuple(buckets)


def _character_shares(counts: Counter[str]) -> tuple[float, float, float]:
    """Gives the mean shares of ASCII capitals, small letters and digits in the values that are not empty."""
    values = list(filter(None, counts))
    values = values[:: 1 + len(values) // MAX_INSPECTED_VALUES]
    if not values:
        return 0, 0, 0
    lengths = np.fromiter(map(len, values), int)
    weights = np.array([counts[value] for value in values])
    codes = np.frombuffer("".join(values).encode("ascii", "replace"), np.uint8)
    shares = np.bincount(codes, np.repeat(weights / lengths, lengths), 128) / weights.sum()
    upper, lower, digits = (round(float(shares[ord(a) : ord(z) + 1].sum()), 3) for a, z in ("AZ", "az", "09"))
    return upper, lower, digits
