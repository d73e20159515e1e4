"""Decides which dbt sources are read with no setting, under what policy, and after which models."""

from collections.abc import Collection, Mapping
from datetime import timedelta

from ...records.alerts.graph import Graph
from ...records.columns import find_column
from ...records.settings.policy import Policy
from .dbt_nodes import DbtNode

_GENERAL_FIELDS = {
    *("skip", "sensitivity", "z_threshold", "max_history", "ignore_dates", "holidays", "allow_empty"),
    *("private", "public", "ignore", "never_learn", "connection", "scan", "query_timeout"),
}
"""What a source takes from the project's policy. A key or a budget there was written with the models in mind."""


def readers_of_sources(graph: Graph, nodes: Mapping[str, DbtNode], monitored: Collection[str]) -> dict[str, list[str]]:
    """Gives, for each dbt source, the monitored models that read it directly or through views, parents first."""
    above: dict[str, set[str]] = {}
    readers: dict[str, list[str]] = {}
    for asset in (name for name in graph.parents_first if name in nodes):
        if nodes[asset].is_source:
            above[asset] = {asset}
            continue
        sources = set().union(*(above.get(parent, ()) for parent in graph.parents[asset]))
        for source in sources if asset in monitored else ():
            readers.setdefault(source, []).append(asset)
        if nodes[asset].config.get("materialized") == "view" or asset not in monitored:
            above[asset] = sources
    return readers


def default_source_policy(project_policy: Policy, readers: Collection[Policy]) -> Policy:
    """Gives the policy of a source that has none of its own. It is scanned only if a model that reads it is."""
    fields = {name: getattr(project_policy, name) for name in _GENERAL_FIELDS & project_policy.model_fields_set}
    if all(reader.scan == "metadata" for reader in readers):
        fields["scan"] = "metadata"
    if project_policy.time_column is False:
        fields["time_column"] = False
    return Policy(**fields)


def as_source_policy(policy: Policy, node: DbtNode, below: Collection[Policy]) -> Policy:
    """Adds dbt's freshness to a source's policy, and whatever the models below it keep private or ignore."""
    private = [name for each in below for name in each.private if name not in (*policy.private, *policy.public)]
    own = (
        policy.segment_by,
        policy.time_column,
        policy.loaded_at,
        node.time_column,
        node.properties.get("loaded_at_field"),
    )
    needed = [name for name in (*policy.key, *own) if isinstance(name, str)]
    ignore = [name for each in below for name in each.ignore if find_column(name, needed) is None]
    changes = {
        "private": tuple(dict.fromkeys([*policy.private, *(name for name in private if name != policy.segment_by)])),
        "ignore": tuple(dict.fromkeys([*policy.ignore, *ignore])),
        "max_age_hours": policy.max_age_hours or _max_age_hours(node),
    }
    marked = {column: mark for each in (*below, policy) for column, mark in each.marked.items()}
    inherited = policy.model_copy(update=changes).with_marked(marked | node.private_columns)
    return inherited.shared([*private, *policy.shared_names])


def _max_age_hours(node: DbtNode) -> float | None:
    """Gives dbt's `error_after`, unless it goes by a query, a filter or an expression, which we don't run."""
    freshness = node.properties.get("freshness") or {}
    limit, column = freshness.get("error_after") or {}, node.properties.get("loaded_at_field") or ""
    name = column.strip('"`').upper()
    is_column = name.isidentifier() and name not in ("_PARTITIONTIME", "_PARTITIONDATE")  # BigQuery's pseudocolumns
    if not (limit.get("count") and limit.get("period") and is_column) or freshness.get("filter"):
        return None
    return timedelta(**{f"{limit['period']}s": limit["count"]}) / timedelta(hours=1)
