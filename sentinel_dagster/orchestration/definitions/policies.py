"""Which assets are monitored, under what policy, and with which checks."""

import typing
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from os import PathLike
from typing import Any, NamedTuple

import dagster as dg
from pydantic import ValidationError

from ...records.alerts.graph import Graph
from ...records.columns import covers
from ...records.settings.checks import CHECKS, DATA_CHECKS, wanted_checks
from ...records.settings.policy import Policy
from ...records.wording import cause, suggestion
from ..internals import annotated_type, asset_graph
from .dbt_nodes import DbtNode
from .project import known_name
from .sources import as_source_policy, default_source_policy, readers_of_sources

POLICY_METADATA = "sentinel"
TABLE_LIBRARIES = {"pandas", "polars", "pyarrow", "pyspark", "duckdb", "_duckdb", "deltalake"}

Selection = str | dg.AssetKey | dg.AssetSelection | dg.AssetsDefinition | Sequence[Any]
PolicyLike = Policy | Mapping[str, Any] | bool


class Monitored(NamedTuple):
    """The monitored assets' policies, and which of them are dbt sources. `Project` explains each field."""

    policies: dict[str, Policy]
    source_readers: dict[str, list[str]]
    undeclared: set[str]


def resolve_policies(
    assets: Sequence[dg.AssetsDefinition],
    specs: Mapping[str, dg.AssetSpec],
    selection: Selection | None,
    default: PolicyLike | None,
    overrides: Mapping[Any, PolicyLike],
    dbt_nodes: Mapping[str, DbtNode],
    graph: Graph,
) -> Monitored:
    """Works out which assets are monitored, and each one's policy.

    The layers are the default policy, dbt's `meta`, the asset's metadata, and `overrides`: its selections in order,
    and the asset's own key last. False in any of them switches the asset off.
    """
    select = selector(assets, specs)
    layers: dict[str, list[Policy | None]] = {}
    for name, spec in specs.items():
        for where, entries in (
            ("dbt meta", dbt_nodes[name].meta if name in dbt_nodes else {}),
            ("metadata", spec.metadata),
        ):
            if POLICY_METADATA in entries:
                layers.setdefault(name, []).append(as_policy(entries[POLICY_METADATA], f"the {where} of {name}"))
    for target, override in sorted(overrides.items(), key=lambda item: _is_key(item[0])):
        policy = as_policy(override, f"overrides[{target!r}]")
        for name in select(target):
            layers.setdefault(name, []).append(policy)

    base = as_policy({} if default is None else default, "policy")
    if base is None:
        raise TypeError("In policy: False switches off one asset. To choose those to monitor, give selection=.")
    materializable = {key for asset in assets if asset.is_materializable for key in asset.keys}
    policies = {}
    selected = dict.fromkeys(
        n for n in (specs if selection is None else select(selection)) if None not in layers.get(n, ())
    )
    for name in selected:
        # An external asset may belong to another code location, so it is checked only when a policy singles it out.
        if specs[name].key in materializable or name in layers or base.source is not None:
            policy = base
            for layer in filter(None, layers.get(name, ())):
                policy = _overridden(policy, layer)
            if name in dbt_nodes:
                policy = policy.with_marked(dbt_nodes[name].private_columns)
            policies[name] = policy.shared(base.private) if len(specs) > 1 else policy

    readers, undeclared = readers_of_sources(graph, dbt_nodes, policies), set()
    readers = {name: each for name, each in readers.items() if name in selected}
    for name in readers:
        if name not in policies:
            undeclared.add(name)
            policies[name] = default_source_policy(base, [policies[reader] for reader in readers[name]]).shared(
                base.private
            )
        below = [policies[each] for each in graph.downstream(name) if each in policies and each in dbt_nodes]
        policies[name] = as_source_policy(policies[name], dbt_nodes[name], below)
    # A source that an asset of this project loads is read when that asset runs.
    unloaded = {name: each for name, each in readers.items() if specs[name].key not in materializable}
    return Monitored(policies, unloaded, undeclared)


def _overridden(policy: Policy, layer: Policy) -> Policy:
    """Applies a layer. Its `private` and `public` win over the earlier names and add to them, unless they are empty."""
    released = [*layer.public, *filter(None, [layer.segment_by] if layer.private else [])]
    kept = {
        "private": [name for name in policy.private if not any(covers(each, name) for each in released)],
        "public": [name for name in policy.public if not any(covers(each, name) for each in layer.private)],
    }
    names = {
        field: tuple(dict.fromkeys([*earlier, *getattr(layer, field)]))
        for field, earlier in kept.items()
        if getattr(layer, field) or field not in layer.model_fields_set
    }
    return policy.overridden_by(layer.model_copy(update=names))


