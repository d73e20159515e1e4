"""The schema and metrics of one batch. `None` stands for "not measured" throughout."""

from collections.abc import Iterable
from typing import Literal, Self

from .columns import find_columns
from .periods import Periods
from .stored import Record, Stored
from .summary import Summary, Times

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
"""The same in every engine. "unknown" is a column with no type, because all of it is null."""

MAX_SEGMENTS = 100


class ColumnProfile(Record):
    type: LogicalType
    nulls: int | None = None
    """Exact. NaN is null."""
    infinite: int | None = None
    """Exact."""
    zeros: int | None = None
    abs_sum: float | None = None
    """Exact, of the finite numbers. The differences of two batches' tell what was appended between them."""
    mean: float | None = None
    """Of a number column's finite values, in the sample."""
    summary: Summary | None = None
    added: Summary | None = None
    """Of the rows past the profile's `watermark`."""
    times: Times | None = None
    fields: dict[str, "ColumnProfile"] = {}
    """Of a struct, by their paths within it. They are measured in the sample, so their nulls may be estimates."""
    problem: str | None = None
    """Why the column has counts but no summary."""


class Segment(Record):
    """The exact counts of the rows that share one value of the policy's `segment_by`."""

    rows: int
    nulls: dict[str, int] = {}
    """By column, where there are any."""


class Watermark(Record):
    """Where an appended table ended before its newest load."""

    rows: int
    column: str
    seconds: int
    """The newest time that the column then held, since 1970."""


class Profile(Stored):
    rows: int | None = None
    estimated_rows: int | None = None
    """A database's estimate, where `rows` wasn't measured."""
    scan: Literal["full", "counts", "schema"] = "full"
    """How much of a database's table was read: every row, its row count and schema, or its schema alone."""
    columns: dict[str, ColumnProfile] = {}
    duplicates: int | None = None
    """Rows that repeat an earlier row: in the `key` columns, or in all of them where there is no key."""
    key: tuple[str, ...] = ()
    seconds: float | None = None
    watermark: Watermark | None = None
    periods: Periods | None = None
    """The rows, nulls and sums by period, where the table has a time column and holds its own past."""
    segment_by: str | None = None
    segments: dict[str, Segment] = {}
    """The largest `MAX_SEGMENTS`."""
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

    def with_fields(self, ignore: Iterable[str] = ()) -> Self:
        """The profile with each struct's fields among its columns, under names such as "address.zip"."""
        structs = {name: column.fields for name, column in self.columns.items() if column.fields}
        if not structs:
            return self
        wanted = structs.keys() - find_columns(ignore, self.columns)
        fields = {f"{name}.{path}": f for name, each in structs.items() if name in wanted for path, f in each.items()}
        return self.model_copy(update={"columns": self.columns | fields})
