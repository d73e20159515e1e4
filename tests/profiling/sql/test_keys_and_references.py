"""The queries for repeated keys and for orphans, which must agree in every database."""

import pytest

import sentinel_dagster as sentinel
from sentinel_dagster.profiling import scope
from sentinel_dagster.profiling.sql.references import ParentTable
from sentinel_dagster.records.relations import Key, OrphanCount, Reference


def test_repeats_beyond_the_sample_are_counted_in_the_database(database, monkeypatch):
    monkeypatch.setattr(scope, "SAMPLE_ROWS", 200)
    monkeypatch.setattr(scope, "MIN_SAMPLE_ROWS", 200)
    ids = [*range(2**60, 2**60 + 600), 2**60, 2**60, None, None]
    table = database.load({"Big id": ids, "code": [f"C{n}" for n in range(len(ids))]})
    previous = sentinel.Profile(
        keys=[Key(columns=[name], found_by="data", has_held=True) for name in ("Big id", "code")]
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
