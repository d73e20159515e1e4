import json

import numpy as np
import pandas as pd
import pytest

from sentinel_dagster import Policy, profile
from tests.detection.batches import Daily, day, failures, finding


def sales(seed, rows=1000):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "amount": random.lognormal(3, 0.5, rows).round(2),
            "age": random.normal(45, 9, rows).round(),
            "country": random.choice(["Germany", "France", "Spain", "Italy"], rows, p=[0.4, 0.3, 0.2, 0.1]),
            "email": [f"user{n}@example.com" for n in random.integers(0, 10**6, rows)],
        }
    )


@pytest.fixture(scope="module")
def daily():
    daily = Daily(sales(seed) for seed in range(30))
    assert not any(result.anomalies for result in daily.results)
    return daily


TODAY = sales(30)
THIRD = TODAY.index % 3 == 0


@pytest.mark.parametrize(
    ("changes", "sentence"),
    [
        ({"amount": TODAY["amount"] * 100}, "amount is about 100 times its usual size"),
        ({"amount": TODAY["amount"] / 1000}, "amount is about 1/1,000 of its usual size"),
        ({"age": TODAY["age"] + 12}, "age has shifted: its median is 58, and was 45"),
        ({"age": TODAY["age"].mask(THIRD, 0)}, "age is 0 in 33% of its values"),
        ({"age": TODAY["age"].mask(THIRD, -999)}, "age is -999 in 33% of its values"),
        ({"age": TODAY["age"].mask(THIRD, np.inf)}, "age is infinite in 33% of its rows"),
        ({"age": np.inf}, "age is infinite in 100% of its rows"),
        ({"email": TODAY["email"].mask(THIRD, "n/a")}, 'email is "n/a" in 33% of its values'),
        ({"email": TODAY["email"].str.upper()}, "email is written differently"),
        ({"country": TODAY["country"].replace("Spain", "SPAIN")}, '"Spain" is now "SPAIN"'),
        ({"country": TODAY["country"].mask(TODAY.index < 100, "Peru")}, 'a new value, "Peru", in 10%'),
        ({"country": TODAY["country"].replace("Italy", "Spain")}, 'has lost "Italy"'),
        ({"age": TODAY["amount"], "amount": TODAY["age"]}, "amount and age seem to be swapped"),
    ],
)
def test_the_sentence_says_what_happened(daily, changes, sentence):
    (anomaly,) = daily.check(TODAY.assign(**changes)).anomalies
    assert anomaly.check == "distribution"
    assert sentence in anomaly.message


def test_fewer_rows_of_the_one_category_is_no_drift_and_another_category_is():
    def only(value, rows):
        return pd.DataFrame({"kind": [value] * rows})

    daily = Daily([only("a", 50)] * 30)
    assert "distribution" not in failures(daily.check(only("a", 10)))
    assert "distribution" in failures(daily.check(only("b", 50)))


def test_ids_totals_and_dates_that_keep_rising_are_no_drift():
    def ledger(n):
        table = sales(n, 500)[["amount"]]
        return table.assign(
            id=np.arange(500) + 500 * n,
            total=table["amount"].cumsum() + 11_400 * n,
            at=pd.date_range(day(n), periods=500, freq="min"),
            epoch=day(n).timestamp() + np.arange(500) * 60,
            date=f"{day(n):%F}",
            month=day(n).month,
        )

    assert [a.message for result in Daily(map(ledger, range(65))).results for a in result.anomalies] == []


def periods(first, last):
    """The rows of these days, counted from 10 December 2023."""
    times = pd.Timestamp("2023-12-10") + pd.to_timedelta(np.repeat(np.arange(first, last + 1), 200), "D")
    spellings = {"period": "%Y-%m", "month_name": "%B", "short": "%b %Y", "iso_week": "%G-W%V", "date": "%F"}
    spellings |= {"year": "%Y", "us_date": "%m/%d/%Y", "file": "orders_%Y%m%d.csv"}
    return pd.DataFrame(
        {name: times.strftime(spelling) for name, spelling in spellings.items()}
        | {
            "order_month": times.month,
            "day_of_year": times.dayofyear,
            "dow": times.dayofweek,
            "is_weekend": times.dayofweek >= 5,
            "WeekOfYear": times.strftime("%V").astype(int),
            "q": "Q" + times.quarter.astype(str),
        }
    ).assign(token=np.random.default_rng(last).random(len(times)))


