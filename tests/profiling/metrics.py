"""A small table, SQL that people write about it, and what each should give."""

import math
from datetime import date
from decimal import Decimal

import pyarrow as pa
import pytest

ORDERS = pa.table(
    {
        "amount": [10.0, 20.0, 60.0, math.nan],
        "price": pa.array([Decimal("0.10"), Decimal("0.20"), None, Decimal("1.00")], pa.decimal128(9, 2)),
        "refunded": [True, False, False, None],
        "shop": ["a", "a", "b", "c"],
        "Unit Count": [1, 2, 3, 5],
        "day": [date(2024, 1, n) for n in (1, 1, 2, 9)],
        "address": [{"zip": "1"}, {"zip": None}, {"zip": "2"}, None],
    }
)
GOOD = {
    "sum(amount)": 90,
    "SUM(AMOUNT) as revenue;": 90,
    "sum(price)": 1.3,
    "count(*)": 4,
    "count(amount)": 3,
    "avg(case when refunded then 1.0 else 0.0 end)": 0.25,
    "count(distinct shop)": 3,
    "count(distinct shop, day)": 3,
    "sum(amount) filter (where shop in ('a', 'c')) -- the old shops": 30,
    "count_if(refunded)": 1,
    "median(amount)": 20,
    'percentile_cont(0.5) within group (order by "Unit Count")': 2.5,
    'quantile_cont("unit count", 0.5) * 2': 5,
    "sum(`Unit Count`) / count(*)": 2.75,
    "avg(refunded::int)": 1 / 3,
    "sum(amount) / nullif(count(*) - 4, 0)": None,
    "date_diff('day', min(day), max(day))": 8,
    "count(address.zip)": 2,
    "max(amount) > 50": 1,
}
BAD = {
    "sum(amont)": "no column 'amont'. Did you mean 'amount'?",
    "sum(amount": "can't be read",
    "sum('amount)": "a quote is left open",
    "amount * 2": "a value for each row",
    "sum(amount) over ()": "a value for each row",
    "summ(amount)": "summ",
    "max(shop)": "gives a str",
    "sum(cast(shop as int))": "…",
    "select sum(amount) from orders": "with no query in it",
    "sum(amount); drop table t0": "with no query in it",
    "max(columns(*))": "named columns",
    "max(reflect('java.lang.Math', 'random'))": "reflect",
}


def assert_measured(profile):
    assert profile.metrics == pytest.approx(GOOD)
    assert {sql: text for sql, text in profile.metric_problems.items() if BAD[sql] not in text} == {}
    assert set(profile.metric_problems) == set(BAD)
