"""What dbt's manifest says of each asset: its relation, its key, and the policy under its `meta`."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import dagster as dg

from ...records.personal import words_of
from ..internals import dbt_asset_key

MANIFEST = "dagster_dbt/manifest"
PROJECT = "dagster_dbt/project"
TRANSLATOR = "dagster_dbt/dagster_dbt_translator"
UNIQUE_ID = "dagster_dbt/unique_id"

_COLUMN = re.compile(r'\w+|"[^"]+"|`[^`]+`')
"""A test may be of an expression instead."""
_PRIVATE_MARK = re.compile(r"(^|_)(pii|phi|pci|sensitive|personal|private|confidential|restricted|secret|masking)(_|$)")
_DENIAL = re.compile(r"(^|_)(no|non|not|none|false|public)(_|$)")


@dataclass(frozen=True)
class DbtNode:
    """A model, seed, snapshot or source."""

    properties: Mapping[str, Any]
    manifest_metadata: Mapping[str, Any]
    owner: dg.AssetSpec
    """The asset whose step runs dbt: itself or, for a source, a model that reads it."""
    key: tuple[str, ...]
    manifest: Mapping[str, Any] = field(default_factory=dict, repr=False, compare=False)
    unique_id: str = ""

    @property
    def is_source(self) -> bool:
        return bool(self.properties["resource_type"] == "source")

    @property
    def config(self) -> Mapping[str, Any]:
        return self.properties.get("config") or {}

    @property
    def time_column(self) -> str | None:
        """The node's `event_time`, or else the first column that it is partitioned by. Adapters differ in form."""
        named = self.config.get("event_time") or self.config.get("partition_by") or self.config.get("partitioned_by")
        named = next(iter(named), None) if isinstance(named, list) else named
        named = named.get("field") if isinstance(named, Mapping) else named
        return named if isinstance(named, str) else None

    @property
    def meta(self) -> Mapping[str, Any]:
        """A source's table inherits that of its source."""
        layers = (self.properties.get("source_meta"), self.properties.get("meta"), self.config.get("meta"))
        return {name: value for layer in layers for name, value in (layer or {}).items()}

    @property
    def private_columns(self) -> dict[str, str]:
        """The columns that their `meta`, tags or policy tags mark as private, each with its mark."""
        columns = (self.properties.get("columns") or {}).items()
        marks = {name: _private_mark(each) or _private_mark(each.get("config") or {}) for name, each in columns}
        return {name: mark for name, mark in marks.items() if mark}


def _private_mark(column: Mapping[str, Any]) -> str | None:
    """Finds a mark such as the tag `pii`, `contains_pii: true` or `classification: sensitive`."""
    tags = column.get("tags") or ()
    marks = {f"the tag {tag}": str(tag) for tag in ([tags] if isinstance(tags, str) else tags)}
    for key, value in (column.get("meta") or {}).items():
        entries = value.items() if isinstance(value, Mapping) else [("", value)]
        # A sentence is no mark, whichever words it has.
        words = [f"{key} {name} {each if str(each).count(' ') < 2 else ''}" for name, each in entries if each]
        marks[f"meta.{key}"] = " ".join(words)
    found = (mark for mark, text in marks.items() if _says_private(words_of(text)))
    return "a policy tag" if column.get("policy_tags") else next(found, None)


def _says_private(words: str) -> bool:
    return bool(_PRIVATE_MARK.search(words)) and not _DENIAL.search(words)


def dbt_nodes(specs: Mapping[str, dg.AssetSpec]) -> dict[str, DbtNode]:
    """Gives the node of each asset that dbt builds or reads."""
    nodes: dict[str, DbtNode] = {}
    sources: dict[str, DbtNode] = {}
    keys: dict[int, dict[str, tuple[str, ...]]] = {}
    for asset, spec in specs.items():
        manifest = getattr(spec.metadata.get(MANIFEST), "manifest", None)
        if manifest is None:
            continue
        if id(manifest) not in keys:
            keys[id(manifest)] = _tested_keys(manifest)
        nodes[asset] = _node(manifest, spec.metadata[UNIQUE_ID], spec, keys[id(manifest)])
        for source_id in _sources_read(manifest, nodes[asset].properties):
            key = dbt_asset_key(spec.metadata[TRANSLATOR], manifest, source_id, spec.metadata.get(PROJECT))
            sources[key.to_user_string()] = _node(manifest, source_id, spec, keys[id(manifest)])
    return {asset: node for asset, node in (sources | nodes).items() if asset in specs}


def nodes_of(manifest: Mapping[str, Any]) -> dict[str, DbtNode]:
    """Gives a manifest's models, seeds, snapshots and sources by unique id, where there are no assets for them."""
    ids = [*manifest["sources"], *(i for i in manifest["nodes"] if i.startswith(("model.", "seed.", "snapshot.")))]
    return {unique_id: _node(manifest, unique_id, dg.AssetSpec("dbt"), {}) for unique_id in ids}


def _node(
    manifest: Mapping[str, Any], unique_id: str, owner: dg.AssetSpec, keys: Mapping[str, tuple[str, ...]]
) -> DbtNode:
    properties = manifest["nodes"].get(unique_id) or manifest["sources"].get(unique_id)
    properties = properties or {"resource_type": "other"}
    return DbtNode(properties, manifest["metadata"], owner, keys.get(unique_id, ()), manifest, unique_id)


def _sources_read(manifest: Mapping[str, Any], properties: Mapping[str, Any]) -> Iterator[str]:
    """Yields the ids of the sources that a node reads, also through ephemeral models, which are no assets."""
    for parent in properties.get("depends_on", {}).get("nodes", ()):
        if parent in manifest["sources"]:
            yield parent
        elif (node := manifest["nodes"].get(parent, {})).get("config", {}).get("materialized") == "ephemeral":
            yield from _sources_read(manifest, node)


def _tested_keys(manifest: Mapping[str, Any]) -> dict[str, tuple[str, ...]]:
    """Gives the columns that a test holds unique, by node. Of several, the first by name, so that it stays the same."""
    return dict(sorted(_uniqueness_tests(manifest), reverse=True))


def _uniqueness_tests(manifest: Mapping[str, Any]) -> Iterator[tuple[str, tuple[str, ...]]]:
    for test in manifest["nodes"].values():
        generic, config = test.get("test_metadata") or {}, test.get("config") or {}
        # A test of some rows, or one that tolerates some repeats, declares no key. Under Fusion a setting may be null.
        threshold = config.get("warn_if" if str(config.get("severity")).lower() == "warn" else "error_if") or "!=0"
        if config.get("where") or threshold.replace(" ", "") not in ("!=0", ">0"):
            continue
        arguments = generic.get("kwargs") or {}
        match generic.get("name"):
            case "unique":
                columns: Any = [arguments.get("column_name")]
            case "unique_combination_of_columns":
                columns = arguments.get("combination_of_columns")
            case _:
                continue
        tested = test.get("attached_node") or next(iter(test["depends_on"]["nodes"]), None)
        if tested and isinstance(columns, list) and all(isinstance(c, str) and _COLUMN.fullmatch(c) for c in columns):
            yield tested, tuple(columns)
