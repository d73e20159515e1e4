"""Reads the lineage of a query from its SQL. The parents' columns needn't be known."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from sqlglot import Dialect, exp, parse

from .model import ANY, Columns, Join, Output, Query, Star, Unreadable
from .rendering import ModelSql
from .scope import HasColumn, Scope, Sql, column_of

MAX_NESTING = 30
"""The deepest that queries may lie within one another. A chain of CTEs or unions isn't nested."""

_DIALECTS = {"sqlserver": "tsql", "synapse": "tsql", "glue": "spark", "mariadb": "mysql"}
_NO_BEARING_ON_ROWS = {"expressions", "with_", "from_", "joins", "laterals", "order", "windows"}


def read_query(sql: ModelSql, adapter: str, table: Callable[[str], Query], has_column: HasColumn) -> Query | None:
    """Gives the lineage of a model's SQL, or None where it can't be told. `table` gives that of a parent."""
    try:
        (tree,) = filter(None, parse(sql.text, dialect=Dialect.get(_DIALECTS.get(adapter, adapter))))
        if any(each.alias.casefold() in sql.stand_ins for each in tree.find_all(exp.Table, exp.Subquery, exp.Alias)):
            raise Unreadable("A macro that was taken for an alias may be a whole clause.")
        return _Reader(sql, table, has_column).read(tree, None, {})
    except Exception:  # On SQL that it half understands, sqlglot may raise anything.
        return None


