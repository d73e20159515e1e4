"""pandas, Polars and Spark split the same table in the same way."""

from collections import Counter
from datetime import UTC, date, datetime

import pandas as pd
import polars as pl
import pytest

from sentinel_dagster import quarantine
from sentinel_dagster.features.quarantine.counts import RowCounts
from sentinel_dagster.features.quarantine.splitting import apply_rules
from sentinel_dagster.profiling.partitions import Split
from tests.support.spark import from_arrow, local_session

ORDERS = pl.DataFrame(
    {
        "id": [1, 2, 3, 4, 5, 6],
        "amount": [5.0, -1.0, None, float("nan"), 7.0, 0.0],
        "e mail": ["a@x", "b@x", "c@x", "d", None, "f@x"],
        "source": ["web", "web", "app", "app", None, "web"],
        "day": [date(2024, 1, n) for n in (1, 1, 2, 2, 3, 3)],
        "at": [datetime(2024, 1, n, 23, 59, 59, 5, tzinfo=UTC) for n in (1, 1, 2, 2, 3, 3)],
    }
)
RULES = {"positive": "amount > 0", "email": "`e mail` like '%@%'"}
ENGINES = {
    "pandas": pl.DataFrame.to_pandas,
    "polars": pl.DataFrame.clone,
    "lazy": pl.DataFrame.lazy,
    "spark": lambda table: from_arrow(local_session(), table.to_arrow()),
}


@pytest.fixture(params=ENGINES)
def held(request):
    return ENGINES[request.param]


def column(table, name):
    if isinstance(table, pd.DataFrame):
        return table[name].tolist()
    if isinstance(table, pl.DataFrame | pl.LazyFrame):
        return table.lazy().collect()[name].to_list()
    return [row[0] for row in table.select(name).collect()]


def test_null_and_nan_reject_and_each_rejected_row_names_its_rules(held):
    table = held(ORDERS)
    split = quarantine(table, rules=RULES, by="source")

    assert type(split.valid) is type(split.rejected) is type(table)
    assert column(split.valid, "id") == [1]
    assert dict(zip(column(split.rejected, "id"), column(split.rejected, "broken_rules"), strict=True)) == {
        2: "positive",
        3: "positive",
        4: "positive, email",
        5: "email",
        6: "positive",
    }
    assert split.counts == RowCounts(rows=6, rejected=5, rules={"positive": 4, "email": 2})


def test_counts_by_source_and_partition_agree(held):
    results = apply_rules(held(ORDERS), RULES, "source")
    days = {str(n): (datetime(2024, 1, n, tzinfo=UTC), datetime(2024, 1, n + 1, tzinfo=UTC)) for n in (1, 2)}

    assert results.groups(by_source=True)[0, "(null)"] == RowCounts(rows=1, rejected=1, rules={"email": 1})
    assert results.groups(by_source=True, partitions=Split.of("at", days)) == {
        (0, "web"): RowCounts(rows=2, rejected=1, rules={"positive": 1}),
        (1, "app"): RowCounts(rows=2, rejected=2, rules={"positive": 2, "email": 1}),
    }


def test_common_predicates_mean_the_same(held):
    broken_by = {
        "amount is not null": [3, 4],
        "amount is null or amount between 0 and 5": [2, 5],
        '"e mail" is not null': [5],
        "SOURCE in ('web', 'shop')": [3, 4, 5],
        "source not in ('web')": [1, 2, 5, 6],
        "id / 2 > 0.75 -- no integer division": [1],
        "id / nullif(amount, 0) > 0": [2, 3, 4, 6],
        "day >= '2024-01-02'": [1, 2],
        "at < '2024-01-03' and at <= now()": [5, 6],
        "`e mail` rlike '^[a-c]@'": [4, 5, 6],
        "try_cast(source as int) is null": [],
        "row_number() over (partition by day order by id) = 1": [2, 4, 6],
        "true": [],
        "null": [1, 2, 3, 4, 5, 6],
    }
    rejected = quarantine(held(ORDERS), rules={str(n): sql for n, sql in enumerate(broken_by)}).rejected
    names = sorted(zip(column(rejected, "id"), column(rejected, "broken_rules"), strict=True))

    found = {sql: [id for id, broke in names if str(n) in broke.split(", ")] for n, sql in enumerate(broken_by)}
    assert found == broken_by


def test_an_empty_table_splits_into_two_empty_ones(held):
    split = quarantine(held(ORDERS.clear()), rules=RULES, by="source")

    assert column(split.valid, "id") == column(split.rejected, "broken_rules") == []
    assert split.counts.rate == 0


@pytest.mark.parametrize(
    ("sql", "error"),
    [
        ("amuont > 0", "rule 'bad' names the column 'amuont', which the table lacks. Did you mean 'amount'"),
        ("amount >", "rule 'bad' .* is not a SQL expression"),
        ("amount > 0 junk", "rule 'bad' "),
        ("amount + 1", "must be true or false for each row"),
        ("max(amount) > 0", "one value for the whole table"),
        ("frobnicate(amount)", "rule 'bad' .*frobnicate"),
    ],
)
def test_a_bad_rule_is_named_with_its_cause(held, sql, error):
    with pytest.raises(ValueError, match=error):
        quarantine(held(ORDERS), rules={"fine": "id > 0", "bad": sql})


def test_an_error_on_a_value_does_not_quote_it(held):
    if held is ENGINES["spark"]:
        local_session().conf.set("spark.sql.ansi.enabled", "true")  # The default from Spark 4 on.
    with pytest.raises(ValueError, match=r"rule 'number' .* TRY_CAST") as caught:
        quarantine(held(ORDERS), rules={"number": "cast(`e mail` as int) > 0"})

    assert "a@x" not in str(caught.value)
    assert caught.value.__suppress_context__


def test_an_unknown_source_column_and_a_taken_name_are_refused(held):
    with pytest.raises(ValueError, match=r"by names the column 'sorce'.*Did you mean 'source'"):
        quarantine(held(ORDERS), rules=RULES, by="sorce")
    with pytest.raises(ValueError, match="drop or rename it"):
        quarantine(held(ORDERS.rename({"day": "broken_rules"})), rules=RULES)


def test_spark_keeps_the_schema_and_nan_and_loses_no_row_of_a_plan_that_differs_each_run():
    table = local_session().range(500).selectExpr("id", "java_method('java.lang.Math', 'random') as luck")
    table = table.selectExpr("*", "double('nan') as `a.b`", "1 as twice", "2 as twice")
    split = quarantine(table, rules={"lucky": "double(luck) < 0.5 and `a.b` is null"})

    valid, rejected = column(split.valid, "id"), column(split.rejected, "id")
    assert Counter(valid + rejected) == Counter(range(500))
    assert 0 < split.counts.rejected == len(rejected) < 500
    assert split.valid.schema == table.schema
    assert str(split.valid.first()["a.b"]) == "nan"
