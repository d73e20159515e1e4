"""The queries for repeated keys and for orphans, which must agree in every database."""

import math
from datetime import date, datetime

import pytest
from google.cloud.bigquery import QueryJobConfig

import sentinel_dagster as sentinel
from sentinel_dagster.profiling import profile_partitions, scope
from sentinel_dagster.profiling.sql.references import ParentTable
from sentinel_dagster.records.relations import Key, OrphanCount, Reference
from tests.support.bigquery import BigQuery


def test_repeats_beyond_the_sample_are_counted_in_the_database(database, monkeypatch):
    monkeypatch.setattr(scope, "SAMPLE_ROWS", 200)
    monkeypatch.setattr(scope, "MIN_SAMPLE_ROWS", 200)
    ids = [*range(2**60, 2**60 + 600), 2**60, 2**60, None, None]
    table = database.load({"big id": ids, "code": [f"C{n}" for n in range(len(ids))]})
    previous = sentinel.Profile(
        keys=[Key(columns=[name], found_by="data", has_held=True) for name in ("big id", "code")]
    )
    big, code = sentinel.profile(table, policy=sentinel.Policy().after(previous)).keys
    assert (big.repeats, code.columns, code.repeats) == (2, ("code",), 0)
    assert [tuple(row) for row in database.run(big.query)] == [(2**60, 3)]


@pytest.mark.parametrize("shops", [[1, 1, 2, 3, None], ["1", "1", "2", "3", None]], ids=["numbers", "text"])
def test_orphans_of_a_composite_reference_are_counted_once_and_nulls_are_none(database, shops):
    parent = database.load({"Shop": shops, "till": ["a", "a", "a", "b", "z"]}, name="tills")
    child = database.load({"shop no": [1, 1, 2, 2, 2, 9, None], "till": [*"aaabbzz"]})
    reference = Reference(
        columns=["shop no", "TILL"], parent="tills", parent_columns=["shop", "till"], found_by="policy"
    )
    policy = sentinel.Policy().with_hints(references=lambda _: [(reference, ParentTable(lambda: parent, {}))])
    [found] = sentinel.profile(child, policy=policy).references
    assert found.count == OrphanCount(rows=6, values=4, orphan_rows=3, orphan_values=2, parent_keys=3), found.problem
    assert sorted(tuple(row) for row in database.run(found.query)) == [(2, "b"), (2, "b"), (9, "z")]


def orphans(child, parent, known=None):
    reference = Reference(columns=["ref"], parent="parent", parent_columns=["id"], found_by="policy")
    table = ParentTable(lambda: parent, {} if known is None else known)
    policy = sentinel.Policy(scan="full").with_hints(references=lambda _: [(reference, table)])
    return sentinel.profile(child, policy=policy).references[0]


@pytest.mark.parametrize(
    ("own", "keys"),
    [
        ([1.0, 2.0, 2.5, math.nan], [1, 2]),
        ([1.0, 2.0, 2.5], ["1", "2"]),
        ([datetime(2024, 1, day, 9) for day in (1, 2, 3)], [date(2024, 1, 1), date(2024, 1, 2)]),
    ],
    ids=["NaN is null", "floats and text", "times and dates"],
)
def test_values_of_different_types_match(database, own, keys):
    found = orphans(database.load({"ref": own}), database.load({"id": keys}, name="keys"))
    assert (found.problem, found.count.rows, found.count.orphan_rows) == (None, 3, 1)
    assert len(database.run(found.query)) == 1


@pytest.mark.parametrize("database", ["duckdb", "postgres"], indirect=True)
def test_an_enum_matches_text_and_tells_partitions_apart(database):
    database.run(
        "create type size as enum ('s', 'm')", "create table t (ref size)", "insert into t values ('s'), ('m')"
    )
    child = sentinel.SqlTable("t", database.connection)
    assert orphans(child, database.load({"id": ["s", "xl"]}, name="sizes")).count.orphan_rows == 1
    assert profile_partitions(child, "ref", {"s": "s"})["s"].rows == 1


def test_bigquery_refuses_no_query_of_a_table_that_requires_a_partition_filter():
    client, days, known = BigQuery(), [date(2024, 1, 1)] * 2, {}
    client.load("child", {"day": days, "ref": [1, 2]}, "day")
    client.load("plain", {"id": [1]})
    client.load("guarded", {"day": days, "id": [1, 3]}, "day")
    child, plain, guarded = (sentinel.SqlTable(f"shop.{name}", client) for name in ("child", "plain", "guarded"))
    assert len(client.query(orphans(child, plain).query, QueryJobConfig()).result()) == 1
    assert all("needs a partition filter" in orphans(child, guarded, known).problem for _ in range(2))
    assert client.refused == []