@pytest.mark.parametrize("days", [1, 7, 1000], ids=["one day, loaded late", "the last week", "appended"])
def test_columns_that_name_the_period_or_the_load_may_move_on(days):
    daily = Daily(periods(max(n + 1 - days, 0), n) for n in range(10, 30))
    assert [anomaly.message for result in daily.results for anomaly in result.anomalies] == []


@pytest.mark.parametrize(
    ("column", "spoil"),
    [
        ("period", lambda table: table.period.mask(table.token < 0.3, "unknown")),
        ("period", lambda table: table.period.mask(table.token < 0.3, table.token.astype(str))),
        ("period", lambda table: table.short),
        ("order_month", lambda table: table.order_month * 0),
        ("file", lambda table: table.file.mask(table.token < 0.5, "")),
    ],
    ids=["placeholder", "strays", "another spelling", "zero", "no file"],
)
def test_a_period_that_is_spoiled_is_still_a_fault(column, spoil):
    daily, table = Daily(periods(n, n) for n in range(15)), periods(15, 15)
    assert finding(daily.check(table.assign(**{column: spoil(table)})), "distribution").column == column


@pytest.mark.parametrize("rows", [10, 300, 5000])
def test_a_row_number_does_not_repeat_the_volume_alarm(rows):
    daily = Daily(pd.DataFrame({"id": range(1000 + n % 5)}) for n in range(20))
    assert failures(daily.check(pd.DataFrame({"id": range(rows)}))) == {"volume"}


def test_one_value_a_batch_may_wander_but_not_change_its_unit():
    rates = 1.1 * np.cumprod(np.random.default_rng(0).normal(1, 0.005, 40))
    daily = Daily(pd.DataFrame({"id": range(50), "rate": rate}) for rate in rates)
    assert not any(result.anomalies for result in daily.results)
    assert failures(daily.check(pd.DataFrame({"id": range(50), "rate": 110.0}))) == {"distribution"}


def test_an_accepted_change_of_unit_is_the_new_normal():
    daily = Daily([*map(sales, range(10)), TODAY.assign(amount=TODAY["amount"] * 100)])
    daily.watch.accept()
    assert not daily.check(sales(31).eval("amount = amount * 100")).anomalies
    assert finding(daily.check(sales(31)), "distribution").rule == "rescaled"


def test_no_rare_private_or_ignored_value_is_stored():
    table = TODAY.assign(
        city=["Lyon"] * 998 + ["Tinytown"] * 2, diagnosis="asthma", salary=73_915.0, secret="swordfish"
    )
    stored = profile(table, policy=Policy(private=["diagnosis", "salary"], ignore=["secret"])).model_dump_json()
    assert "Lyon" in stored
    assert [text for text in ("Tinytown", "@example", "asthma", "73915", "swordfish") if text in stored] == []


def test_a_private_column_is_still_judged():
    daily = Daily(map(sales, range(10)), private=["amount"])
    assert failures(daily.check(TODAY.assign(amount=TODAY["amount"] * 100))) == {"distribution"}


@pytest.mark.parametrize("kind", ["numbers", "long categories", "short categories"])
def test_a_profile_of_20_columns_stays_under_16_kb(kind):
    random = np.random.default_rng(0)
    values = {
        "numbers": -random.lognormal(-20, 3, 20_000),
        "long categories": [f'"Ünïcode" category number {n}' for n in range(60)],
        "short categories": [str(n) for n in range(60)],
    }[kind]
    table = pd.DataFrame({f"a_descriptive_name_{n}": random.choice(values, 20_000) for n in range(20)})
    assert len(json.dumps(profile(table).pack())) < 16_000
