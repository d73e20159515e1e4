"""Names in a policy find their columns, and private values stay in the table."""

import pandas as pd
import pyarrow as pa
import pytest
from pydantic import ValidationError

from sentinel_dagster import Policy, profile
from sentinel_dagster.profiling import measurements, profile_partitions
from tests.profiling.engines import ENGINES

PEOPLE = pd.DataFrame({"email": [f"{name}@example.com" for name in "abcde"] * 5, "salary": 71234.0, "team": "sales"})


def stored(table, **fields):
    return profile(table, policy=Policy(**fields)).pack()["data"]


@pytest.mark.parametrize("engine", ["pandas", "polars lazy", "duckdb", "parquet", "delta"])
def test_names_match_in_any_letter_case(engine, tmp_path):
    table = ENGINES[engine](pa.table({"CUSTOMER_ID": [1, 1, 2], "SHOP": list("aab"), "LOADED": [1, 2, 3]}), tmp_path)
    result = profile(table, policy=Policy(key="customer_id", segment_by="shop", ignore="loaded"))
    assert (result.duplicates, result.segments["a"].rows, result.problems) == (1, 2, {})
    assert (list(result.columns), result.segment_by) == (["CUSTOMER_ID", "SHOP"], "shop")


def test_the_exact_spelling_wins():
    table = pd.DataFrame({"ID": [1, 1], "id": [1, 2]})
    assert [profile(table, policy=Policy(key=name)).duplicates for name in ("ID", "id", "Id")] == [1, 0, None]
    assert list(profile(table, policy=Policy(ignore="id")).columns) == ["ID"]


def test_folders_of_other_partitions_are_skipped_in_any_letter_case(tmp_path):
    pd.DataFrame({"SHOP": ["a", "b"], "n": 1}).to_parquet(tmp_path, partition_cols=["SHOP"])
    next(tmp_path.glob("SHOP=b/*")).write_text("still being written")
    assert profile_partitions(tmp_path, "shop", {"a": "a"})["a"].rows == 1


@pytest.mark.parametrize("segment_by", ["email", "EMAIL", '"email"'])
def test_a_private_column_is_no_segment_in_any_spelling(segment_by):
    with pytest.raises(ValidationError, match="would store the values"):
        Policy(private=["Email"], segment_by=segment_by)


def test_a_misspelt_private_name_warns_and_hides_every_value():
    policy = Policy(private=["e_mail"], segment_by="email", metrics={"top": "max(salary)", "n": "count(*)"})
    result = profile(PEOPLE, policy=policy)
    assert "no private column 'e_mail'. Did you mean 'email'?" in result.problems["schema"]
    assert not any(value in result.pack()["data"] for value in ("example.com", "71234", "sales"))
    assert (result.duplicates, result.metrics) == (20, {"n": 25})


def test_the_warning_goes_to_a_check_that_is_not_skipped():
    result = profile(PEOPLE, policy=Policy(private=["e_mail"], skip=["schema", "distribution"]))
    assert list(result.problems) == ["nulls"]


def test_a_name_that_is_private_in_every_asset_need_not_be_in_each_table():
    shared = Policy(private=["email"]).shared(["email"])
    assert profile(PEOPLE[["team"]], policy=shared) == profile(PEOPLE[["team"]])
    assert "'e_mail'" in profile(PEOPLE, policy=Policy(private=["e_mail"]).shared(["e_mail"])).problems["schema"]


def test_every_column_of_a_private_name_is_hidden():
    table = pd.concat([PEOPLE.email, PEOPLE.email, PEOPLE.email.rename("EMAIL")], axis=1)
    assert "example.com" in stored(table, public="email") and "example.com" not in stored(table, private="email")


@pytest.mark.parametrize("name", ["person", "Person.email"])
def test_a_struct_and_its_fields_are_private_together(name):
    table = pa.table({"person": [{"email": "a@example.com"}] * 5})
    assert "example.com" not in stored(table, private=name)
    assert not profile(table, policy=Policy(private=name)).problems
    with pytest.raises(ValidationError, match="would store the values"):
        Policy(private=name, segment_by="person")


def test_a_private_number_that_never_varies_is_not_given_away_by_its_size():
    summary = profile(PEOPLE, policy=Policy(private="salary")).columns["salary"].summary
    assert (summary.mode, summary.quantiles, summary.magnitude) == (None, (), 4.9)


def test_the_error_of_a_summary_quotes_no_private_value(monkeypatch):
    monkeypatch.setattr(measurements, "summarise", lambda values, *_, **__: int(str(values[0])))
    assert "invalid literal for int()" in stored(PEOPLE[["team"]]) and "sales" not in stored(PEOPLE[["team"]])
    assert "invalid literal" not in stored(PEOPLE[["team"]], private="team")
