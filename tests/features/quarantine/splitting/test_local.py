"""What is particular to pandas and Polars frames."""

import random
import time
import warnings
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sentinel_dagster import quarantine

ROWS = st.lists(
    st.tuples(st.none() | st.floats(), st.none() | st.integers(-3, 3), st.none() | st.sampled_from(["a", "b", ""]))
)
IN_PYTHON = {
    "x > 0": lambda x, n, s: x is not None and x > 0,
    "x is null": lambda x, n, s: x is None or x != x,
    "n <> 0 or s = 'a'": lambda x, n, s: n not in (None, 0) or s == "a",
    "not (length(s) = 0)": lambda x, n, s: bool(s),
}


@given(ROWS, st.sets(st.sampled_from(sorted(IN_PYTHON)), min_size=1))
def test_valid_and_rejected_always_add_up_to_the_input(rows, rules):
    table = pl.DataFrame(rows, {"x": pl.Float64, "n": pl.Int64, "s": pl.String}, orient="row").with_row_index("id")
    expected = [id for id, row in enumerate(rows) if all(IN_PYTHON[rule](*row) for rule in rules)]
    rules = {rule: rule for rule in sorted(rules)}

    split = quarantine(table, rules=rules, by="s")
    assert split.valid["id"].to_list() == expected
    assert pl.concat([split.valid, split.rejected.drop("broken_rules")]).sort("id").equals(table)
    assert (split.counts.rows, split.counts.rejected) == (len(rows), len(rows) - len(expected))

    frame = table.to_pandas()
    same = quarantine(frame, rules=rules, by="s")
    assert same.counts == split.counts
    assert same.rejected["broken_rules"].tolist() == split.rejected["broken_rules"].to_list()
    assert pd.concat([same.valid, same.rejected.drop(columns="broken_rules")]).sort_index().equals(frame)


def test_pandas_keeps_its_index_its_dtypes_and_the_input():
    table = pd.DataFrame(
        {
            "n": pd.array([1, None, 3], "Int64"),
            "kind": pd.Categorical(["a", "b", "a"]),
            "at": pd.date_range("2024-01-01", periods=3, tz="+05:30"),
            "odd": [{"a": 1}, [2], object()],
            7: np.float32([1, 2, 3]),
        },
        index=pd.Index(["x", "x", "y"], name="key"),
    )
    before = table.copy()
    with warnings.catch_warnings(action="error"):
        split = quarantine(table, rules={"ok": "n > 0 and kind like 'a%' and key = 'x' and `7` < 9"}, by="kind")
        pd.testing.assert_frame_equal(split.valid, table.iloc[:1])
        pd.testing.assert_frame_equal(split.rejected.drop(columns="broken_rules"), table.iloc[1:])
        split.valid["more"] = 1

    pd.testing.assert_frame_equal(table, before)


@pytest.mark.parametrize(
    ("values", "rule"),
    [
        ([Decimal("1.5"), Decimal("-1"), None], "x > 0"),
        ([date(2024, 2, 1), date(2023, 1, 1), pd.NaT], "x > '2024-01-01'"),
        ([True, False, None], "x"),
        ([1, -1.5, pd.NA], "x > 0"),
        ([12, "n/a", np.nan], "try_cast(x as double) > 0"),
        ([2**70, -(2**70), None], "cast(x as double) > 0"),
        ([[1], [], None], "array_length(x) > 0"),
        ([{"a": 1}, {"a": 0}, None], "x.a > 0"),
    ],
)
def test_python_objects_are_compared_as_what_they_are(values, rule):
    split = quarantine(pd.DataFrame({"x": pd.Series(values, dtype=object)}), rules={"rule": rule})

    assert (list(split.valid.index), list(split.rejected.index)) == ([0], [1, 2])


@pytest.mark.parametrize("nothing", [None, np.nan])
@pytest.mark.parametrize("rule", ["length(x) > 0", "x like 'a%'", "abs(x) > 0", "extract(year from x) > 2000"])
def test_a_column_gone_wholly_null_rejects_its_rows_whatever_type_was_guessed(nothing, rule):
    assert quarantine(pd.DataFrame({"x": [nothing] * 2}), rules={"rule": rule}).counts.rejected == 2


def test_a_lazy_plan_runs_once_so_that_no_row_is_lost():
    def luck(frame):
        return frame.with_columns(luck=pl.Series([random.random() for _ in range(len(frame))]))

    plan = pl.LazyFrame({"id": range(300)}).map_batches(luck, schema={"id": pl.Int64, "luck": pl.Float64})
    split = quarantine(plan, rules={"lucky": "luck < 0.5"})

    assert sorted([*split.valid.collect()["id"], *split.rejected.collect()["id"]]) == list(range(300))


@pytest.mark.parametrize("zone", ["America/Los_Angeles", "Asia/Tokyo"])
def test_now_is_the_same_moment_whatever_the_zone_of_the_machine(monkeypatch, zone):
    table = pl.DataFrame({"at": [datetime.now(UTC) + timedelta(minutes=minutes) for minutes in (-5, 5)]})
    with monkeypatch.context() as patch:
        patch.setenv("TZ", zone)
        time.tzset()
        # Polars caches the machine's zone for a second.
        time.sleep(1.1)
        split = quarantine(table, rules={"past": "at <= now()"})
    time.tzset()

    assert split.valid.equals(table.head(1))


def test_a_rule_of_the_wrong_type_says_so():
    with pytest.raises(ValueError, match=r"rule 'r' .* can't be run on this table: cannot compare string"):
        quarantine(pd.DataFrame({"x": ["a"]}), rules={"r": "x > 0"})


@pytest.mark.parametrize(
    ("rules", "error"),
    [
        ({}, "at least one name"),
        (["x > 0"], "at least one name"),
        ({"a, b": "x > 0"}, "no comma"),
        ({"r": lambda row: True}, "SQL predicate as text"),
        ({"r": "x > 0; drop table t"}, "not a SQL expression"),
        ({"r": "x > 0" + " " * 100_000}, "longer than 100,000"),
        ({"r": "x > 0" + " or x > 0" * 2_000}, "more than 100 operators"),
        ({"r": "(" * 300 + "x > 0" + ")" * 300}, "rule 'r'"),
        ({str(n): "x > 0" for n in range(501)}, "the most is 500"),
    ],
)
def test_malformed_rules_are_refused(rules, error):
    with pytest.raises(ValueError, match=error):
        quarantine(pd.DataFrame({"x": [1]}), rules=rules)


def test_a_long_list_counts_as_no_operators():
    allowed = ", ".join(f"'a-{n}'" for n in range(5_000))

    assert quarantine(pd.DataFrame({"x": ["a-7", "b"]}), rules={"known": f"x in ({allowed})"}).counts.rejected == 1


def test_what_is_no_frame_is_refused():
    with pytest.raises(TypeError, match="pandas, Polars or Spark frame, not a list"):
        quarantine([{"x": 1}], rules={"r": "x > 0"})
