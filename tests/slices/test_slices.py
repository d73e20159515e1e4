"""A failed batch names the slice that explains it, and none where none does."""

import logging
import re
from datetime import date, timedelta

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from sentinel_dagster import Policy, Sentinel, profile
from sentinel_dagster.profiling.scope import SAMPLE_ROWS
from sentinel_dagster.slices import source
from tests.support.databases import DATABASES, Spy, connected
from tests.support.spark import local_session

SHOP = 'O\'Neil "100%" \\ --'
COLUMN = 'sh"op'
TODAY = date(2024, 1, 9)


def sales(seed=99, rows=1000):
    random = np.random.default_rng(seed)
    shops = random.choice([SHOP, "north", "south", "west"], rows, p=[0.3, 0.3, 0.2, 0.2])
    channels = random.choice(["app", "till", "web"], rows)
    prices = random.normal(50, 5, rows).round(2)
    return pd.DataFrame({"id": np.arange(rows), COLUMN: shops, "channel": channels, "price": prices})


def watching(make=sales, **policy):
    watch = Sentinel(policy=Policy(**policy))
    for day in range(8):
        watch.record(make(day), at=date(2024, 1, 1) + timedelta(day))
    return watch


@pytest.fixture(scope="module")
def watch():
    return watching()


def anomaly(watch, table, check):
    return next(each for each in watch.check(table, at=TODAY).anomalies if each.check == check)


def priced(table, rows, factor):
    return table.assign(price=table.price.mask(rows, table.price * factor))


TABLE = sales()
IN_SHOP = TABLE[COLUMN] == SHOP
NULLS = priced(TABLE, IN_SHOP, np.nan)
MORE = sales(7)[lambda t: t[COLUMN] == SHOP].assign(id=lambda t: t.id + 1000)
FAULTS = {
    "nulls": ("nulls", NULLS),
    "unit": ("distribution", priced(TABLE, IN_SHOP, 100)),
    "zeros": ("distribution", priced(TABLE, IN_SHOP, 0)),
    "twice": ("duplicates", pd.concat([TABLE, TABLE[IN_SHOP]])),
    "lost": ("volume", TABLE[~IN_SHOP]),
    "thinned": ("volume", TABLE[~IN_SHOP | (TABLE.id < 100)]),
    "added": ("volume", pd.concat([TABLE, MORE, MORE.assign(id=MORE.id + 1000)])),
}


@pytest.mark.parametrize("check, table", FAULTS.values(), ids=FAULTS)
def test_the_slice_is_named_and_its_predicate_selects_it(watch, check, table):
    found = anomaly(watch, table, check)
    assert (found.where, found.query) == ({COLUMN: SHOP}, None)
    assert f"where {COLUMN} = 'O''Neil" in found.message
    assert len(duckdb.from_df(table).filter(found.predicate)) == (table[COLUMN] == SHOP).sum()


def test_the_sentence_puts_the_slice_between_what_was_found_and_what_was_expected(watch):
    north = TABLE[COLUMN] == "north"
    found = anomaly(watch, priced(TABLE, north, np.nan), "nulls")
    rows = north.sum()
    assert found.message.startswith(
        f"price is {rows / 1000:.0%} null: all of it where {COLUMN} = 'north' ({rows} rows); expected at most"
    )


def test_a_sentence_that_names_the_lost_value_does_not_name_it_again(watch):
    found = anomaly(watch, TABLE[TABLE[COLUMN] != "west"], "distribution")
    assert (found.where, found.message.count("west")) == ({COLUMN: "west"}, 1)


def test_two_columns_name_a_corner(watch):
    found = anomaly(watch, priced(TABLE, IN_SHOP & (TABLE.channel == "app"), np.nan), "nulls")
    assert found.where == {COLUMN: SHOP, "channel": "app"}


SCATTERED = TABLE.id % 4 == 0
NOWHERE = {
    "nulls": (priced(TABLE, SCATTERED, np.nan), 250),
    "two shops": (
        priced(TABLE, TABLE[COLUMN].isin(["south", "west"]), np.nan),
        TABLE[COLUMN].isin(["south", "west"]).sum(),
    ),
    "zeros": (priced(TABLE, SCATTERED, 0), 250),
    "unit": (priced(TABLE, TABLE.id >= 0, 100), 1000),
    "renamed": (TABLE.replace({COLUMN: {SHOP: "east"}}), IN_SHOP.sum()),
    "twice": (pd.concat([TABLE, TABLE[SCATTERED]]), None),
    "lost": (TABLE[SCATTERED], None),
}


