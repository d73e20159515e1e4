"""The look of values: strays, cut text, lost decimals, a unit that changes in a part, and the fields of structs."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from sentinel_dagster import Policy, Profile, Sentinel, profile
from tests.detection.batches import Daily, day, failures, finding


def tickets(seed, rows=20):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "status": random.choice(["open", "closed"], rows),
            "name": ["".join(random.choice(list("abcdefgh"), size)) for size in random.integers(4, 25, rows)],
            "price": random.lognormal(3, 0.4, rows).round(2),
        }
    )


@pytest.fixture(scope="module")
def small():
    daily = Daily(tickets(seed) for seed in range(30))
    assert not any(result.anomalies for result in daily.results)
    return daily


TODAY = tickets(30)


@pytest.mark.parametrize(
    ("changes", "sentence"),
    [
        (
            {"status": ["Ann Lee", "n/a", *TODAY["status"][2:]]},
            'status has values never seen before in at least 2 rows of 20; it had only ever held "closed" and "open".',
        ),
        ({"status": ["lost", *TODAY["status"][1:]]}, "status has values never seen before in at least 1 row of 20"),
        ({"name": TODAY["name"].str[:12]}, "name seems to be cut off at 12 characters"),
        ({"price": TODAY["price"].round()}, "price has lost decimals: none of its values has any"),
        ({"price": TODAY["price"].round(1)}, "none of its values has more than 1 decimal place"),
        ({"price": TODAY["price"] * np.where(TODAY.index < 4, 100, 1)}, "some rows may have another unit"),
        ({"price": TODAY["price"] / np.where(TODAY.index < 4, 100, 1)}, "some rows may have another unit"),
    ],
)
def test_a_fault_in_a_batch_of_twenty_rows_fails_and_says_which(small, changes, sentence):
    result = small.check(TODAY.assign(**changes))
    (anomaly,) = result.anomalies
    assert sentence in anomaly.message
    assert "Ann Lee" not in result.as_json()


def test_new_names_one_outlier_and_narrower_floats_pass(small):
    assert not any(small.check(tickets(seed)).anomalies for seed in range(30, 60))
    assert not failures(small.check(TODAY.assign(price=[9_000.5, *TODAY["price"][1:]])))
    assert not failures(small.check(TODAY.astype({"price": "float32"})))


def test_fractions_in_a_column_of_whole_numbers_fail_unless_they_are_few_or_it_had_some():
    def counts(seed):
        return pd.DataFrame({"n": np.random.default_rng(seed).integers(1, 40, 20).astype(float)})

    whole, today = [counts(seed) for seed in range(10)], counts(10)
    (anomaly,) = Daily(whole).check(today * 0.93).anomalies
    assert anomaly.message == "n has decimals in most of its values, and had only ever held whole numbers."
    assert not failures(Daily(whole).check(today.assign(n=[2.5, 0.5, *today["n"][2:]])))
    assert not failures(Daily([whole[0] + 0.5, *whole]).check(today * 0.93))


def test_a_set_with_a_long_tail_gets_new_values_in_peace():
    random = np.random.default_rng(0)
    daily = Daily(pd.DataFrame({"country": [f"c{n}" for n in random.zipf(3, 25)]}) for _ in range(100))
    assert sum(bool(result.anomalies) for result in daily.results) <= 1


def test_a_batch_without_the_few_longer_codes_is_not_cut_off():
    codes = [f"{n:06}" for n in range(100)]
    daily = Daily(pd.DataFrame({"code": [*codes, f"BANK CHARGES {n}"]}) for n in range(20))
    assert not failures(daily.check(pd.DataFrame({"code": codes})))


def test_a_new_value_that_keeps_coming_and_going_is_adopted():
    daily, rare = Daily(tickets(seed) for seed in range(15)), TODAY.assign(status=["held", *TODAY["status"][1:]])
    found = [finding([daily.record(tickets(n)), daily.record(rare)][1], "distribution") for n in range(15, 20)]
    assert [(f.status, f.resolution) for f in found] == [("fail", None)] * 3 + [("pass", "adopted"), ("pass", None)]


def test_profiles_of_the_first_release_are_history_and_can_be_judged(small):
    def released(table):
        newer = {"columns": {"__all__": {"summary": {"decimals", "longest", "piled"}}}}
        return Profile.model_validate(profile(table).model_dump(exclude=newer))

    daily = Daily([*(released(tickets(seed)) for seed in range(20)), *(tickets(seed) for seed in range(20, 26))])
    assert not any(result.anomalies for result in [*daily.results, small.check(released(TODAY))])
    assert finding(daily.check(TODAY.assign(price=TODAY["price"].round())), "distribution").rule == "decimals_lost"


def people(*fields):
    zips = pl.int_range(100).cast(pl.String).alias("zip")
    return pl.select(id=pl.int_range(100), address=pl.struct(pl.lit("Oslo").alias("city"), *fields or [zips]))


@pytest.mark.parametrize("held", [lambda table: table, pl.DataFrame.to_pandas])
@pytest.mark.parametrize(
    ("table", "check", "words"),
    [
        (people(pl.lit(None, pl.String).alias("zip")), "nulls", "address.zip is 100% null"),
        (people().with_columns(address=pl.struct(city=pl.lit("Oslo"))), "schema", "address.zip (text) was dropped"),
        (people(pl.int_range(100).alias("zip")), "schema", "address.zip changed type from text to number"),
    ],
)
def test_a_fault_in_a_struct_names_its_field(held, table, check, words):
    (anomaly,) = Daily([held(people())] * 5).check(held(table)).anomalies
    assert (anomaly.check, anomaly.column) == (check, "address.zip")
    assert words in anomaly.message


def test_fields_are_no_news_to_a_history_that_has_none():
    old = Profile.model_validate(profile(people()).model_dump(exclude={"columns": {"address": {"fields"}}}))
    assert not failures(Daily([old] * 5).check(people()))


@pytest.mark.parametrize("name", ["address", "address.zip"])
def test_a_struct_or_a_field_can_be_ignored_later(name):
    watch = Sentinel(policy=Policy(ignore=name), history=Daily([people()] * 5).watch.history)
    assert not failures(watch.check(people(pl.int_range(100).alias("zip")), at=day(5)))


def posts(seed):
    random = np.random.default_rng(seed)
    return pd.DataFrame({"kind": random.choice(["article", "video"], 30, p=[0.97, 0.03]), "score": random.random(30)})


def test_beside_a_rare_value_two_stray_rows_fail_and_one_passes():
    daily = Daily(posts(seed) for seed in range(20))
    assert not any(result.anomalies for result in daily.results)
    crawled = posts(20).assign(kind=["Artikel", "Artikel", "video", *["article"] * 27])
    assert finding(daily.check(crawled), "distribution").rule == "stray_values"
    assert not failures(daily.check(crawled[1:]))


def test_rare_values_with_like_names_are_not_each_others_spelling():
    def stops(north, south):
        areas = ["Centre"] * 100 + ["Lakeside North"] * north + ["Lakeside South"] * south + ["Docks", "Hill"] * 4
        return pd.DataFrame({"area": areas, "fare": np.linspace(1, 2, len(areas))})

    daily = Daily([stops(north=6, south=4)] * 20)
    assert not failures(daily.check(stops(north=4, south=6)))
