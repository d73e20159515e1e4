"""Reads the keys and references that a dbt project suggests: in configs, constraints, tests and the models' joins."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ..records.relations import Columns, FoundBy, Key, Reference
from ..sql_lineage.manifest import SqlLineage

_COLUMN = re.compile(r'\w+|"[^"]+"|`[^`]+`')
_PASSING = ("view", "ephemeral")


class DbtRelations:
    """The candidates of one manifest. Tables are named by their unique ids, and views give way to what they read."""

    def __init__(self, manifest: Mapping[str, Any], lineage: SqlLineage) -> None:
        self._nodes, self._lineage = {**manifest["sources"], **manifest["nodes"]}, lineage
        self._children: dict[str, list[str]] = defaultdict(list)
        for node in manifest["nodes"]:
            for parent in self._parents(node):
                self._children[parent].append(node)

    def keys(self, node: str) -> list[Key]:
        """Lists the columns that may be a table's key, the likeliest first."""
        properties = self._nodes[node]
        config, names = properties.get("config") or {}, _names(properties.get("primary_key"))
        if properties["resource_type"] == "snapshot":
            valid_to = (config.get("snapshot_meta_column_names") or {}).get("dbt_valid_to") or "dbt_valid_to"
            return [
                Key(columns=key, found_by="dbt", valid_to=valid_to) for key in [_names(config.get("unique_key"))] if key
            ]
        constrained = (key for key, each in _constraints(properties) if each["type"] in ("primary_key", "unique"))
        tested = (key for key, parent in self._tested(node, "unique") if parent is None)
        declared = filter(None, [_names(config.get("unique_key")), names, *constrained, *tested])
        return [
            *(Key(columns=key, found_by="dbt") for key in dict.fromkeys(declared)),
            *(Key(columns=own, found_by="join") for own, _, _ in self._joins(node)),
        ]

    def references(self, node: str) -> list[Reference]:
        """Lists the references that a table may have, the likeliest first."""
        declared = [(own, *parent) for own, parent in self._tested(node, "relationships") if parent]
        for own, constraint in _constraints(self._nodes[node]):
            to = constraint.get("to") if constraint["type"] == "foreign_key" else None
            declared += [(own, parent, _names(constraint.get("to_columns"))) for parent in self._named(node, to)]
        links_by: dict[FoundBy, Iterable[tuple[Columns, str, Columns]]] = {"dbt": declared, "join": self._joins(node)}
        return [
            Reference(columns=own, parent=stored[0], parent_columns=stored[1], found_by=found_by)
            for found_by, links in links_by.items()
            for own, parent, key in links
            if len(own) == len(key) and (stored := self._stored(parent, key))
        ]

    def stored_parents(self, node: str) -> list[str]:
        """Lists the tables and sources that a model is built from, directly or through views."""
        found, pending = dict[str, None](), self._parents(node)
        for parent in pending:
            if parent not in found:
                found[parent] = None
                pending += self._parents(parent) if self._is_view(parent) else []
        return [parent for parent in found if not self._is_view(parent)]

    def _parents(self, node: str) -> list[str]:
        return [each for each in (self._nodes[node].get("depends_on") or {}).get("nodes", ()) if each in self._nodes]

    def _is_view(self, node: str) -> bool:
        return (self._nodes[node].get("config") or {}).get("materialized") in _PASSING

    def _readers(self, node: str) -> list[str]:
        """Lists the models and tests that read a table, directly or through views."""
        found, pending = dict[str, None](), list(self._children[node])
        for child in pending:
            if child not in found:
                found[child] = None
                pending += self._children[child] if self._is_view(child) else []
        return list(found)

    def _stored(self, node: str, columns: Columns) -> tuple[str, Columns] | None:
        """Follows columns through views to the one table that holds them all."""
        found = [self._lineage.stored(node, name.strip('"`')) for name in columns]
        tables = {each and each.node for each in found}
        table = tables.pop() if len(tables) == 1 else None
        return (table, tuple(each.name for each in found if each)) if table else None

    def _joins(self, node: str) -> Iterator[tuple[Columns, str, Columns]]:
        """Yields a table's columns in each join of it, with the other table and its columns."""
        for reader in self._readers(node):
            if self._nodes[reader]["resource_type"] == "model" and len(self._parents(reader)) > 1:
                for join in self._lineage.stored_joins(reader):
                    sides = ((own, other) for own, other in (join, join[::-1]) if own.node == node != other.node)
                    yield from ((own.names, other.node, other.names) for own, other in sides)

    def _tested(self, node: str, test: str) -> Iterator[tuple[Columns, tuple[str, Columns] | None]]:
        """Yields the columns of a table that such a test is about, also in a view of it, and what they refer to."""
        for reader in self._readers(node):
            properties, parents = self._nodes[reader], self._parents(reader)
            generic = properties.get("test_metadata") or {}
            if generic.get("name") != test or not parents:
                continue
            # A source's test is attached to no node. dbt lists the table that it refers to first.
            tested, arguments = properties.get("attached_node") or parents[-1], generic.get("kwargs") or {}
            own = self._stored(tested, _names(arguments.get("column_name")))
            parent = next((each for each in parents if each != tested), tested)
            if own and own[0] == node:
                yield own[1], (parent, key) if (key := _names(arguments.get("field"))) else None

    def _named(self, node: str, to: str | None) -> list[str]:
        """Finds the node that a constraint points at, by its relation or by a call such as ref('orders')."""
        name = re.findall(r"\w+", re.sub(r",\s*(v|version)\s*=.*", "", to or ""))[-1:]
        known = [*self._parents(node), *self._nodes] if name else []
        return [each for each in known if name[0] in (self._nodes[each].get("name"), self._nodes[each].get("alias"))][
            :1
        ]


def _names(given: Any) -> Columns:
    """Gives a setting's columns, or none if any is an expression."""
    names = [name.strip() for name in given.split(",")] if isinstance(given, str) else given or ()
    return tuple(names) if all(isinstance(name, str) and _COLUMN.fullmatch(name) for name in names) else ()


def _constraints(properties: Mapping[str, Any]) -> Iterator[tuple[Columns, Mapping[str, Any]]]:
    """Yields each constraint of a model or of one of its columns, with its columns."""
    yield from ((_names(each.get("columns")), each) for each in properties.get("constraints") or ())
    for name, column in (properties.get("columns") or {}).items():
        yield from (((name,), each) for each in column.get("constraints") or ())
