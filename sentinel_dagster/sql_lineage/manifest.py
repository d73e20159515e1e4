"""The column lineage of a whole dbt project."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import cache
from typing import Any

from .model import ANY, Column, Columns, Join, Output, Query, Star, Unreadable


class SqlLineage:
    """Answers questions about the models of one manifest. Each model is parsed once, when it is first needed.

    Nodes are named by their unique ids. `columns` may give a node's actual columns, which settles whose a name is
    where the SQL leaves that open.
    """

    def __init__(
        self, manifest: Mapping[str, Any], columns: Callable[[str], Collection[str] | None] = lambda node: None
    ) -> None:
        self._manifest, self._columns = manifest, columns
        self._queries: dict[str, Query | None] = {}
        self._has_column = cache(self._look_for_column)

    def query(self, node: str) -> Query | None:
        """Gives a model's lineage, in which ephemeral parents are replaced by theirs. None means that it is unknown."""
        if node not in self._queries:
            self._queries[node] = None  # An incremental model reads itself.
            self._queries[node] = self._read(node)
        return self._queries[node]

    def column(self, node: str, name: str) -> Output | None:
        """Says how one column of a model is made, or gives None where that is unknown."""
        from .scope import column_of

        query = self.query(node)
        options = column_of([query], name.casefold(), self._has_column) if query else []
        return Output.either(options) if options else None

    def stored(self, node: str, name: str) -> Column | None:
        """Follows a column through views to the table or source that holds it. Gives None if a view computes it."""
        found = self._through_views(Output.copy(node, name.casefold()))
        return found.of if found.kind == "copy" else None

    def total(self, node: str, name: str) -> Output | None:
        """Gives the stored column or table whose total a model's column keeps, by copying, summing or counting it."""
        made = self.column(node, name)
        found = self._through_views(made) if made else None
        return found if found and found.of else None

    def stored_joins(self, node: str) -> list[Join]:
        """Gives a model's joins as joins of stored tables and sources, leaving out those on computed columns."""
        query = self.query(node)
        joins = ((self._stored_side(left), self._stored_side(right)) for left, right in (query.joins if query else ()))
        return [(left, right) for left, right in joins if left and right and left != right]

    def hit(self, node: str, flagged: Mapping[str, Collection[str]]) -> frozenset[str] | None:
        """Gives a model's columns that are made from its parents' flagged ones, or None where any may be wrong."""
        query = self.query(node)
        return query.hit(flagged) if query and flagged.keys() <= set(query.parents) else None

    def _stored_side(self, side: Columns) -> Columns | None:
        found = [column for name in side.names if (column := self.stored(side.node, name))]
        whole = len(found) == len(side.names) and len({column.node for column in found}) == 1
        return Columns(found[0].node, tuple(column.name for column in found)) if whole else None

    def _through_views(self, made: Output) -> Output:
        while (source := made.of) and self._config(source.node).get("materialized") in ("view", "ephemeral"):
            if source.name == ANY:
                query = self.query(source.node)
                made = replace(made, of=Column(query.parents[0], ANY) if query and query.parents else None)
                continue
            above = self.column(source.node, source.name) or Output()
            kind = made.kind if above.kind == "copy" or (above.kind == "scaled" and made.kind != "copy") else above.kind
            made = replace(above, kind=kind, scale=made.scale * above.scale)
        return made

    def _config(self, node: str) -> Mapping[str, Any]:
        return (self._manifest["nodes"].get(node) or {}).get("config") or {}

    def _read(self, node: str) -> Query | None:
        from .parsing import read_query
        from .rendering import model_sql

        sql = model_sql(self._manifest, node)
        adapter = (self._manifest.get("metadata") or {}).get("adapter_type") or ""
        query = read_query(sql, adapter, self._table, self._has_column) if sql else None
        if query is None:
            return None
        # dbt merges the rows of an incremental model or a snapshot by columns that only its config names.
        settings = [self._config(node).get(name) for name in ("unique_key", "updated_at", "check_cols")]
        names = [name for each in filter(None, settings) for name in ([each] if isinstance(each, str) else each)]
        self._queries[node] = query
        keys = [
            (name != "all" and name.isidentifier() and self.column(node, name)) or query.everything for name in names
        ]
        return replace(query, rows=Output.combined([query.rows, *keys]))

    def _table(self, node: str) -> Query:
        if self._config(node).get("materialized") != "ephemeral":
            return Query(stars=(Star(node),), rows=Output.combined([], node), parents=(node,))
        if (query := self.query(node)) is None:
            raise Unreadable(f"The SQL of {node} can't be read.")
        return query

    def _look_for_column(self, node: str, name: str) -> bool | None:
        if actual := self._columns(node):
            return name in map(str.casefold, actual)
        properties = self._manifest["nodes"].get(node) or self._manifest["sources"].get(node) or {}
        if name in map(str.casefold, properties.get("columns") or ()):
            return True
        if (query := self.query(node)) is None or properties.get("resource_type") == "snapshot":
            return None
        if name in query.named:
            return True
        above = {
            self._has_column(star.node, name) for star in query.stars if name not in star.without and star.node != node
        }
        return True if True in above else None if None in above else False
