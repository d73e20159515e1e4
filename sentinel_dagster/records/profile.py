"""The schema and metrics of one batch. `None` stands for "not measured" throughout."""

import math
import re
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, Literal, Self

from pydantic import Field

from .columns import covers, find_columns
from .errors import without_values
from .old_profiles import round_column
from .periods import Periods
from .private import Private, guess_from_categories, guess_from_name
from .relations import Key, Reference, Total
from .stored import Record, Stored
from .summary import FEW_VALUES, Summary, Times

LogicalType = Literal[
    "number",
    "boolean",
    "text",
    "binary",
    "date",
    "timestamp",
    "time",
    "duration",
    "list",
    "struct",
    "other",
    "unknown",
]
"""A column's type, which is the same in every engine. A column that is all null is "unknown"."""

Notation = Literal["plain", "decimal comma", "formatted"]
"""How a CSV file writes values, from what every loader reads to what none does, such as "$1,520.50" or "31/01/24"."""

MAX_SEGMENTS = 100


class ColumnProfile(Record):
    """The measurements of one column. Counts and sums cover every row, and the rest comes from the sample."""

    type: LogicalType
    nulls: int | None = None
    """The count of nulls and NaNs."""
    infinite: int | None = None
    zeros: int | None = None
    abs_sum: float | None = None
    """The sum of the finite numbers' absolute values. Its growth between two batches describes the appended rows."""
    mean: float | None = None
    summary: Summary | None = None
    added: Summary | None = None
    """The summary of the rows that are later than the profile's `watermark`."""
    times: Times | None = None
    fields: dict[str, "ColumnProfile"] = Field(default_factory=dict)
    """A struct's fields, by their paths. They are measured in the sample, so their nulls may be estimates."""
    is_nested: bool = False
    """Whether it stands for one of dlt's nested tables, or a column of one. Only its share of nulls is known."""
    notation: Notation | None = None
    """How a CSV file wrote the column's numbers or times."""
    problem: str | None = None
    """Why the column has counts but no summary."""
    private: Private | None = None
    """Why none of the column's values is stored. It is None for a public column."""

    def guess_from_values(self, name: str) -> Private | None:
        """Takes the column as private if it already is, or if any text that it would store looks personal."""
        stored = (each for each in (self.summary, self.added) if each and each.categories)
        guesses = (guess_from_categories(name, each.categories, each.sampled) for each in stored)
        return self.private or next(filter(None, guesses), None)

    def without_values(self, private: Private) -> Self:
        """Keeps only what a private column may store, and records why it is private."""
        total = self.abs_sum if private.by == "name" and self.summary and self.summary.distinct > FEW_VALUES else None
        return self.model_copy(
            update={
                "private": private,
                "mean": None,
                "abs_sum": total,
                "zeros": None if total is None else self.zeros,
                "summary": self.summary and self.summary.without_values(private),
                "added": self.added and self.added.without_values(private),
                "times": self.times and self.times.model_copy(update={"seconds": (), "distinct": 1}),
            }
        )

    def sum_unit(self, rows: int) -> float:
        """Gives the power of two above a usual value, to which the sum of a table of so many rows is rounded."""
        size = self.summary.magnitude if self.summary else None
        if size is None:
            size = math.log10((self.abs_sum or 1) / max(rows - (self.nulls or 0) - (self.zeros or 0), 1))
        return 2.0 ** min(max(math.floor(round(size, 1) * math.log2(10)) + 1, -1000), 1000)

    def with_rounded_sum(self, rows: int) -> Self:
        """Rounds the sum, so that its growth still shows a load in another unit, but not the value of an added row."""
        if not self.abs_sum:
            return self
        rounded = self.abs_sum - math.remainder(self.abs_sum, self.sum_unit(rows))
        return self.model_copy(update={"abs_sum": float(f"{rounded:.7g}")})


class Segment(Record):
    """The exact counts of the rows that share one value of the policy's `segment_by`."""

    rows: int
    nulls: dict[str, int] = {}
    """The count of nulls in each column that has any."""


class Watermark(Record):
    """Where an appended table ended before its newest load."""

    rows: int
    column: str
    seconds: int
    """The newest time that the column then held, since 1970."""


class NotScanned(Record):
    """Why a stored table's rows were not read."""

    reason: str
    remedy: Literal["scan", "partition_column"] | None = None
    """The field of the policy that would have them read."""


