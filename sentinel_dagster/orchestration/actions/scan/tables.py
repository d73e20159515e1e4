"""Lists the tables that a scan reads, each with the policy that its `meta` gives it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ....records.alerts.graph import Graph
from ....records.relations import Key
from ....records.settings.policy import Policy
from ....relations.from_dbt import DbtRelations
from ...capture.stored.location import Location
from ...capture.stored.measure import policy_at
from ...definitions.dbt_nodes import nodes_of
from ...definitions.policies import POLICY_METADATA, as_policy


@dataclass(frozen=True)
class Table:
    name: str
    """The name that a person knows it by: "orders" for a model, and "shop.orders" for a source."""
    location: Location
    policy: Policy


def tables_of(
    manifest: Mapping[str, Any], selected: Sequence[str], relations: DbtRelations
) -> tuple[dict[str, Table], Graph]:
    """Gives the selected tables and the sources that they read, by unique id and parents first, and their lineage."""
    nodes = nodes_of(manifest)
    graph = Graph({node: relations.stored_parents(node) for node in nodes})
    wanted = {*selected, *(parent for node in selected for parent in graph.parents[node] if nodes[parent].is_source)}
    tables = {}
    for unique_id in (each for each in graph.parents_first if each in wanted):
        node, name = nodes[unique_id], unique_id.split(".", 2)[2]
        policy = as_policy(node.meta.get(POLICY_METADATA, True), f"the dbt meta of {name}")
        if policy and node.config.get("materialized") not in ("view", "ephemeral"):
            location = Location(node.properties["relation_name"], time_column=node.time_column)
            declared = [Key(columns=tuple(policy.key), found_by="dbt")] if policy.key else []
            hinted = policy.with_hints(keys=[*declared, *relations.keys(unique_id)], in_depth=True).with_marked(
                node.private_columns
            )
            # A declared key is counted as a learned one is, so that its repeats can be told by day.
            tables[unique_id] = Table(name, location, policy_at(location, hinted).model_copy(update={"key": ()}))
    return tables, graph
