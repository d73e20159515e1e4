"""Values and names on which a plain conversion raises, or is silently wrong."""

import uuid
from dataclasses import dataclass
from datetime import date, time, timedelta
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from sentinel_dagster import Policy, profile
from sentinel_dagster.profiling.local import column, reservoir

ONE, TWO = uuid.UUID(int=1), uuid.UUID(int=2)


def objects(*values):
    return pd.Series(values, dtype=object)


def measured(table):
    result = profile(table)
    column = result.columns["x"]
    return column.type, column.nulls, result.duplicates, column.problem


@pytest.mark.parametrize(
    "values, nulls, duplicates",
    [
        (objects(None, np.nan, pd.NaT, pd.NA, "a"), 4, 3),
        (objects(0.0, -0.0), 0, 1),
        (pd.Series([0.0, -0.0]), 0, 1),
        (objects(1, "1"), 0, 0),
        (objects(1, 1.0, Decimal("1.00"), True), 0, 2),
        (objects(2**63 + 1, 2**63 + 2), 0, 0),
        (objects("x" * 2000 + "a", "x" * 2000 + "b"), 0, 0),
    ],
)
def test_what_counts_as_equal(values, nulls, duplicates):
    assert measured(pd.DataFrame({"x": values}))[1:3] == (nulls, duplicates)


# In each, the first two values are equal, the third differs and the last is null.
PANDAS = {
    "lists": ("list", objects([1, [2]], [1, [2]], [1, "2"], None)),
    "arrays": ("list", objects(np.zeros(2000), np.zeros(2000), np.eye(2000)[1000], None)),
    "dicts": ("struct", objects({"a": 1, "b": [2]}, {"b": [2], "a": 1}, {"c": "x"}, None)),
    "sets": ("list", objects({1, 9}, {9, 1}, set(), None)),
    "decimals": ("number", objects(Decimal("1.50"), Decimal("1.5"), Decimal("15"), Decimal("NaN"))),
    "uuids": ("text", objects(ONE, ONE, TWO, None)),
    "huge integers": ("number", objects(2**70, 2**70, 10**400, None)),
    "surrogates": ("text", objects("\ud800", "\ud800", "a", None)),
    "mixed": ("other", objects("a", "a", date(2024, 1, 1), None)),
    "times": ("time", objects(time(1), time(1), time(2), None)),
    "offset": ("timestamp", pd.to_datetime(["2024-01-01 00:00+05:30"] * 2 + ["2024-01-02 00:00+05:30", None])),
    "mixed zones": ("timestamp", objects(*map(pd.Timestamp, ["2024-01-01 01:00+01:00", "2024-01-01 00:00Z", 0, None]))),
    "seconds": ("timestamp", np.array(["1000-01-01", "1000-01-01", "9999-12-31", "NaT"], "datetime64[s]")),
    "durations": ("duration", pd.to_timedelta([1, 1, 2, None])),
    "categories": ("text", pd.Categorical(["a", "a", "b", None])),
    "number categories": ("number", pd.Categorical([1.5, 1.5, np.inf, None])),
    "flag categories": ("boolean", pd.Categorical([True, True, False, None])),
    "date categories": ("timestamp", pd.Categorical(pd.to_datetime([1, 1, 2, None], utc=True))),
    "cut": ("other", pd.cut([1, 1, 9, np.nan], [0, 5, 10])),
    "intervals": ("other", pd.arrays.IntervalArray.from_tuples([(0, 1), (0, 1), (0, 2), None])),
    "periods": ("other", pd.PeriodIndex(["2024-01", "2024-01", "2024-02", None], freq="M")),
    "sparse": ("number", pd.arrays.SparseArray([1, 1, 0, np.nan])),
    "complex": ("other", np.array([1j, 1j, 2j, np.nan])),
    "half floats": ("number", np.array([1, 1, 2, np.nan], np.float16)),
    "long floats": ("number", np.array([1, 1, 2, np.nan], np.longdouble)),
    "big-endian": ("number", np.array([1, 1, 2, np.nan], ">f8")),
    "nullable integers": ("number", pd.array([2**62, 2**62, 2**62 + 1, None], "Int64")),
    "nullable flags": ("boolean", pd.array([True, True, False, None], "boolean")),
    "python strings": ("text", pd.array(["a", "a", "b", None], "string[python]")),
    "arrow strings": ("text", pd.array(["a", "a", "b", None], "string[pyarrow]")),
}
MAPS = [[("a", 1), ("b", 2)], [("b", 2), ("a", 1)], [("a", 2)], None]
ARROW = {
    "maps": ("struct", pa.array(MAPS, pa.map_(pa.string(), pa.int8()))),
    "uuids": ("text", pa.array([ONE.bytes, ONE.bytes, TWO.bytes, None], pa.uuid())),
    "wide decimals": ("number", pa.array([1, 1, 10**45, None], pa.decimal256(50, 2))),
    "offset": ("timestamp", pa.array([1, 1, 2, None], pa.timestamp("s", "+05:30"))),
    "intervals": ("duration", pa.array([(1, 2, 3), (1, 2, 3), (0, 0, 1), None], pa.month_day_nano_interval())),
    "dictionary": ("text", pa.array(["a", "a", "b", None]).dictionary_encode()),
    "views": ("text", pa.array(["a", "a", "b", None], pa.string_view())),
    "run ends": ("number", pa.RunEndEncodedArray.from_arrays([2, 3, 4], [1, 2, None])),
    "long dates": ("date", pa.array([date(2024, 1, 1)] * 2 + [date(2024, 1, 2), None], pa.date64())),
    "vectors": ("list", pa.array([[1, 2], [1, 2], [2, 1], None], pa.list_(pa.float32(), 2))),
    "listed categories": ("list", pa.array([["a"], ["a"], [], None], pa.list_(pa.dictionary(pa.int8(), pa.string())))),
    "periods": ("other", pa.array(PANDAS["periods"][1].array)),
}
POLARS = {
    "categories": ("text", pl.Series(["a", "a", "b", None], dtype=pl.Categorical)),
    "enum": ("text", pl.Series(["a", "a", "b", None], dtype=pl.Enum(["a", "b"]))),
    "objects": ("text", pl.Series([ONE, ONE, TWO, None], dtype=pl.Object)),
    "huge integers": ("number", pl.Series([2**70, 2**70, 2**70 + 1, None], dtype=pl.Int128)),
    "durations": ("duration", pl.Series([timedelta(1), timedelta(1), timedelta(2), None])),
    "overflowing sum": ("number", pl.Series([1e308, 1e308, 1.7e308, None])),
}


