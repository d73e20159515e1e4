"""Keys that are learned from the data."""

from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest

import sentinel_dagster as sentinel
from sentinel_dagster.profiling import scope

RANDOM = np.random.default_rng(0)
N = np.arange(2000)


def keys(table, **policy):
    return [key.columns for key in sentinel.profile(table, policy=sentinel.Policy(**policy)).keys if key.has_held]


def products(repeats=0, rows=2000):
    n = np.arange(rows + repeats)
    return pd.DataFrame({"sku": [f"S{each % rows}" for each in n], "weight": np.sqrt(n % 700 + 1)})


def broken_keys(tables, accept_after=(), **policy):
    watcher, found = sentinel.Sentinel(policy=sentinel.Policy(**policy)), []
    for n, table in enumerate(tables):
        batch = watcher.record(table, at=date(2024, 1, 1) + timedelta(days=n))
        found.append(any(each.rule == "key" for each in batch.anomalies))
        if n in accept_after:
            watcher.accept()
    return found


@pytest.mark.parametrize(
    "values",
    [
        RANDOM.normal(50, 5, 2000),
        RANDOM.choice(10**8, 2000, replace=False),
        np.cumsum(RANDOM.integers(500, 1500, 2000)),
        pd.Timestamp("2024-01-01") + pd.to_timedelta(N, "min"),
        [f"2024-01-01T00:{n // 60:02}:{n % 60:02}" for n in N],
        [f"a remark of {n} words" for n in N],
        [f"A{n}" for n in range(30)],
    ],
    ids=["amounts", "cents", "running total", "timestamps", "times as text", "sentences", "few rows"],
)
def test_what_only_happens_to_be_unique_is_no_key(values):
    assert keys(pd.DataFrame({"x": values})) == []


def test_ids_codes_and_a_tables_grain_are_keys():
    assert keys(products().assign(n=RANDOM.permutation(N))) == [("sku",), ("n",)]
    assert keys(pd.DataFrame({"order": N // 4, "cents": RANDOM.integers(0, 9999, 2000), "line": N % 4})) == [
        ("order", "line")
    ]
    assert keys(products(), key="sku") == keys(products(), never_learn="sku") == []


@pytest.mark.parametrize("sample_rows", [50_000, 2_000], ids=["in the sample", "beyond the sample"])
def test_one_repeat_fails_until_it_is_mended(sample_rows, monkeypatch):
    monkeypatch.setattr(scope, "SAMPLE_ROWS", sample_rows)
    tables = [products(repeats, rows=5000) for repeats in (0, 0, *[1] * 9, 0, 1)]
    assert broken_keys(tables) == [False, False, *[True] * 9, False, True]


def test_a_learned_key_is_too_mild_to_block_and_nulls_are_no_repeats():
    watcher = sentinel.Sentinel()
    for _ in range(3):
        watcher.record(products())
    assert not any(f.rule == "key" for f in watcher.check(products().assign(sku=lambda t: t.sku.mask(N < 9))).anomalies)
    [anomaly] = watcher.check(products(15)).anomalies
    assert (anomaly.column, anomaly.severity.is_error) == ("sku", False)


def test_accepted_repeats_pass_until_there_are_several_times_as_many():
    """Case 94."""
    tables = [products(repeats) for repeats in (0, 0, 0, 20, 22, 150)]
    assert broken_keys(tables, accept_after=[3]) == [False, False, False, True, False, True]


def test_where_each_batch_has_other_rows_a_key_takes_longer_and_a_stray_repeat_ends_it():
    repeats = [0, 0, 0, 1, *[0] * 20, 1]
    assert not any(broken_keys([products(each, 300 + 200 * (n % 2)) for n, each in enumerate(repeats)]))
    repeats = [*[0] * 15, 1, 0, 1]
    assert broken_keys([products(each, 300 + 200 * (n % 2)) for n, each in enumerate(repeats)])[-3:] == [
        True,
        False,
        False,
    ]
