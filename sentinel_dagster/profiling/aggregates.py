"""Checks a metric's SQL once, and writes it in each engine's own dialect."""

from __future__ import annotations  # sqlglot 28, which an older dagster-dbt requires, has no exp.Expr.

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import sqlglot
from sqlglot import exp

from ..records.columns import find_column, no_column
from ..records.errors import Unmeasurable
from .translation import translated

_READS_MORE = (exp.Query, exp.Table, exp.Command, exp.Columns, exp.PositionalColumn, exp.Placeholder)
_HIDES_VALUES = (exp.Count, exp.CountIf, exp.ApproxDistinct, exp.Predicate, exp.Length)
_COMMON_FUNCTIONS = ("mean", "percentile", "mode", "std")
"""Functions that sqlglot doesn't know, but that are safe to call anywhere."""


@dataclass(frozen=True)
class Aggregate:
    """One metric's SQL, which reads nothing but the table's own columns."""

    tree: exp.Expr
    columns: Sequence[str]

    @classmethod
    def of(cls, sql: str, names: Collection[str], private: Collection[str]) -> Self:
        """Parse the SQL, and match its names with the table's. Raises `Unmeasurable` with the reason."""
        first, *more = _statements(sql)
        tree = first.unalias()
        stars = (star for star in tree.find_all(exp.Star) if not isinstance(star.parent, exp.Count))
        if more or tree.find(*_READS_MORE) or any(stars):
            raise Unmeasurable("A metric is one aggregate of named columns, such as sum(amount), with no query in it.")
        if tree.find(exp.Window) or not tree.find(exp.AggFunc, exp.Anonymous):
            raise Unmeasurable("The SQL gives a value for each row. Put it in an aggregate, such as sum(…) or avg(…).")
        columns = []
        for node in tree.find_all(exp.Column):
            path = [part.name for part in node.parts]
            # "a.b" is a column of that name, or else the field of a struct.
            whole = find_column(".".join(path), names)
            if (name := whole or find_column(path[0], names)) is None:
                raise Unmeasurable(no_column("", ".".join(path), names))
            if name in private and not node.find_ancestor(*_HIDES_VALUES):
                raise Unmeasurable(f"The column {name!r} is private, so a metric may only count it or test it.")
            node.meta["path"] = [name] if whole else [name, *path[1:]]
            columns.append(name)
        return cls(tree, list(dict.fromkeys(columns)))

    def sql(self, dialect: str, columns: Mapping[str, str], *, sandboxed: bool = False) -> str:
        """Writes the aggregate in a dialect of sqlglot.

        Args:
            dialect: The engine's dialect.
            columns: The SQL that stands for each column.
            sandboxed: Whether the engine is shut off from files and hosts. Elsewhere unknown functions are refused.
        """
        for call in () if sandboxed else self.tree.find_all(exp.Anonymous):
            if call.name.lower() not in _COMMON_FUNCTIONS:
                raise Unmeasurable(f"{call.name}() is no standard SQL function, so a metric can't call it here.")

        def written(node: exp.Expr) -> exp.Expr:
            if not isinstance(node, exp.Column):
                return node
            name, *fields = node.meta["path"]
            quoted = (exp.to_identifier(field, quoted=True).sql(dialect) for field in fields)
            return exp.var(".".join([columns[name], *quoted]))

        return translated(self.tree.transform(written), dialect)


def _statements(sql: str) -> list[exp.Expr]:
    try:
        parsed = sqlglot.parse(sql, dialect="spark" if "`" in sql and '"' not in sql else "duckdb")
    except sqlglot.ParseError as error:
        where = "".join(f" near {e['highlight']!r}: {e['description']}" for e in error.errors[:1])
        raise Unmeasurable(f"The SQL can't be read{where}.") from None
    except (sqlglot.TokenError, RecursionError):
        raise Unmeasurable("The SQL can't be read: a quote is left open, or it is nested too deeply.") from None
    if statements := [each for each in parsed if each and not isinstance(each, exp.Semicolon)]:
        return statements
    raise Unmeasurable("The SQL can't be read: it holds no expression.")
