"""How bad columns and partitions travel."""

from sentinel_dagster.incidents.propagation import columns_hit, parents_first, partitions_reached
from sentinel_dagster.records.alerts.graph import Graph

DIAMOND = Graph({"a": [], "b": ["a"], "c": ["a", "d"], "d": ["b"], "e": ["c"]})


def test_an_asset_comes_after_all_its_parents_however_near_it_is():
    assert parents_first(DIAMOND, "a") == ["b", "d", "c", "e"]


def test_cycles_and_self_dependencies_lose_no_asset():
    graph = Graph({"a": ["a", "c"], "b": ["a", "b", "c"], "c": ["b"]})
    assert parents_first(graph, "a") == ["b", "c"]


def test_partitions_come_by_every_path_and_one_unpartitioned_step_taints_them_all():
    def step(parent, child, keys):
        return None if child == "e" else frozenset(key + child for key in keys)

    reached = partitions_reached(DIAMOND, "a", frozenset("1"), step)
    assert (reached["c"], reached["e"]) == ({"1c", "1bdc"}, None)


def test_a_column_is_followed_through_renames_in_any_letter_case():
    lineage = {"b": {"cost": [("a", "PRICE")], "id": [("a", "id")]}, "d": {"total": [("b", "cost")]}}
    hit = columns_hit(DIAMOND, "a", ["price"], lineage)
    assert (hit["b"], hit["d"]) == ({"cost"}, {"total"})


def test_below_a_safe_asset_all_is_safe_and_without_lineage_nothing_is():
    hit = columns_hit(DIAMOND, "a", ["price"], {"b": {"id": [("a", "id")]}, "e": {"id": [("c", "id")]}})
    assert hit == {"b": set(), "d": set(), "c": None, "e": None}


def test_lineage_that_leaves_out_a_parent_proves_nothing():
    assert columns_hit(DIAMOND, "a", ["price"], {"b": {"id": [("elsewhere", "id")]}})["b"] is None