class Profile(Stored):
    """The schema and metrics of one batch."""

    FORMAT: ClassVar[int] = 2

    rows: int | None = None
    estimated_rows: int | None = None
    """A database's estimate, where `rows` wasn't measured."""
    scan: Literal["full", "counts", "schema"] = "full"
    """How much of a database's table was read: every row, its row count and schema, or its schema alone."""
    scanned_today: bool = False
    """Whether the rows weren't read only because the table is large, and has had its scan of the day."""
    not_scanned: NotScanned | None = None
    columns: dict[str, ColumnProfile] = {}
    duplicates: int | None = None
    """Rows that repeat an earlier row: in the `key` columns, or in all of them where there is no key."""
    key: tuple[str, ...] = ()
    keys: tuple[Key, ...] | None = None
    """The undeclared keys that hold or nearly hold, or None if none was looked for."""
    references: tuple[Reference, ...] | None = None
    """The references to other tables and the refuted candidates, or None if none was looked for."""
    totals: tuple[Total, ...] = ()
    exact_sums: dict[str, float] = Field(default={}, exclude=True)
    """The unrounded sum of each public number column, where the hints ask for it. It is never stored."""
    seconds: float | None = None
    watermark: Watermark | None = None
    periods: Periods | None = None
    """The rows, nulls and sums by period, where the table has a time column and holds its own past."""
    partitioned_by: str | None = None
    """The time column that was found to tell the asset's partitions apart, where no setting names one."""
    segment_by: str | None = None
    segments: dict[str, Segment] = {}
    """The `MAX_SEGMENTS` largest segments, by their values."""
    segments_left_out: int = 0
    metrics: dict[str, float | None] = {}
    """The policy's metrics, exact over all rows. None where the SQL gives null, as a sum of no rows does."""
    metric_sql: dict[str, str] = {}
    """The SQL of each metric, since values of another definition are no history for it."""
    metric_problems: dict[str, str] = {}
    """Why a metric is missing from `metrics`, by its name."""
    problems: dict[str, str] = {}
    """Why a check has nothing to judge, by its name: for example "duplicates", where a key column is missing."""
    notes: tuple[str, ...] = ()
    """Sentences about how the table was measured, which the results repeat."""

    @classmethod
    def migrate(cls, fields: dict[str, Any], version: int) -> dict[str, Any]:
        """Format 1 kept the values of columns that only look personal, and finer numbers. Both are removed."""
        segment_by = fields.get("segment_by")

        def scrubbed(name: str, stored: dict[str, Any], inherited: Private | None) -> ColumnProfile:
            round_column(stored, fields.get("rows") or 0)
            column = ColumnProfile.model_validate(stored).with_rounded_sum(fields.get("rows") or 0)
            private = inherited or guess_from_name(name, column.type) or column.guess_from_values(name)
            inner = {path: scrubbed(f"{name}.{path}", each, private) for path, each in stored.get("fields", {}).items()}
            if inner or column.problem:
                problem = column.problem and without_values(column.problem)
                column = column.model_copy(update={"fields": inner, "problem": problem})
            return column.without_values(private) if private and not covers(segment_by or "", name) else column

        columns = {name: scrubbed(name, stored, None) for name, stored in fields.get("columns", {}).items()}
        if (timed := columns.get(fields.get("watermark", {}).get("column"))) and timed.private:
            del fields["watermark"]
        if fields.get("scan", "full") != "full" and (note := " ".join(fields.get("notes", ()))):
            remedy = "partition_column" if "partition_column" in note else "scan"
            fields["not_scanned"] = {"reason": re.split(r" Policy\(scan|: name the", note)[0], "remedy": remedy}
        for problems in ("problems", "metric_problems"):
            fields[problems] = {name: without_values(text) for name, text in fields.get(problems, {}).items()}
        return fields | {"columns": {name: each.model_dump(exclude_defaults=True) for name, each in columns.items()}}

    @property
    def private(self) -> dict[str, Private]:
        """The private columns and fields of structs, each with the reason."""
        return {name: column.private for name, column in self.with_fields().columns.items() if column.private}

    def hiding(self, named: Mapping[str, Private]) -> Self:
        """Removes the values of columns that were still public when this profile was measured."""
        hidden = {
            name: column.without_values(private)
            for each, private in named.items()
            for name, column in self.columns.items()
            if not column.private and covers(each, name)
        }
        return self.model_copy(update={"columns": self.columns | hidden}) if hidden else self

    def with_fields(self, ignore: Iterable[str] = ()) -> Self:
        """The profile with each struct's fields among its columns, under names such as "address.zip"."""
        structs = {name: column.fields for name, column in self.columns.items() if column.fields}
        if not structs:
            return self
        wanted = structs.keys() - find_columns(ignore, self.columns)
        fields = {f"{name}.{path}": f for name, each in structs.items() if name in wanted for path, f in each.items()}
        return self.model_copy(update={"columns": self.columns | fields})
