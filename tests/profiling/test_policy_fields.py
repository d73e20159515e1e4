"""What a policy changes in a profile."""

import json
from pathlib import Path

import pandas as pd
import polars as pl
import pytest

from sentinel_dagster import Policy, profile
from sentinel_dagster.profiling import measurements
from sentinel_dagster.profiling.local import in_memory
from sentinel_dagster.records.profile import MAX_SEGMENTS, Profile, Segment

ORDERS = pd.DataFrame(
    {"order_id": [1, 1, 2] * 5, "country": ["DE", "DE", None] * 5, "amount": [123.5, None, 123.5] * 5, "n": range(15)}
)


def test_a_missing_key_column_is_a_problem_that_lists_the_columns():
    result = profile(ORDERS, policy=Policy(key="orderid"))
    assert (result.rows, result.duplicates) == (15, None)
    assert result.problems == {
        "duplicates": "The table has no key column 'orderid'. Did you mean 'order_id'? "
        "Its columns are order_id, country, amount and n."
    }


def test_a_missing_segment_column_spoils_nothing_else():
    result = profile(ORDERS, policy=Policy(segment_by="region"))
    assert "no segment column 'region'" in result.problems["volume"]
    assert result.columns == profile(ORDERS).columns


def test_ignored_columns_are_neither_measured_nor_compared():
    result = profile(ORDERS, policy=Policy(ignore="n"))
    assert ("n" in result.columns, result.duplicates) == (False, 12)


def test_an_ignored_column_can_still_be_the_key_or_the_segment():
    result = profile(ORDERS, policy=Policy(ignore=["order_id", "country"], key="order_id", segment_by="country"))
    assert result.duplicates == 13
    assert result.segments == {"DE": Segment(rows=10, nulls={"amount": 5}), "(null)": Segment(rows=5)}


def test_private_columns_leave_no_value_in_any_letter_case():
    stored = profile(ORDERS, policy=Policy(private=["COUNTRY", "amount"])).pack()["data"]
    assert all(value in profile(ORDERS).pack()["data"] and value not in stored for value in ("DE", "124"))


def test_skipped_checks_are_not_measured():
    result = profile(ORDERS, policy=Policy(skip=["duplicates", "distribution"], key="absent"))
    assert (result.duplicates, result.problems, result.columns["amount"].summary) == (None, {}, None)
    assert result.columns["amount"].nulls == 5


def test_only_the_largest_segments_are_kept():
    result = profile(pl.DataFrame({"shop": [*range(150), 149]}), policy=Policy(segment_by="shop"))
    assert (len(result.segments), result.segments_left_out, result.segments["149"].rows) == (MAX_SEGMENTS, 50, 2)


def test_long_segment_names_stay_apart():
    result = profile(pl.DataFrame({"url": ["x" * 500 + end for end in "abb"]}), policy=Policy(segment_by="url"))
    assert [(len(name) <= 200, segment.rows) for name, segment in result.segments.items()] == [(True, 2), (True, 1)]


def test_an_id_as_the_segment_is_refused():
    result = profile(pl.DataFrame({"id": range(100_001)}), policy=Policy(segment_by="id"))
    assert (result.rows, result.segments) == (100_001, {})
    assert "more than 100,000 values" in result.problems["volume"]


def test_a_column_that_cannot_be_summarised_keeps_its_counts_and_spoils_no_other(monkeypatch):
    summarise = measurements.summarise
    monkeypatch.setattr(measurements, "summarise", lambda v, type: 1 / 0 if type == "text" else summarise(v, type))
    columns = profile(ORDERS).columns
    assert (columns["country"].nulls, columns["country"].problem) == (5, "ZeroDivisionError: division by zero")
    assert columns["amount"].summary.sampled == 10


def test_a_panic_in_polars_becomes_an_ordinary_error(monkeypatch):
    def panic(*_):
        raise pl.exceptions.PanicException("not implemented")

    monkeypatch.setattr(in_memory, "count", panic)
    with pytest.raises(RuntimeError, match="not implemented"):
        profile(ORDERS)


def test_a_profile_of_the_first_format_still_opens():
    stored = Profile.unpack(json.loads((Path(__file__).parents[1] / "fixtures/profile_v1.json").read_text()))
    assert (stored.rows, stored.duplicates, stored.key, stored.segments["DE"].rows) == (15, 13, ("order_id",), 10)
    assert stored.columns["country"].summary.categories == {"DE": 10}