@pytest.mark.parametrize(
    "make, type, values",
    [
        pytest.param(make, *case, id=f"{make.__module__.partition('.')[0]} {name}")
        for make, cases in [(pd.DataFrame, PANDAS), (pa.table, ARROW), (pl.DataFrame, POLARS)]
        for name, case in cases.items()
    ],
)
def test_awkward_columns_get_right_counts(make, type, values):
    assert measured(make({"x": values})) == (type, 1, 1, None)


def test_a_categorical_with_no_categories_is_all_null():
    assert measured(pd.DataFrame({"x": pd.Categorical([None, None])})) == ("unknown", 2, 1, None)


@pytest.mark.parametrize(
    "labels, names",
    [
        ([0, 1, 2], ["0", "1", "2"]),
        (["a", "a", "a (2)"], ["a", "a (3)", "a (2)"]),
        ([1, "1", ""], ["1", "1 (2)", ""]),
        (pd.MultiIndex.from_tuples([("a", "x"), ("a", "y"), ("b", 1)]), ["('a', 'x')", "('a', 'y')", "('b', 1)"]),
    ],
)
def test_each_column_is_profiled_under_its_own_name(labels, names):
    table = pd.DataFrame([[1, None, None], [1, 2, None], [1, 2, 3]], columns=labels)
    assert [(name, each.nulls) for name, each in profile(table).columns.items()] == list(
        zip(names, range(3), strict=True)
    )


def test_repeated_names_in_arrow_stay_apart():
    table = pa.table([[1, None], ["a", "b"]], names=["x", "x"])
    assert {name: each.type for name, each in profile(table).columns.items()} == {"x": "number", "x (2)": "text"}