@pytest.mark.parametrize("table, suspects", NOWHERE.values(), ids=NOWHERE)
def test_no_slice_is_named_where_none_explains_it(watch, table, suspects):
    anomalies = watch.check(table, at=TODAY).anomalies
    assert anomalies and not any(each.where for each in anomalies)
    predicate = anomalies[0].predicate
    assert (predicate and len(duckdb.from_df(table).filter(predicate))) == suspects


@pytest.mark.parametrize("factor, words", [(100, "about 100 times"), (0.01, "about 1/100 of")])
def test_a_slices_new_unit_is_given_as_its_own_factor_and_is_as_slow_to_be_adopted(factor, words):
    watch = watching()
    for days in range(5):
        table = sales(50 + days)
        result = watch.record(priced(table, table[COLUMN] == "south", factor), at=TODAY + timedelta(days))
        [found] = result.anomalies
        assert (found.where, found.severity) == ({COLUMN: "south"}, "HIGH")
        assert found.message.startswith(f"price is {words} its usual size in some rows: the change is where")


def test_a_slice_that_always_had_nulls_is_not_blamed_for_new_ones_everywhere():
    def unpriced_in_the_west(seed):
        table = sales(seed, 200)
        return priced(table, (table[COLUMN] == "west") & (table.id % 10 > 0), np.nan)

    watch = watching(unpriced_in_the_west)
    for seed in range(20, 30):
        table = unpriced_in_the_west(seed)
        assert anomaly(watch, priced(table, table.id % 4 == 0, np.nan), "nulls").where == {}


def test_one_orders_lines_are_blamed_on_that_order_and_not_on_its_country():
    def orders(seed):
        order = np.arange(600) // 30
        countries = np.where(order < 2, "Spain", "France")
        codes = np.array(list(map("".join, np.random.default_rng(seed).choice(list("abcdefgh"), (20, 5)))))
        return pd.DataFrame({"order": codes[order], "country": countries, "price": 1.5})

    watch, table = watching(orders), orders(9)
    assert anomaly(watch, priced(table, table.country == "Spain", np.nan), "nulls").where == {}
    assert anomaly(watch, priced(table, table.index < 30, np.nan), "nulls").where == {"order": table.order[0]}


def test_a_private_column_is_never_named():
    watch = watching(private=COLUMN)
    for _, table in FAULTS.values():
        batch = watch.check(table, at=TODAY)
        assert batch.anomalies and "Neil" not in batch.model_dump_json()


@pytest.mark.parametrize(
    "owners",
    [
        np.where(TABLE.id < 9, "rare", "common"),
        np.where(TABLE.id < 100, "one of many", TABLE.id.astype(str)),
        np.where(TABLE.id < 100, 4_111_111_111, 1),
    ],
    ids=["few rows", "many values", "long number"],
)
def test_a_value_that_could_be_one_persons_is_never_named(owners):
    table = priced(TABLE, owners == owners[0], np.nan).assign(owner=owners)
    assert anomaly(Sentinel(policy=Policy(max_null_rate=0)), table, "nulls").where == {}


def test_a_segments_own_finding_has_its_slice():
    anomalies = watching(segment_by="channel").check(TABLE[TABLE.channel != "app"], at=TODAY).anomalies
    assert [each.where for each in anomalies if each.segment] == [{"channel": "app"}]


def test_a_table_that_is_larger_than_the_sample():
    table = sales(rows=4 * SAMPLE_ROWS)
    in_shop = table[COLUMN] == SHOP
    spoiled = pd.concat([table, table[in_shop]], ignore_index=True)
    spoiled.loc[spoiled[COLUMN] == "west", "price"] = np.nan
    watch = Sentinel(policy=Policy(key="id", max_null_rate=0, skip="distribution"))
    assert anomaly(watch, spoiled, "duplicates").where == {COLUMN: SHOP}
    assert re.search(r"= 'west' \(about (39|40|41),000 rows\)", anomaly(watch, spoiled, "nulls").message)


@pytest.mark.parametrize("values", [[True, False], [3, 4], [date(2024, 1, 1), date(2024, 1, 2)]])
def test_a_flag_a_code_or_a_date_can_name_a_slice(values):
    table = pa.table({"kind": values * 50, "price": [None, 1.5] * 50})
    found = anomaly(Sentinel(policy=Policy(max_null_rate=0)), table, "nulls")
    assert str(found.where["kind"]) == str(values[0])
    assert len(duckdb.from_arrow(table).filter(found.predicate)) == 50


def test_polars_and_files_are_read_again_but_not_a_plan_that_may_not_be(watch, tmp_path):
    NULLS.to_parquet(path := tmp_path / "sales.parquet")
    for table in (pl.from_pandas(NULLS), pl.scan_parquet(path), path):
        assert anomaly(watch, table, "nulls").where == {COLUMN: SHOP}
    once = Sentinel(policy=Policy(rerun_lazy=False), history=watch.history)
    assert anomaly(once, pl.scan_parquet(path), "nulls").predicate is None


