import numpy as np
import pandas as pd
import pytest

from tests.detection.batches import Daily, about, counts, failures, finding


def test_a_column_that_was_never_null():
    daily = Daily(about(1000))
    assert not daily.check(counts(x=5)).anomalies
    assert failures(daily.check(counts(x=90))) == {"nulls"}
    assert {finding(daily.record(counts(x=1000)), "nulls").severity for _ in range(120)} == {"CRITICAL"}


def test_a_column_that_is_always_half_null():
    daily = Daily(counts(x=nulls) for nulls in about(500))
    assert not daily.check(counts(x=500)).anomalies
    assert all(anomaly.severity == "LOW" for anomaly in daily.check(counts(x=120)).anomalies)


def test_a_null_budget_holds_from_the_first_batch_and_names_a_misspelt_column():
    assert finding(Daily(max_null_rate=0.05).check(counts(x=60)), "nulls").severity == "HIGH"
    result = Daily(max_null_rate={"emale": 0.1}).check(counts(email=0))
    assert "Did you mean 'email'?" in finding(result, "nulls").message


def test_a_fault_shows_against_a_column_that_usually_goes_null_with_it():
    cancelled = np.random.default_rng(0).integers(0, 200, 40).tolist()
    daily = Daily(counts(left=n, arrived=n + n // 50) for n in cancelled)
    assert not daily.check(counts(left=150, arrived=153)).anomalies
    assert "usually goes null with left" in finding(daily.check(counts(left=80, arrived=160)), "nulls").message


def test_many_failing_columns_are_summed_up_and_none_of_them_teaches():
    names = [f"c{n}" for n in range(50)]
    daily = Daily([counts(**dict.fromkeys(names, 0))] * 10)
    for _ in range(5):
        result = daily.record(counts(**dict.fromkeys(names, 1000)))
        assert len(result.anomalies) == 11
        assert result.anomalies[-1].message.startswith("40 more failed")


def test_a_flood_of_duplicates_fails():
    assert finding(Daily(about(1000)).check(counts(duplicates=900)), "duplicates").severity == "HIGH"


@pytest.mark.parametrize("since", [[], [90, 90], [90, 0, 0, 0, 0]], ids=["next day", "it lasted", "it came and went"])
@pytest.mark.parametrize(("check", "name"), [("duplicates", "duplicates"), ("nulls", "x")])
def test_an_acceptance_covers_the_size_that_was_accepted(check, name, since):
    daily = Daily([counts()] * 20)
    assert failures(daily.record(counts(**{name: 90}))) == {check}
    daily.watch.accept()
    assert not daily.check(counts(**{name: 95})).anomalies
    for count in since:
        assert not daily.record(counts(**{name: count})).anomalies
    assert failures(daily.check(counts(**{name: 300}))) == {check}


def test_duplicates_that_are_usual_pass():
    assert not Daily(counts(duplicates=n) for n in about(100, noise=0.1)).check(counts(duplicates=115)).anomalies


@pytest.mark.parametrize(("ids", "repeats"), [([1, 2], 0), ([1, 1], 1)])
def test_a_key_is_judged_from_the_first_batch_and_its_nulls_are_equal(ids, repeats):
    result = Daily(key=["id", "part"]).check(pd.DataFrame({"id": ids, "part": None}))
    assert result.profile.duplicates == repeats
    assert failures(result) == ({"duplicates"} if repeats else set())


def test_a_policy_finds_its_columns_in_any_case_and_the_exact_spelling_wins():
    [breach] = Daily(max_null_rate={"customer_id": 0.05}).check(counts(CUSTOMER_ID=60)).anomalies
    assert (breach.rule, breach.column) == ("max_null_rate", "CUSTOMER_ID")
    assert not Daily(max_null_rate={"id": 0.05}).check(counts(id=0, ID=60)).anomalies
    daily = Daily([counts(x=0, NOTE=0)] * 5, ignore="note")
    assert not daily.check(counts(x=0, NOTE=1000)).anomalies
    assert not daily.check(counts(x=0)).anomalies


def test_rare_duplicates_that_come_in_bunches_pass():
    daily = Daily(counts(300, duplicates=n) for n in [2, 0, 0, 0, 0, 3, 0, 0, 0, 0, 0, 0] * 5)
    assert not failures(daily.check(counts(300, duplicates=5)))
    assert failures(daily.check(counts(300, duplicates=30))) == {"duplicates"}
