"""Finds the slice of each kind of anomaly, in one sample of the table."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
from sqlglot import exp

from ..detection.clusters import clusters_of
from ..profiling.spelling import NULL, label
from ..profiling.sql.syntax import Sql
from ..records.batch import Batch
from ..records.columns import find_column
from ..records.finding import Finding, SliceValue
from ..records.wording import percent
from . import suspects
from .concentration import concentration
from .rescaled import with_own_factor
from .shares import Shift, shifts
from .source import Source
from .suspects import Suspects

USUAL_BATCHES = 28
MIN_CHANGED = 0.3
"""The share of a slice's values that must be unusual before the slice is blamed for a change of values."""
MIN_EXPLAINED = 0.5
"""The share of the lost, added or changed rows that a slice must account for. Their count is itself unsure."""
_WITHOUT_SLICE = ("respelt", "swapped")
"""The sentences of these rules already give the cause."""


class Slice(NamedTuple):
    """The rows that explain an anomaly, and the clause that describes them."""

    where: Mapping[str, SliceValue | None]
    clause: str
    rows: np.ndarray | None = None
    """Its rows in the sample, where their values have changed."""


class Locator:
    """Explains a batch's anomalies by comparing one sample of its rows with its earlier sound batches."""

    def __init__(self, batch: Batch, source: Source, history: Sequence[Batch]) -> None:
        self._source, self._profile = source, batch.profile
        self._usual = [each.profile for each in history if each.profile.rows and not each.anomalies][-USUAL_BATCHES:]
        self._sample = replace(source.sample, clusters=clusters_of(self._usual))
        # A number whose values have changed marks the spoiled rows, but says nothing of where they come from.
        changed = {finding.column for finding in batch.anomalies if finding.check == "distribution"}
        self._changed = {n for n, values in self._sample.columns.items() if n in changed and values.dtype.is_numeric()}

    def locate(self, finding: Finding) -> Finding:
        """Adds to a finding the slice that explains it, if there is one, and the SQL that selects its rows."""
        found, clause, rows = (self._slice(finding) if self._sample.rows else None) or Slice({}, "")
        if rows is not None:
            finding = with_own_factor(finding, self._sample.columns[finding.column or ""], rows, self._usual)
        where = {name: value for name, value in found.items() if value is not None}
        tests = [*self._source.bounds, *(self._sample.condition(name, value) for name, value in where.items())]
        if finding.check == "nulls" and _is_excess(finding) and (name := finding.column or "") in self._source.measured:
            tests.append(self._source.is_null(name))
        elif finding.check == "distribution" and not where:
            tests += self._unusual_condition(finding.column)
        condition = exp.and_(*tests) if tests else None
        return finding.model_copy(
            update={
                "slice": clause,
                "where": dict(where),
                "predicate": condition and self._source.predicate(condition),
                "query": self._source.query(condition, repeats=finding.check == "duplicates"),
            }
        )

    def _slice(self, finding: Finding) -> Slice | None:
        name = finding.column
        if finding.segment is not None:
            return self._segment(finding.segment)
        if finding.check == "duplicates":
            return self._duplicates
        if finding.check == "volume":
            return self._volume(finding)
        if name is None or name not in self._sample.columns or finding.rule in _WITHOUT_SLICE:
            return None
        if finding.check == "nulls":
            return (
                self._concentrated(suspects.nulls(self._sample, name, self._usual), name)
                if _is_excess(finding)
                else None
            )
        return self._changed_values(name) or self._vanished(finding)

    def _segment(self, segment: str) -> Slice | None:
        """Finds a segment's value in the sample. It adds no clause, since the finding names the segment."""
        name = find_column(self._profile.segment_by or "", self._sample.columns)
        if name is None or segment == NULL:
            return None
        values = (value for value in self._sample.nameable(name) if label(value) == segment)
        vanished = segment not in self._profile.segments and self._sample.columns[name].dtype == pl.String
        value = next(values, segment if vanished else None)
        return None if value is None else Slice({name: value}, "")

    @cached_property
    def _duplicates(self) -> Slice | None:
        names = self._source.key or self._source.measured
        twins = suspects.duplicates(self._sample, names, self._profile, self._usual)
        return self._concentrated(twins, None) if twins else None

    def _concentrated(self, rows: Suspects, null: str | None) -> Slice | None:
        """Finds the slice that holds the nulls of the column `null`, or the duplicates if that is None."""
        if (found := concentration(self._sample, rows, {null, *self._changed}, depth=2)) is None:
            return None
        share = found.suspect_rows / rows.rows.sum()
        amount = f"{'all' if share == 1 else percent(share)} of {'them' if null is None else 'it'}"
        size = self._sample.in_table(found.rows.sum() if null is None else found.suspect_rows)
        return Slice(found.where, f"{amount} where {_in_words(found.where)} ({size})")

    def _changed_values(self, name: str) -> Slice | None:
        ways = list(suspects.changed_values(self._sample, name, self._usual))
        # A slice that holds only a small part of what is unusual, such as the negative numbers, explains nothing.
        fewest = MIN_EXPLAINED * max((each.excess for each in ways), default=0)
        found = (
            concentration(self._sample, each, {name, *self._changed}, depth=1, searches=len(ways)) for each in ways
        )
        candidates = (
            each for each in found if each and each.suspect_rows >= max(fewest, MIN_CHANGED * each.rows.sum())
        )
        if (best := max(candidates, key=lambda each: each.evidence, default=None)) is None:
            return None
        size = self._sample.in_table(best.rows.sum())
        return Slice(best.where, f"the change is where {_in_words(best.where)} ({size})", best.rows)

    def _unusual_condition(self, name: str | None) -> list[Sql]:
        """Gives the SQL condition that a column's changed values meet, for when no slice holds them."""
        if name is None or name not in self._sample.columns:
            return []
        ways = suspects.changed_values(self._sample, name, self._usual)
        best = max(ways, key=lambda each: each.excess, default=None)
        return [best.condition] if best and best.condition and best.excess > 0 else []

    def _volume(self, finding: Finding) -> Slice | None:
        if finding.value is None or finding.expected is None:
            return None
        change = finding.value - finding.expected
        # An appended table keeps the duplicates of all its earlier loads.
        before = self._usual[-1].duplicates if self._usual else 0
        if change > 0 and (self._profile.duplicates or 0) - (before or 0) >= MIN_EXPLAINED * change:
            repeated = self._duplicates
            return repeated and Slice(repeated.where, f"rows are repeated where {_in_words(repeated.where)}")
        change *= self._sample.rows / self._sample.table_rows
        return next((_shifted(each) for each in self._shifts if each.rows * change >= MIN_EXPLAINED * change**2), None)

    def _vanished(self, finding: Finding) -> Slice | None:
        """Finds a slice that has disappeared, which changes the mix of its own column and of others."""
        gone = next((shift for shift in self._shifts if not shift.share), None)
        if gone and gone.column == finding.column and label(gone.value) in finding.evidence.get("named", ()):
            return Slice({gone.column: gone.value}, "")
        if gone and (gone.column == finding.column or finding.rule in ("drift", "vanished_category")):
            return _shifted(gone)
        return None

    @cached_property
    def _shifts(self) -> list[Shift]:
        return shifts(self._sample, self._usual)


def _in_words(where: Mapping[str, SliceValue | None]) -> str:
    """Describes a slice, as in "shop = 'north' and year = 2024"."""
    return " and ".join(
        f"{name} has one particular value" if value is None else f"{name} = {exp.convert(value).sql()}"
        for name, value in where.items()
    )


def _is_excess(finding: Finding) -> bool:
    return (finding.value or 0) > (finding.high or 0)


def _shifted(shift: Shift) -> Slice:
    where = {shift.column: shift.value}
    now = f"are {percent(shift.share)} of the table" if shift.share else "are missing"
    return Slice(where, f"the rows where {_in_words(where)} {now} (usually {percent(shift.usual_share)})")
