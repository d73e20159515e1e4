"""Finds, in the sample of an appended table, the rows that were added since its last profile."""

import json
import math
from collections.abc import Collection, Iterator, Mapping

import polars as pl

from ..records.profile import Profile, Watermark
from ..records.summary import Summary
from .scope import Scope
from .summaries import summarise
from .times import seconds_of

MIN_ADDED_ROWS = 10
"""The fewest sampled rows that the new load must have. A summary of fewer would say little."""
MAX_ADDED_SHARE = 0.5
MAX_COLUMN_BYTES = 1000
"""The most stored bytes for each column. A larger profile leaves out the new rows' categories."""
MAX_MISMATCH = 2
"""The largest factor between the rows that are past a watermark and the rows that the table gained."""


def with_added(whole: Profile, sample: Mapping[str, pl.Series], scope: Scope) -> Profile:
    """Gives the profile with a summary of each column's new rows, where the sample shows which those are."""
    previous = None if scope.split else scope.policy.previous
    if not (found := previous and _added_rows(sample, whole.rows or 0, previous, scope.private)):
        return whole
    watermark, rows = found
    added = {
        name: summarise(sample[name].filter(rows).drop_nulls(), column.type)
        for name, column in whole.columns.items()
        if column.summary
    }
    profile = _with_summaries(whole, added, watermark)
    if len(json.dumps(profile.pack())) > MAX_COLUMN_BYTES * max(20, len(whole.columns)):
        brief = {
            name: each and each.model_copy(update={"categories": {}, "buckets": ()}) for name, each in added.items()
        }
        return _with_summaries(whole, brief, watermark)
    return profile


def rows_past(watermark: Watermark, sample: Mapping[str, pl.Series]) -> pl.Series:
    """Says of each row whether it is later than the watermark."""
    return (seconds_of(sample[watermark.column]) > watermark.seconds).fill_null(False)


def _with_summaries(whole: Profile, added: Mapping[str, Summary | None], watermark: Watermark) -> Profile:
    columns = {name: column.model_copy(update={"added": added.get(name)}) for name, column in whole.columns.items()}
    return whole.model_copy(update={"columns": columns, "watermark": watermark})


def _added_rows(
    sample: Mapping[str, pl.Series], rows: int, previous: Profile, private: Collection[str]
) -> tuple[Watermark, pl.Series] | None:
    """Gives the watermark that about as many rows are past as the table has gained, and which rows those are."""
    fitting = []
    for watermark in _watermarks(previous):
        gained = 1 - watermark.rows / max(rows, 1)
        if 0 < gained <= MAX_ADDED_SHARE and watermark.column in sample and watermark.column not in private:
            past = rows_past(watermark, sample)
            count = int(past.sum())
            if count >= MIN_ADDED_ROWS and 1 / MAX_MISMATCH <= (ratio := count / len(past) / gained) <= MAX_MISMATCH:
                fitting.append((-watermark.rows, abs(math.log(ratio)), watermark, past))
    return min(fitting, key=lambda each: each[:2])[2:] if fitting else None


def _watermarks(previous: Profile) -> Iterator[Watermark]:
    for name, column in previous.columns.items():
        if previous.rows and column.times and column.times.seconds:
            yield Watermark(rows=previous.rows, column=name, seconds=column.times.seconds[-1])
    if previous.watermark:  # A rerun adds nothing, and its newest load is still the same one.
        yield previous.watermark