class _Reader:
    def __init__(self, sql: ModelSql, table: Callable[[str], Query], has_column: HasColumn) -> None:
        self._sql, self._table, self._has_column = sql, table, has_column
        self._depth = 0

    def read(self, sql: Sql, outer: Scope | None, ctes: Mapping[str, Query]) -> Query:
        self._depth += 1
        if self._depth > MAX_NESTING or sql.args.get("pivots"):
            raise Unreadable("The query nests too deeply, or pivots.")
        ctes = dict(ctes)
        for cte in sql.ctes if isinstance(sql, exp.Query) else ():
            name = cte.alias.casefold()
            if sql.args["with_"].recursive and any(each.name.casefold() == name for each in cte.find_all(exp.Table)):
                raise Unreadable("The query is recursive.")
            if name not in self._sql.tables:
                ctes[name] = _renamed(self.read(cte.this, outer, ctes), cte.alias_column_names)
        if isinstance(sql, exp.Select):
            query = self._select(sql, outer, ctes)
        elif isinstance(sql, exp.SetOperation):
            query = self._union(sql, outer, ctes)
        elif isinstance(sql, exp.Subquery):
            query = _renamed(self.read(sql.this, outer, ctes), sql.alias_column_names)
        else:
            raise Unreadable("This is no query.")
        self._depth -= 1
        return query

    def _union(self, sql: Sql, outer: Scope | None, ctes: Mapping[str, Query]) -> Query:
        steps = [sql]
        while isinstance(steps[-1].this, exp.SetOperation):
            steps.append(steps[-1].this)
        arms = [self.read(arm, outer, ctes) for arm in (steps[-1].this, *(step.expression for step in steps[::-1]))]
        by_name = any(step.args.get("by_name") for step in steps) or all(arm.stars for arm in arms)
        if by_name:
            names = dict.fromkeys(name for arm in arms for name in arm.named)
            values = {name: [v for arm in arms for v in column_of([arm], name, self._has_column)] for name in names}
        elif any(arm.stars for arm in arms):
            raise Unreadable("The columns of a union pair up by positions that are unknown.")
        else:
            values = dict(
                zip(arms[0].named, map(list, zip(*(a.named.values() for a in arms), strict=True)), strict=True)
            )
        rows = [arm.rows for arm in arms]
        if any(step.args.get("distinct") or step.args.get("limit") or step.key != "union" for step in steps):
            rows += [arm.everything for arm in arms]
        return Query(
            {name: Output.either(each) for name, each in values.items()},
            tuple(dict.fromkeys(star for arm in arms for star in arm.stars)),
            Output.combined(rows, " ".join(step.key for step in steps)),
            *_parents_and_joins(arms),
        )

    def _select(self, sql: exp.Select, outer: Scope | None, ctes: Mapping[str, Query]) -> Query:
        scope = Scope(lambda inner, own: self.read(inner, own, ctes), self._has_column, self._sql.stand_ins, outer)
        rows: list[Output] = []
        joins: list[Join] = []
        for clause in filter(
            None, [sql.args.get("from_"), *(sql.args.get("joins") or ()), *(sql.args.get("laterals") or ())]
        ):
            before = list(scope.tables.values())
            added = self._add_source(clause if isinstance(clause, exp.Lateral) else clause.this, scope, ctes)
            if isinstance(clause, exp.Join):
                pairs = list(self._using(clause, before, added))
                rows.append(Output.combined((side for pair in pairs for side in pair), f"{clause.side} {clause.kind}"))
                rows += [scope.value(clause.args[key]) for key in ("on", "match_condition") if clause.args.get(key)]
                joins += _joins([*pairs, *_equalities(clause.args.get("on"), scope)], scope)
        if where := sql.args.get("where"):
            joins += _joins(list(_equalities(where.this, scope)), scope)
        selected = self._projections(sql, scope)
        rows += [*(table.rows for table in scope.tables.values()), *scope.functions.values()]
        rows += _row_clauses(sql, scope, selected)
        parents, inherited = _parents_and_joins([*scope.tables.values(), *scope.subqueries])
        joins = list(dict.fromkeys([*inherited, *joins]))
        return replace(selected, rows=Output.combined(rows), parents=parents, joins=tuple(joins))

    def _add_source(self, source: Sql, scope: Scope, ctes: Mapping[str, Query]) -> Query:
        alias = source.alias_or_name.casefold() or f"#{len(scope.tables) + len(scope.functions)}"
        if source.args.get("pivots") or source.args.get("joins"):
            raise Unreadable("A source pivots, or has joins of its own.")
        if isinstance(source, exp.Subquery):
            query = self.read(source, scope.outer, ctes)
        elif isinstance(source, exp.Table) and isinstance(source.this, exp.Identifier):
            name = ".".join(part.name for part in source.parts).casefold()
            if name in self._sql.stand_ins:
                raise Unreadable("A macro gives the table.")
            query = _renamed(ctes.get(name) or self._table(self._sql.tables.get(name, name)), source.alias_column_names)
            if sample := source.args.get("sample"):
                query = replace(query, rows=Output.combined([query.rows], sample.sql()))
        else:
            scope.functions[alias] = scope.value(source)
            return Query()
        scope.tables[alias] = query
        return query

    def _using(self, join: exp.Join, before: list[Query], added: Query) -> Iterator[tuple[Output, Output]]:
        if join.method == "NATURAL":
            yield Output.combined(table.everything for table in before), added.everything
        for name in (each.name.casefold() for each in join.args.get("using") or ()):
            left, right = (column_of(side, name, self._has_column) for side in (before, [added]))
            yield Output.either(left), Output.either(right)

    def _projections(self, sql: exp.Select, scope: Scope) -> Query:
        named: dict[str, Output] = {}
        stars: list[Star] = []
        windows = [scope.value(window) for window in sql.args.get("windows") or ()]
        for each in sql.expressions:
            star = each.this if isinstance(each, exp.Column) else each
            if isinstance(star, exp.Star):
                table = each.text("table").casefold()
                if (table and table not in scope.tables) or (not table and scope.functions):
                    raise Unreadable("The star is of a struct or a function.")
                expanded = self._star(star, [scope.tables[table]] if table else list(scope.tables.values()), scope)
                stars += expanded.stars
                made = expanded.named
            elif isinstance(each, exp.Column) and each.name.casefold() in self._sql.stand_ins:
                raise Unreadable("A macro names the columns.")
            else:
                name = (each.output_name or each.sql(comments=False)).casefold()
                value = scope.value(each)
                made = {name: Output.combined([value, *windows]) if windows and each.find(exp.Window) else value}
                if isinstance(each, exp.Alias):
                    scope.aliases[name] = made[name]
            named |= {name: Output.either([named.get(name, value), value]) for name, value in made.items()}
        return Query(named, tuple(dict.fromkeys(stars)))

    def _star(self, star: exp.Star, tables: list[Query], scope: Scope) -> Query:
        changed = {each.alias.casefold(): each for key in ("replace", "rename") for each in star.args.get(key) or ()}
        gone = {each.name.casefold() for each in star.args.get("except_") or ()}
        gone |= {*changed, *(each.this.name.casefold() for each in star.args.get("rename") or ())}
        names = dict.fromkeys(name for table in tables for name in table.named if name not in gone)
        named = {name: Output.either(column_of(tables, name, self._has_column)) for name in names}
        stars = tuple(Star(node, without | gone) for table in tables for node, without in table.stars)
        return Query(named | {name: scope.value(each) for name, each in changed.items()}, stars)