def test_spark_gets_a_predicate_in_its_own_sql(watch):
    frame = local_session().createDataFrame(pa.Table.from_pandas(NULLS))
    assert frame.where(anomaly(watch, frame, "nulls").predicate).count() == IN_SHOP.sum()


@pytest.mark.parametrize("dialect", DATABASES)
def test_a_warehouse_table_gets_a_query_of_the_spoiled_rows(watch, dialect, request):
    with connected(dialect, request) as database:
        prices = pa.array(NULLS.price.to_numpy(), from_pandas=False)  # NaN, which is not NULL in SQL.
        table = database.load(pa.Table.from_pandas(NULLS).set_column(3, "price", prices))
        found = anomaly(watch, table, "nulls")
        assert found.where == {COLUMN: SHOP}
        selected = database.run(f"select * from t where {found.predicate}")
        assert sorted(row[0] for row in selected) == TABLE.id[IN_SHOP].tolist()
        assert [row[1] for row in database.run(found.query)] == [SHOP] * 100

        repeated = database.load({"id": [1, 2, 2, 2, 3]}, where='"id" > 1')
        assert database.run(anomaly(Sentinel(policy=Policy(key="id")), repeated, "duplicates").query) == [(2, 3)]


TIMES = {
    "date": lambda times: times.dt.date,
    "timestamp": lambda times: times,
    "zoned": lambda times: times.dt.tz_localize("Asia/Tokyo"),
}


def loads(last, times):
    """Twenty loads and more, in each of which a twentieth of the prices are null."""
    table = pd.concat([sales(n).assign(id=lambda t, n=n: t.id + 1000 * n) for n in range(21 + last)], ignore_index=True)
    moments = pd.Timestamp("2023-12-12") + pd.to_timedelta(table.id * 86_400_000 // 1000, "ms")
    return priced(table, table.id % 20 == 0, np.nan).assign(at=TIMES[times](moments))


@pytest.mark.parametrize("factor, check", [(np.nan, "nulls"), (100, "distribution")])
@pytest.mark.parametrize("times", TIMES)
@pytest.mark.parametrize("dialect", [None, "duckdb", "postgres"])
def test_the_suspect_rows_of_an_appended_table_are_in_its_newest_load(dialect, times, factor, check, request):
    watch, table = watching(lambda day: loads(day, times)), loads(8, times)
    spoiled = (table.id >= 28_000) & (table[COLUMN] == SHOP)
    table = priced(table, spoiled, factor)
    if dialect:
        with connected(dialect, request) as database:
            found = anomaly(watch, database.load(pa.Table.from_pandas(table)), check)
            selected = database.run(f"select id from t where {found.predicate}")
    else:
        found = anomaly(watch, table, check)
        selected = duckdb.from_df(table).filter(found.predicate).select("id").fetchall()
    assert found.where == {COLUMN: SHOP}
    assert sorted(row[0] for row in selected) == table.id[spoiled].tolist()


def test_old_duplicates_do_not_explain_a_large_load():
    def appended(rows):
        table = sales(0, 40_000)[:rows]
        return pd.concat([table, table[table[COLUMN] == SHOP][: rows // 8]])

    watch = watching(lambda day: appended(20_000 + 1000 * day))
    table = appended(31_000)
    found = anomaly(watch, pd.concat([table, table[table[COLUMN] == SHOP][-4200:-4000]]), "volume")
    assert (found.where, "repeated" in found.message) == ({}, False)


def test_a_failure_costs_one_more_statement_and_a_pass_none(watch, request):
    with connected("duckdb", request) as database:
        for table, policy, reads in ((TABLE, {}, 2), (NULLS, {}, 3), (TABLE[:10], {"scan": "metadata"}, 1)):
            database.load(pa.Table.from_pandas(table))
            spy = Spy(database)
            batch = Sentinel(policy=Policy(**policy), history=watch.history).check(spy.table(), at=TODAY)
            assert (len(spy.reads()), bool(batch.anomalies)) == (reads, table is not TABLE)


def test_a_table_that_has_changed_meanwhile_keeps_its_finding_and_logs_why(watch, monkeypatch, caplog):
    engine_for = source.engine_for
    monkeypatch.setattr(source, "engine_for", lambda table, *more: engine_for(table[:500], *more))
    with caplog.at_level(logging.WARNING):
        assert anomaly(watch, NULLS, "nulls") == anomaly(watch, profile(NULLS), "nulls")
    assert "Read again, the table has 500 rows, and not 1,000" in caplog.text