def test_a_named_index_is_data_in_memory_and_in_parquet(tmp_path):
    totals = pd.DataFrame({"shop": ["a", "b"], "sold": [1, 1]}).groupby("shop").sum()
    totals.to_parquet(tmp_path / "totals.parquet")
    for table in (totals, tmp_path / "totals.parquet"):
        result = profile(table, policy=Policy(key="shop"))
        assert (set(result.columns), result.duplicates) == ({"shop", "sold"}, 0)


def test_an_unnamed_index_is_not_data_in_memory_or_in_parquet(tmp_path):
    table = pd.DataFrame({"sold": [1, 1, 1]}, index=[7, 3, 4])
    table.to_parquet(tmp_path / "table.parquet")
    assert profile(table) == profile(tmp_path / "table.parquet")
    assert profile(table).duplicates == 2


@pytest.mark.parametrize("table", [pd.DataFrame(), pl.DataFrame(), pl.LazyFrame(), pa.table({})])
def test_a_table_with_no_columns_is_empty(table):
    assert (profile(table).rows, profile(table).columns) == (0, {})


def test_the_table_is_not_changed():
    table = pd.DataFrame({name: values for name, (_, values) in PANDAS.items() if name != "big-endian"})
    before = table.copy(deep=True)
    profile(table, policy=Policy(segment_by="categories"))
    pd.testing.assert_frame_equal(table, before)


@dataclass(repr=False)
class Shape:
    points: list

    def __repr__(self):
        return "<Shape>"


class Handle:
    def __repr__(self):
        return "<Handle>"


@pytest.mark.parametrize(
    "make",
    [
        lambda n: Shape([n]),
        lambda n: {"shape": Shape([n])},
        lambda n: Handle(),
        lambda n: pd.Series(np.eye(400)[100 + n]),
        lambda n: np.eye(2000)[900 + n],
        lambda n: np.zeros((n + 1, 0)).tolist(),
        lambda n: [2**60 + n] * 50,
    ],
)
def test_objects_that_differ_where_their_repr_does_not_are_no_duplicates(make):
    values = np.fromiter((make(n) for n in range(20)), object)
    values[-1] = values[0]
    assert profile(pd.DataFrame({"x": values})).duplicates == 1


def test_equal_objects_are_duplicates():
    values = objects(Shape([1]), Shape([1]), np.arange(40), [float(n) for n in range(40)])
    assert profile(pd.DataFrame({"x": values})).duplicates == 2


def test_a_uuid_is_text_wherever_it_is_held(tmp_path):
    table = pa.table({"x": pa.array([ONE.bytes, TWO.bytes], pa.uuid())})
    duckdb.from_arrow(table).write_parquet(path := str(tmp_path / "table.parquet"))
    files = [] if pa.__version__.startswith("20.") else [path]  # It doesn't read Parquet's own mark for a UUID.
    for held in (table, duckdb.from_arrow(table), *files):
        assert profile(held) == profile(pd.DataFrame({"x": [ONE, TWO]}))


@pytest.mark.parametrize("hold", [lambda table: table, pa.table, pl.from_pandas], ids=["pandas", "arrow", "polars"])
@pytest.mark.parametrize("dtype", [object, "category"])
def test_long_values_are_converted_a_few_at_a_time_and_still_counted_exactly(hold, dtype, monkeypatch):
    monkeypatch.setattr(column, "SLICE_BYTES", 20_000)
    monkeypatch.setattr(reservoir, "SAMPLE_TEXT_BYTES", 300_000)
    converted, comparable = [], column.Frame.comparable
    monkeypatch.setattr(column.Frame, "comparable", lambda frame: converted.append(frame.rows) or comparable(frame))
    result = profile(hold(pd.DataFrame({"x": pd.Series([f"{n % 7}" * 2_000 for n in range(1_000)], dtype=dtype)})))
    assert (result.duplicates, result.columns["x"].summary.distinct) == (993, 7)
    assert max(converted) <= 12 and result.columns["x"].summary.sampled < 400
