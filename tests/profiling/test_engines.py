"""The same data gives the same profile, whatever holds it."""

import math
import subprocess
import sys

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given

from sentinel_dagster import Policy, profile
from sentinel_dagster.profiling import is_table
from sentinel_dagster.profiling.local import column, duplicates
from sentinel_dagster.profiling.scope import SAMPLE_ROWS
from tests.profiling.engines import ENGINES, cases, counts, reference


@pytest.fixture(params=ENGINES)
def held(request, tmp_path):
    return lambda columns: ENGINES[request.param](pa.table(columns), tmp_path)


@pytest.mark.parametrize("engine", ENGINES)
@given(case=cases())
def test_every_engine_agrees_with_the_plain_reference(engine, case, tmp_path):
    table, policy = case
    assert counts(profile(ENGINES[engine](table, tmp_path), policy=policy)) == reference(table, policy)


def test_nan_is_null_and_infinity_stays_out_of_the_mean(held):
    measured = profile(held({"x": [*[1] * 5, None, math.nan, math.inf]})).columns["x"]
    assert (measured.nulls, measured.infinite, measured.mean) == (2, 1, 1)


@pytest.mark.parametrize("a, b", [([None, 1], [1, None]), ([1, 2], [2, 1]), (["a", ""], ["", "a"])])
def test_swapped_values_are_no_duplicates(held, a, b):
    assert profile(held({"a": a, "b": b})).duplicates == 0


@pytest.mark.parametrize("ids, expected", [([1, 2], 0), ([1, 1], 1)])
def test_nulls_in_a_key_equal_each_other(held, ids, expected):
    table = held({"id": ids, "part": pa.array([None, None], pa.string()), "other": [1, 2]})
    assert profile(table, policy=Policy(key=["id", "part"])).duplicates == expected


def test_summaries_are_the_same_in_every_engine(held):
    columns = {"n": list(range(60)), "text": ["a", "b", None] * 20, "flag": [True, False] * 30}
    assert profile(held(columns)) == profile(pd.DataFrame(columns))


def test_selectors_and_dots_are_plain_names(held):
    names = ["a", "*", "^a$", "a.b", "ünï"]
    table = held({name: [None] * n + [1] * (6 - n) for n, name in enumerate(names)} | {"skipped": [1] * 6})
    measured = profile(table, policy=Policy(key="*", ignore="skipped"))
    assert {name: each.nulls for name, each in measured.columns.items()} == dict(zip(names, range(5), strict=True))
    assert measured.duplicates == 4


@pytest.mark.parametrize("engine", ["pandas", "polars", "polars lazy", "arrow"])
def test_counts_stay_exact_across_slices_threads_and_spill_files(engine, monkeypatch):
    monkeypatch.setattr(column, "SLICE_CELLS", 1)
    monkeypatch.setattr(duplicates, "BUCKET_BYTES_IN_MEMORY", 1000)
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {"n": random.integers(3, size=30_000), "text": random.integers(9_000, size=30_000).astype(str)}
    )
    table.loc[5_000:12_000] = [1, None]  # One run of equal rows spans several slices.
    measured = profile(ENGINES[engine](pa.table(table), None), policy=Policy(segment_by="n"))
    assert measured.duplicates == table.duplicated().sum()
    assert measured.segments["1"].nulls == {"text": 7_001}


def test_colliding_hashes_make_no_duplicates(monkeypatch):
    monkeypatch.setattr(duplicates, "_hashes", lambda frame: np.zeros(frame.rows, np.uint64))
    assert profile(pd.DataFrame({"a": [1, 2, 1, 3]})).duplicates == 1


@pytest.mark.parametrize("engine", ["pandas", "polars lazy", "arrow"])
def test_the_sample_is_bounded_seeded_and_from_the_whole_table(engine):
    table = pa.table({"rising": np.arange(600_000)})
    first, second = (profile(ENGINES[engine](table, None)).columns["rising"] for _ in range(2))
    assert first == second
    assert first.summary.sampled == SAMPLE_ROWS
    assert first.mean == pytest.approx(300_000, rel=0.01)


def test_a_duckdb_relation_is_still_whole_afterwards():
    relation = duckdb.sql("select range as n from range(5)")
    assert profile(relation).rows == len(relation.fetchall()) == 5


@pytest.mark.parametrize("obj", [None, 3, {"a": [1]}, "", "x" * 5000, "a\0", pd.Series([1]), pl.Series([1]), pa.Table])
def test_other_things_are_no_tables(obj):
    assert not is_table(obj)


def test_profiling_something_else_says_what_would_work():
    with pytest.raises(TypeError, match=r"A list is no table\. Give a pandas"):
        profile([1, 2])


def test_only_the_engine_in_use_is_imported():
    script = """
import sys
from sentinel_dagster.profiling import is_table, profile
assert not is_table({}) and not {"polars", "pandas", "pyarrow", "numpy"} & set(sys.modules)
import polars
assert profile(polars.DataFrame({"a": [1.5], "b": ["x"]})).rows == 1
assert not {"pandas", "pyarrow", "pyspark", "deltalake", "scipy", "dagster"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