def checks_for(
    policy: Policy, definition: dg.AssetsDefinition | None, key: dg.AssetKey, node: DbtNode | None
) -> tuple[str, ...]:
    """Gives the short names of an asset's checks. One that could never apply is left out, unless it has a budget."""
    returns = output_type(definition, key)
    is_assumed = all(check.expects_table for check in CHECKS.values() if check.requested(policy))
    may_be_table = _may_be_table(returns) if is_assumed else is_table_type(returns)
    is_declared = policy.source is not None or policy.table is not None
    never = {"duration"} if definition is None else set()
    partitions = definition.specs_by_key[key].partitions_def if definition else None
    if policy.time_column is False or isinstance(partitions, dg.TimeWindowPartitionsDefinition):
        never.add("restatement")
    if node and not is_declared and policy.scan != "full":
        if node.config.get("materialized") == "view":
            never |= set(DATA_CHECKS) - {"schema"}
        elif policy.scan == "metadata":
            never |= set(DATA_CHECKS) - {"schema", "volume"}
    wanted = wanted_checks(policy, table=is_declared or may_be_table)
    return tuple(check for check in wanted if check not in never or CHECKS[check].budget(policy))


def output_type(definition: dg.AssetsDefinition | None, key: dg.AssetKey) -> Any:
    return Any if definition is None else annotated_type(definition, key)


def is_table_type(annotation: Any) -> bool:
    kind = typing.get_origin(annotation) or annotation
    if kind is typing.Union:
        return any(map(is_table_type, typing.get_args(annotation)))
    return isinstance(kind, type) and (
        hasattr(kind, "__arrow_c_stream__")
        or any(
            base.__module__.partition(".")[0] in TABLE_LIBRARIES and "ml" not in base.__module__.split(".")
            for base in kind.__mro__
        )
    )


def _may_be_table(annotation: Any) -> bool:
    # An asset that returns nothing may still report its row count, or call `attach`.
    if annotation in (Any, object, None, type(None)):
        return True
    return is_table_type(annotation) or (isinstance(annotation, type) and issubclass(annotation, PathLike))


def as_policy(given: Any, where: str) -> Policy | None:
    """Reads a policy as a user gave it. None means that the asset is switched off."""
    given = given.value if isinstance(given, dg.MetadataValue) else given
    if isinstance(given, bool):
        return Policy() if given else None
    if isinstance(given, Policy):
        return given
    if not isinstance(given, Mapping):
        raise TypeError(f"In {where}: expected a Policy or a mapping of its fields, not {type(given).__name__}.")
    try:
        return Policy.model_validate(dict(given))
    except ValidationError as error:
        first = error.errors()[0]
        field = f"{first['loc'][0]}: " if first["loc"] else ""
        raise ValueError(f"In {where}: {field}{first['msg'].removeprefix('Value error, ')}") from None


def _is_key(target: object) -> bool:
    if isinstance(target, str):
        return not any(sign in target for sign in ":*+() ")
    return isinstance(target, dg.AssetKey)


def selector(
    assets: Sequence[dg.AssetsDefinition], specs: Mapping[str, dg.AssetSpec]
) -> Callable[[Selection], list[str]]:
    graph = cache(lambda: asset_graph(assets))

    def select(target: Selection) -> list[str]:
        if isinstance(target, dg.AssetKey) or (isinstance(target, str) and (_is_key(target) or target in specs)):
            return [known_name(target, specs)]
        if isinstance(target, dg.AssetsDefinition):
            return [known_name(key, specs) for key in target.keys]
        if isinstance(target, dg.AssetSpec | dg.SourceAsset):
            return [known_name(target.key, specs)]
        if not isinstance(target, str | dg.AssetSelection):
            return [name for part in target for name in select(part)]
        try:
            parsed = dg.AssetSelection.from_string(target, include_sources=True) if isinstance(target, str) else target
            names = sorted(key.to_user_string() for key in parsed.resolve(graph()))
        except dg.DagsterError as error:
            raise ValueError(f"The selection {str(target)!r} can't be used. {cause(error)}.") from None
        if not names:
            groups = {f"group:{spec.group_name}" for spec in specs.values()}
            hint = suggestion(str(target), [*groups, *(f"key:{name}" for name in specs)])
            raise ValueError(f"The selection {str(target)!r} matches no asset.{hint}")
        return names

    return select
