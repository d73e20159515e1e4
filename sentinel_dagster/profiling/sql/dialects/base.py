"""Queries one table in standard SQL. Each dialect overrides what its database does differently."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import date, datetime, timedelta
from datetime import time as time_of_day
from decimal import Decimal
from functools import cached_property, lru_cache, partial
from typing import Any, NamedTuple
from uuid import UUID

from sqlglot import Dialect, exp, parse_one

from ....records.errors import TryLater, Unmeasurable
from ....records.profile import LogicalType
from ....records.wording import lasting
from ...scope import LONGEST_SAMPLED_TEXT
from ..columns import Column
from ..connections import Result, Row, abort, cancelled_after, driver_connection, fetch, is_function, result_of
from ..deadlines import WATCHDOG, NoAnswer, Watchdog, shortly_after
from ..failures import ConnectionLost, is_lock, is_network_failure
from ..metering import METER, OverLimit
from ..names import relation_of
from ..syntax import Sql, Type
from ..table import SqlTable

TAG = "sentinel_dagster"
MAX_SCANNED_ROWS = 50_000_000
"""The most rows that `scan="auto"` reads."""

SMALL_BYTES = 64 << 20
"""The size up to which we don't ask how much of a table a condition selects."""
_BYTES_OF_TEXT, _BYTES_OF_OTHER_VALUES = 24, 8
"""The sizes that we assume where the catalog has none."""

_KIND = """
SELECT TABLE_TYPE FROM INFORMATION_SCHEMA.TABLES
WHERE LOWER(TABLE_NAME) = LOWER(the_table) AND (the_schema = '' OR LOWER(TABLE_SCHEMA) = LOWER(the_schema))
"""
_ROWS_FOR_TYPES = 100
_PYTHON_TYPES: tuple[tuple[Any, LogicalType], ...] = (
    (str | UUID, "text"),
    (bool, "boolean"),
    (int | float | Decimal, "number"),
    (datetime, "timestamp"),
    (date, "date"),
    (time_of_day, "time"),
    (timedelta, "duration"),
    (bytes | memoryview, "binary"),
    (type(None), "unknown"),
)


class CatalogEntry(NamedTuple):
    """What is known of a table without reading it."""

    is_view: bool = False
    """Whether it is a view or an external table, either of which has an unknown cost."""
    rows: int | None = None
    exact: bool = False
    bytes: int | None = None


class Size(NamedTuple):
    """The estimated rows and bytes that a scan reads."""

    rows: int
    bytes: int


class Partition(NamedTuple):
    """A stretch of a table from one day up to another, counted from 1970."""

    first_day: int
    end_day: int
    size: Size


