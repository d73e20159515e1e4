"""The same Arrow table in every local engine, and the plain reference that each is held to."""

import math
import tempfile
from collections import Counter
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import write_deltalake
from hypothesis import strategies as st

from sentinel_dagster import Policy


def _parquet(table, folder):
    path = f"{tempfile.mkdtemp(dir=folder)}/table.parquet"
    pq.write_table(table, path, row_group_size=7)
    return path


def _delta(table, folder):
    write_deltalake(path := tempfile.mkdtemp(dir=folder), table)
    return path


def _objects(table, _):
    return pd.DataFrame({name: pd.Series(values, dtype=object) for name, values in table.to_pydict().items()})


ENGINES = {
    "pandas": lambda table, _: table.to_pandas(),
    "pandas objects": _objects,
    "pandas on arrow": lambda table, _: table.to_pandas(types_mapper=pd.ArrowDtype),
    "polars": lambda table, _: pl.from_arrow(table),
    "polars lazy": lambda table, _: pl.from_arrow(table).lazy(),
    "arrow": lambda table, _: table,
    "arrow stream": lambda table, _: table.to_reader(max_chunksize=3),
    "duckdb": lambda table, _: duckdb.from_arrow(table),
    "parquet": _parquet,
    "delta": _delta,
}

# Few values of each type, so that rows repeat.
KINDS = {
    "integer": ("number", pa.int64(), [0, 1, -1, 2**40]),
    "float": ("number", pa.float64(), [0.0, -0.0, 1.5, math.nan, math.inf, -math.inf]),
    "decimal": ("number", pa.decimal128(9, 2), [Decimal("1.50"), Decimal("100.00")]),
    "text": ("text", pa.string(), ["", "a", "A", "ab", "null", "é\0x"]),
    "flag": ("boolean", pa.bool_(), [True, False]),
    "bytes": ("binary", pa.binary(), [b"", b"\xff"]),
    "day": ("date", pa.date32(), [date(2024, 1, 1), date(1960, 2, 29)]),
    "moment": (
        "timestamp",
        pa.timestamp("us", "UTC"),
        [datetime(2024, 1, 1, microsecond=n, tzinfo=UTC) for n in (1, 2)],
    ),
    "words": ("list", pa.list_(pa.string()), [[], [None], ["a"], ["a", None], [None, "a"]]),
    "pair": ("struct", pa.struct(dict.fromkeys("ab", pa.string())), [{"a": None, "b": "x"}, {"a": "x", "b": None}]),
}
SEGMENTING = ("integer", "text", "flag", "day")


@st.composite
def cases(draw):
    """A table and a policy for it."""
    names = draw(st.lists(st.sampled_from(list(KINDS)), min_size=1, max_size=4, unique=True))
    rows = draw(st.lists(st.tuples(*(st.sampled_from([None, *KINDS[name][2]]) for name in names)), max_size=30))
    table = pa.table({name: pa.array([row[n] for row in rows], KINDS[name][1]) for n, name in enumerate(names)})
    key = draw(st.lists(st.sampled_from(names), max_size=2, unique=True))
    return table, Policy(key=key, segment_by=draw(st.sampled_from([None, *(n for n in names if n in SEGMENTING)])))


def reference(table, policy):
    rows = [{name: None if value != value else value for name, value in row.items()} for row in table.to_pylist()]
    compared = [[row[name] for name in policy.key or table.column_names] for row in rows]
    columns = {}
    for name in table.column_names:
        present = [row[name] for row in rows if row[name] is not None]
        type = KINDS[name][0] if present else "unknown"
        infinite = sum(abs(value) == math.inf for value in present) if type == "number" else None
        columns[name] = (type, len(rows) - len(present), infinite)
    segments = {}
    for row in rows if policy.segment_by else ():
        value = row[policy.segment_by]
        name = "(null)" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
        count, nulls = segments.get(name, (0, Counter()))
        segments[name] = (count + 1, nulls + Counter(column for column in row if row[column] is None))
    return len(rows), sum(row in compared[:n] for n, row in enumerate(compared)), columns, segments


def counts(profile):
    columns = {name: (column.type, column.nulls, column.infinite) for name, column in profile.columns.items()}
    segments = {name: (segment.rows, segment.nulls) for name, segment in profile.segments.items()}
    return profile.rows, profile.duplicates, columns, segments


START = datetime(2024, 1, 1)
SECONDS = int(START.replace(tzinfo=UTC).timestamp())
HOURS = [START + timedelta(hours=n) for n in range(11)]
VARIED = pa.table(
    {
        "plain": HOURS,
        "zoned": pa.array(HOURS, pa.timestamp("us", "UTC")),
        "day": [date(2024, 1, 1)] * 10 + [None],
        "written": [moment.isoformat() for moment in HOURS],
        "price": [1.0, 2.5, 3.25, 4.0] * 2 + [None] * 3,
        "name": ["Zoë", "Ann", "Bob", "Eve", "Ian", "Al"] + [None] * 5,
        "site": [{"zip": "N1", "geo": {"lat": 1.5}}] * 8 + [{"zip": None, "geo": None}] * 2 + [None],
    }
)


def assert_varied(measured):
    columns = measured.with_fields().columns
    span = tuple(SECONDS + 3600 * hour for hour in (0, 1, 5, 9, 10))
    times = [(columns[name].times.zoned, columns[name].times.seconds) for name in ("plain", "zoned", "written", "day")]
    assert times == [(False, span), (True, span), (False, span), (None, (SECONDS,) * 5)]
    assert columns["price"].summary.decimals == (50, 25)
    assert (columns["name"].summary.longest, columns["name"].summary.piled) == (3, True)
    fields = {name: (column.type, column.nulls) for name, column in columns.items() if "." in name}
    assert fields == {"site.zip": ("text", 3), "site.geo": ("struct", 3), "site.geo.lat": ("number", 3)}
    assert columns["site.geo.lat"].mean == 1.5
