"""Finds what the names and expressions in one SELECT are made from."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from sqlglot import exp

from .model import ANY, Column, Output, Query, Unreadable

Sql: TypeAlias = "exp.Expr"
HasColumn = Callable[[str, str], bool | None]
"""Says whether a node has a column, or gives None where that is unknown."""


def column_of(queries: list[Query], name: str, has_column: HasColumn) -> list[Output]:
    """Gives each value that a name may mean among some queries. One that surely has it rules out those that may."""
    named = [query.named[name] for query in queries if name in query.named]
    nodes = list(dict.fromkeys(star.node for query in queries for star in query.stars if name not in star.without))
    if len(named) + len(nodes) > 1:
        known = {node: has_column(node, name) for node in nodes}
        # Stars within one query may be the arms of a union, and then all of them have the column.
        sure = [q for q in queries if name in q.named or any(known.get(star.node) for star in q.stars)]
        likely = {star.node for query in sure or queries for star in query.stars}
        nodes = [node for node in nodes if known[node] or (known[node] is None and node in likely and not named)]
    return [*named, *(Output.copy(node, name) for node in nodes)]


@dataclass
class Scope:
    read: Callable[[Sql, "Scope"], Query]
    """Reads a subquery."""
    has_column: HasColumn
    stand_ins: Mapping[str, tuple[str, ...]]
    outer: "Scope | None" = None
    tables: dict[str, Query] = field(default_factory=dict)
    functions: dict[str, Output] = field(default_factory=dict)
    """What each UNNEST or other function in FROM is made from."""
    aliases: dict[str, Output] = field(default_factory=dict)
    subqueries: list[Query] = field(default_factory=list)

    def value(self, sql: Sql) -> Output:
        """Gives what an expression is made from."""
        sql = sql.unalias()
        if isinstance(sql, exp.Column) and not sql.is_star:
            return self._column([part.name.casefold() for part in sql.parts])
        parts = []
        for each in sql.walk(bfs=False, prune=lambda node: isinstance(node, exp.Query | exp.Column)):
            if isinstance(each, exp.Columns):
                raise Unreadable("COLUMNS() picks columns by a pattern.")
            if isinstance(each, exp.Query):
                self.subqueries.append(query := self.read(each, self))
                parts += [query.rows] if isinstance(each.parent, exp.Exists) else [query.rows, query.everything]
            elif isinstance(each, exp.Column | exp.Star) and each.is_star:
                parts += [] if isinstance(each.parent, exp.Count) else [self._column([ANY])]
            elif isinstance(each, exp.Column):
                parts.append(self.value(each))
        made = Output.combined(parts, sql.sql(comments=False))
        plain = self._plain(sql)
        return replace(made, kind=plain.kind, of=plain.of, scale=plain.scale)

    def _column(self, path: list[str]) -> Output:
        for position, part in enumerate(path[:-1]):
            if part in self.functions:
                return self.functions[part]
            if part in self.tables:
                found = Output.either(column_of([self.tables[part]], path[position + 1], self.has_column))
                return found if position + 2 == len(path) else Output.combined([found], path[-1])
        name = path[0]
        if name == ANY:
            return Output.combined(table.everything for table in self.tables.values())
        if name in self.stand_ins:
            return Output.combined((self._column([word]) for word in self.stand_ins[name]), name)
        options = column_of(list(self.tables.values()), name, self.has_column)
        if not any(name in table.named for table in self.tables.values()):
            options += self.functions.values()
            options += [self.aliases[name]] if name in self.aliases else []
            options += [self.tables[name].everything] if name in self.tables else []  # The whole row, as a struct.
        if self.outer and (not options or len(path) > 1):
            options.append(self.outer._column(path))
        return Output.either(options) if len(path) == 1 else Output.combined(options, ".".join(path))

    def _plain(self, sql: Sql) -> Output:
        """Recognises a column, its SUM or COUNT(*), each perhaps cast, rounded or multiplied by a number."""
        factor, inner = 1.0, sql.this
        match sql:
            case exp.Column() if not sql.is_star:
                return self.value(sql)
            case exp.Paren():
                return self._plain(inner)
            case exp.Count() if isinstance(inner, exp.Star | exp.Literal):
                first = next((node for table in self.tables.values() for node in table.parents), None)
                return Output(kind="count", of=Column(first, ANY)) if first else Output()
            case exp.Sum():
                summed = self._plain(inner)
                return replace(summed, kind="sum") if summed.kind in ("copy", "scaled") else summed
            case exp.Mul() if inner.is_number:
                factor, inner = float(inner.to_py()), sql.expression
            case exp.Mul() | exp.Div() if sql.expression.is_number and (number := float(sql.expression.to_py())):
                factor = number if isinstance(sql, exp.Mul) else 1 / number
            case exp.Coalesce() if all(each.is_number and not each.to_py() for each in sql.expressions):
                pass
            case exp.Cast() if sql.to.is_type(*exp.DataType.NUMERIC_TYPES):
                pass
            case exp.Round():
                pass
            case _:
                return Output()
        plain = self._plain(inner)
        return replace(plain, kind="scaled" if plain.kind == "copy" else plain.kind, scale=plain.scale * factor)