def _row_clauses(sql: exp.Select, scope: Scope, selected: Query) -> Iterator[Output]:
    """Yields what WHERE, GROUP BY, DISTINCT and the like are made from. An order matters only where rows are cut."""
    clauses = {
        key: each
        for key, each in sql.args.items()
        if isinstance(each, exp.Expression) and key not in _NO_BEARING_ON_ROWS
    }
    distinct_on = "distinct" in clauses and clauses["distinct"].args.get("on")
    if sql.args.get("order") and (distinct_on or "limit" in clauses):
        clauses["order"] = sql.args["order"]
    for key, clause in sorted(clauses.items()):
        yield scope.value(clause)
        if key == "distinct" and not distinct_on:
            yield selected.everything
        if key not in ("group", "order", "distinct"):
            continue
        numbers = [int(each.name) for each in clause.find_all(exp.Literal) if each.is_int]
        chosen = [each for position, each in enumerate(sql.expressions, 1) if position in numbers]
        if clause.args.get("all"):
            chosen = [each for each in sql.expressions if not each.find(exp.AggFunc)]
        yield from [selected.everything] if numbers and sql.is_star else map(scope.value, chosen)


def _renamed(query: Query, names: list[str]) -> Query:
    """Applies the names that an alias such as `t(a, b)` gives to a query's columns."""
    if names and query.stars:
        raise Unreadable("Columns are renamed by positions that are unknown.")
    new_names = [*(name.casefold() for name in names), *list(query.named)[len(names) :]]
    return replace(query, named=dict(zip(new_names, query.named.values(), strict=True))) if names else query


def _parents_and_joins(queries: list[Query]) -> tuple[tuple[str, ...], tuple[Join, ...]]:
    parents = dict.fromkeys(node for query in queries for node in query.parents)
    return tuple(parents), tuple(dict.fromkeys(join for query in queries for join in query.joins))


def _equalities(condition: "Sql | None", scope: Scope) -> Iterator[tuple[Output, Output]]:
    condition = condition and condition.unnest()
    if isinstance(condition, exp.And):
        for each in condition.flatten():
            yield from _equalities(each, scope)
    elif isinstance(condition, exp.EQ | exp.NullSafeEQ) and not condition.find(exp.Query):
        yield scope.value(condition.this.unnest()), scope.value(condition.expression.unnest())


def _joins(pairs: list[tuple[Output, Output]], scope: Scope) -> list[Join]:
    """Groups the equalities of plain columns by the two nodes that they join."""
    order = list(_parents_and_joins(list(scope.tables.values()))[0])
    grouped: dict[tuple[str, str], list[tuple[str, str]]] = {}
    for pair in pairs:
        sides = [side.of for side in pair if side.kind == "copy" and side.of and side.of.name != ANY]
        if len(set(sides)) == 2:
            left, right = sorted(sides, key=lambda side: order.index(side.node) if side.node in order else -1)
            grouped.setdefault((left.node, right.node), []).append((left.name, right.name))
    return [
        (Columns(left, tuple(one for one, _ in names)), Columns(right, tuple(other for _, other in names)))
        for (left, right), names in grouped.items()
    ]