class Database:
    """Runs the queries about one table, and writes the expressions that differ between dialects.

    The templates are in the database's own dialect, with `x` for the column.
    """

    without_nan = "x"
    as_text = "x"
    """The template that turns a nested or unusual value into text, so that it can be compared."""
    instant_type: str | None = None
    wall_clock_type: str | None = None
    """The timestamp types with and without a zone. Without them, times are matched to partitions by value."""
    epoch_seconds: Mapping[str, str] | None = None
    """The seconds since 1970 of `{0}` as a "zoned" timestamp, a "plain" one or a "date". Without it, text is used."""
    random: str | None = None
    """The SQL for a random number from 0 to 1. Without it, only a table that fits into the sample has summaries."""
    columnar = False
    """Whether counting rows costs next to nothing."""
    limit_stops_scan = True
    """Whether a LIMIT saves work. Some databases apply it to each worker, and then send all those rows to one."""
    gives_dicts = False
    """Whether its drivers return a struct as a dict, so that its fields can be measured in the sample."""
    plans_pruning = False
    """Whether `pruned_size` counts the rows that can't be skipped, and not only those that meet the condition."""
    sizes_views = False
    """Whether it can tell what a view would read without running it."""
    required_filter: Column | None = None
    """The partition column of a table whose owner forbids queries that don't filter by it."""
    transaction_id: str | None = None
    """A query whose result repeats only inside a transaction, for a database where a failure would abort one."""

    def __init__(self, table: SqlTable, dialect: str, timeout: float) -> None:
        self.table = table
        self.dialect = dialect if Dialect.get(dialect) else ""
        self.relation = relation_of(table.name, self.dialect)
        self.timeout = timeout
        self.failure: BaseException | None = None
        """The timeout, lock or lost connection after which no statement is started."""
        self.scan_bytes = 0
        """The bytes that each further statement is charged for, unless the database reports them."""
        self._watchdog = WATCHDOG.get() or Watchdog()

    @property
    def name(self) -> str:
        return self.relation.sql(self.dialect)

    def select(self, *values: Sql | str, where: Sql | None = None) -> exp.Select:
        """Builds a query of the table."""
        return exp.select(*values).from_(self.relation.copy()).where(where and where.copy())

    # The catalog

    def columns(self) -> list[Column]:
        """Gives the table's columns. With no catalog to ask, their types are taken from the first rows."""
        first = self.result(
            self.select("*").limit(0 if self.table.is_view or self._is_listed_as_view else _ROWS_FOR_TYPES)
        )
        if not first.names:
            raise Unmeasurable(
                f"The columns of {self.name} are unknown: give SqlTable a dialect, or a connection in place of "
                "a function."
            )
        values = (next((row[n] for row in first.rows if row[n] is not None), None) for n in range(len(first.names)))
        types = (next((type for cls, type in _PYTHON_TYPES if isinstance(value, cls)), "other") for value in values)
        return [Column(name, type) for name, type in zip(first.names, types, strict=True)]  # type: ignore[arg-type]

    def described(self, rows: Sequence[Row]) -> list[Column]:
        """Makes the columns from catalog rows that begin with a name and a type."""
        if not rows:
            raise Unmeasurable(f"There is no table {self.name}, or this connection may not read it.")
        return [Column.of(name, declared, self.dialect) for name, declared, *_ in rows]

    def catalog_entry(self) -> CatalogEntry:
        return CatalogEntry(is_view=self._is_listed_as_view)

    @cached_property
    def _is_listed_as_view(self) -> bool:
        with suppress(Exception):  # Not every database has the standard's catalog.
            kinds = self.run(self.sql(_KIND, the_table=self.relation.name, the_schema=self.relation.db))
            return any(word in str(kind).upper() for (kind,) in kinds for word in ("VIEW", "EXTERNAL", "FOREIGN"))
        return False

    def scan_size(self, entry: CatalogEntry, condition: Sql | None, columns: Iterable[Column]) -> Size:
        """Estimates the size of the rows that meet the condition."""
        guess = sum(_BYTES_OF_TEXT if c.type == "text" or not c.is_plain else _BYTES_OF_OTHER_VALUES for c in columns)
        width, rows = entry.bytes / entry.rows if entry.bytes and entry.rows else guess, entry.rows
        rows = rows if entry.exact else rows or None  # An estimate of no rows may date from before the first load.
        if rows is None or (condition is not None and (rows > MAX_SCANNED_ROWS or rows * width > SMALL_BYTES)):
            count = self.select("COUNT(*) AS n", where=condition)  # It reads no column but those of the condition.
            if self.limit_stops_scan:
                first = self.select("1 AS one", where=condition).limit(MAX_SCANNED_ROWS + 1)
                count = exp.select("COUNT(*) AS n").from_(first.subquery("t"))
            rows = int(self.run(count)[0][0])
        return Size(rows, int(rows * width))

    def is_empty(self) -> bool:
        """Confirms an estimate of no rows, which may lag behind a load, by looking for one row."""
        return not self.run(self.select("1 AS one").limit(1))

    def partitions(self, column: Column) -> Sequence[Partition] | None:
        """Lists the table's partitions that have rows, if this column makes them and the catalog has their sizes."""
        return None

    def is_too_large(self, size: Size) -> bool:
        """Says whether `scan="auto"` never reads this much."""
        return size.rows > MAX_SCANNED_ROWS

    def may_skip_by(self, column: Column) -> bool:
        """Says whether a condition on this column may spare the other rows, so that `pruned_size` is worth asking."""
        return self.plans_pruning

    def pruned_size(self, entry: CatalogEntry, condition: Sql, columns: Iterable[Column]) -> Size:
        """Estimates how much is read for the rows that meet a condition on a time column."""
        return self.scan_size(entry, condition, columns)

    def counts_cheaply(self, query: exp.Select) -> bool:
        return self.columnar

    # Expressions

    def sql(self, template: str, **values: Sql | str) -> Sql:
        """Parses a template, and replaces each given name with its expression or string literal."""

        def filled(node: Sql) -> Sql:
            named = isinstance(node, exp.Column) and node.name in values
            return exp.convert(values[node.name], copy=True) if named else node

        return _parsed(template, self.dialect).transform(filled)

    def may_be_nan(self, column: Column) -> bool:
        return column.is_float

    def has_fields(self, column: Column) -> bool:
        return self.gives_dicts and column.sql_type == Type.STRUCT

    def value(self, column: Column) -> Sql:
        """Gives the expression for a column, with NaN as null."""
        return self.sql(self.without_nan if self.may_be_nan(column) else "x", x=column.reference)

    def comparable(self, column: Column, value: Sql) -> Sql:
        """Gives a form of the value that can be grouped by. Adding zero makes -0.0 equal 0.0."""
        return self.sql("x + 0" if column.is_float else "x" if column.is_plain else self.as_text, x=value)

    def row_hash(self, values: Sequence[tuple[Column, Sql]]) -> Sql | None:
        """Gives a hash of a row's comparable values, or None where it is no cheaper than comparing whole rows."""
        return None

    def text(self, value: Sql) -> Sql:
        return exp.cast(value, Type.TEXT)

    def sampled(self, column: Column, value: Sql) -> Sql:
        if column.type == "text":
            return exp.func("SUBSTRING", self.text(value), "1", str(LONGEST_SAMPLED_TEXT))
        return exp.cast(value, Type.DOUBLE) if column.type == "number" else value

    # Running

    def reserve(self, size: int) -> None:
        """Sets aside the cost of one more statement, of so many bytes. Raises if that would pass a daily limit."""
        if refusal := METER.get().reserve(size, passes=1):
            raise OverLimit(refusal.reason)
        self.scan_bytes = size

    def run(self, query: Sql | str) -> list[Row]:
        return self.result(query).rows

    def run_by_column(self, query: exp.Select) -> Sequence[Any]:
        """Runs a query, and gives each of its columns as a list or an Arrow array."""
        rows = self.run(query)
        # Not zip(*rows), whose iterator for each row keeps the garbage collector busy.
        return [[row[n] for row in rows] for n in range(len(query.selects))]

    def result(self, query: Sql | str) -> Result:
        """Runs one statement with our tag and time limit. None starts after a timeout or a lost connection."""
        if self.failure:
            raise self.failure
        # The tag comes last, since Snowflake drops a leading comment.
        sql = f"{query if isinstance(query, str) else query.sql(self.dialect, copy=False)} /* {TAG} */"
        started, result = time.monotonic(), Result([], [])
        try:
            with self.watched() as connection:
                result = self.execute_safely(connection, sql)
                return result
        finally:
            # The time that we waited for a silent server or a lock is on no bill.
            seconds = 0 if isinstance(self.failure, TryLater) else time.monotonic() - started
            METER.get().charge(self.scan_bytes if result.billed is None else result.billed, seconds)

    @contextmanager
    def watched(self) -> Iterator[Any]:
        """Lends the driver's connection for one statement, under our own deadline, and names what stopped it."""
        started, watchdog = time.monotonic(), self._watchdog
        try:
            with (
                watchdog.deadline(shortly_after(self.timeout), NoAnswer()),
                driver_connection(self.table.connection) as connection,
                watchdog.aborting_with(partial(abort, connection)),
            ):
                yield connection
        except Exception as error:
            self.failure = self._failure_of(error, time.monotonic() - started)
            if self.failure is None:
                raise
            raise self.failure from None

    def _failure_of(self, error: Exception, seconds: float) -> BaseException | None:
        """Gives our own error for a failure that the table's other statements would share."""
        if self._watchdog.given_up.done():
            return self._watchdog.given_up.exception()
        if is_lock(error):
            return TryLater("Another session holds a lock on the table", was_tried=True)
        if seconds >= self.timeout:
            METER.get().note_timeout()
            advice = 'Raise Policy(query_timeout=…), or set scan="metadata".'
            return Unmeasurable(f"A query was stopped after {lasting(self.timeout)}. {advice}")
        return ConnectionLost() if is_network_failure(error) else None

    def execute(self, connection: Any, sql: str) -> Result:
        if is_function(connection):
            return result_of(connection(sql))
        with closing(connection.cursor()) as cursor, cancelled_after(self.timeout, cursor, connection):
            return fetch(cursor, sql)

    def execute_safely(self, connection: Any, sql: str) -> Result:
        """Runs a statement so that its failure can't harm the user's transaction."""
        self.refuse_open_transaction(connection)
        return self.execute(connection, sql)

    def refuse_open_transaction(self, connection: Any) -> None:
        if self.in_transaction(connection):
            raise Unmeasurable(
                f"The connection to {self.name} has an open transaction, which a failed query would abort: "
                "commit before the table is measured."
            )

    def in_transaction(self, connection: Any) -> bool:
        probe = self.transaction_id and f"{self.transaction_id} /* {TAG} */"
        return bool(probe and self.execute(connection, probe).rows == self.execute(connection, probe).rows)


@lru_cache(maxsize=256)
def _parsed(template: str, dialect: str) -> Sql:
    return parse_one(template, dialect=dialect)
