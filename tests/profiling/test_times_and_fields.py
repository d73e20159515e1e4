"""What a profile holds of times, of the look of values and of the fields of structs."""

from datetime import UTC, date, datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from sentinel_dagster import Policy, profile
from sentinel_dagster.profiling.local.fields import MAX_FIELDS
from tests.profiling.engines import ENGINES, START, VARIED, assert_varied


@pytest.mark.parametrize("engine", ENGINES)
def test_every_engine_measures_times_looks_and_fields(engine, tmp_path):
    assert_varied(profile(ENGINES[engine](VARIED, tmp_path)))


def test_fields_of_any_name_and_type_keep_their_nulls():
    full = {"": "x" * 2_000, "*": ["a"], "bytes": b"x", "inner": {"n": 1}}
    fields = profile(pa.table({"s": [full, dict.fromkeys(full), None] * 4})).columns["s"].fields
    types = {"": "text", "*": "list", "bytes": "binary", "inner": "struct", "inner.n": "number"}
    assert {name: (field.type, field.nulls) for name, field in fields.items()} == {n: (t, 8) for n, t in types.items()}


def test_private_columns_keep_no_time_length_decimals_or_field():
    stored = profile(VARIED, policy=Policy(private=VARIED.column_names)).as_json()
    assert not any(word in stored for word in ("seconds", "1704", "longest", "decimals", "zip", "N1"))


def test_a_struct_with_a_private_field_keeps_its_schema_and_no_value():
    measured = profile(VARIED.select(["site"]), policy=Policy(private="site.zip"))
    assert measured.columns["site"].fields["zip"].nulls == 3
    assert not any(value in measured.as_json() for value in ("N1", "1.5"))


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame({"visits": [{f"{name}@example.com": 1} for name in "abcdef"]}),
        pa.table({"visits": pa.array([[("a@example.com", 1)]] * 6, pa.map_(pa.string(), pa.int8()))}),
        pa.table({"visits": [{f"{n}@example.com": 1} for n in range(MAX_FIELDS + 1)]}),
    ],
)
def test_the_keys_of_maps_are_no_fields(table):
    assert "example.com" not in profile(table).as_json()


@pytest.mark.parametrize("engine", ["pandas", "arrow"])
def test_the_nulls_of_a_large_tables_fields_are_estimated(engine):
    table = pa.table({"n": range(60_000), "s": [{"a": 1}, {"a": None}, {"a": 2}] * 20_000})
    assert profile(ENGINES[engine](table, None)).columns["s"].fields["a"].nulls == pytest.approx(20_000, rel=0.05)


@pytest.mark.parametrize(
    "values",
    [
        [date.min, date.max],
        [datetime.min, datetime.max],
        [START, START.replace(tzinfo=UTC)],
        ["2024-01-01", "soon"],
        ["2024-13-45", "2024-01-01"],
        ["2024-01-01T10:00+05:30", "2024-01-01 10:00:00"],
    ],
)
def test_odd_times_are_no_problem(values):
    assert profile(pd.DataFrame({"at": pd.Series(values, dtype=object)})).columns["at"].problem is None


def test_twenty_columns_with_structs_among_them_stay_under_20_kb():
    random = np.random.default_rng(0)
    labels = [f"a long label, number {n}" for n in range(50)]
    columns = {f"label_{n}": random.choice(labels, 2_000) for n in range(9)}
    columns |= {f"number_{n}": random.normal(size=2_000) for n in range(9)}
    struct = pa.StructArray.from_arrays(list(random.normal(size=(30, 2_000))), [f"field_{n}" for n in range(30)])
    assert len(profile(pa.table(columns | {"one": struct, "other": struct})).as_json()) < 20_000
