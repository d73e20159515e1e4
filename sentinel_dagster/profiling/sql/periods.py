"""Groups a database's table by period, in the counting statement where it can, or else in a statement of its own."""

from collections.abc import Mapping

from sqlglot import exp

from ...records.errors import Unmeasurable
from ..periods.grouped_sql import MAX_GROUPS, GroupedSql, TimeSql, Total
from ..periods.tally import Plan, Tally
from .connections import Row
from .selection import CELL, Selection
from .syntax import Sql, Type

MAX_SHARED_AGGREGATES = 300
"""A wider table is grouped apart from its counts, which would otherwise come back once for every day."""

_KEY = "period_key"


class Grouping:
    """A plan as one statement over the selected rows."""

    def __init__(self, selection: Selection, plan: Plan) -> None:
        self._selection = selection
        timed = filter(None, [plan.column, plan.load_column])
        self._sql = GroupedSql(plan, {name: _time_sql(selection, name) for name in timed})

    def query(self, counts: Mapping[Total, Sql]) -> exp.Select:
        """Gives the statement. Its columns are the cell, a zero, the rows, these counts, and then its own."""
        selection, plan = self._selection, self._sql.plan
        sizes = {name: self._size(name) for name in plan.measures}
        own = self._sql.aggregates(_KEY, selection.aliases, sizes)
        aggregates = {**counts, **{total: exp.var(sql) for total, sql in own.items() if total not in counts}}
        self._totals = list(aggregates)
        keys = {_KEY: self._sql.period_key()}
        keys |= {f"m{n}": self._sql.member_key(selection.aliases[name]) for n, name in enumerate(plan.dimensions)}
        names = dict.fromkeys([*(name for _, name in aggregates), *plan.dimensions])
        keyed = exp.select("t.*", *(exp.alias_(exp.var(sql), name) for name, sql in keys.items()), copy=False)
        rows = keyed.from_(selection.values(names), copy=False).subquery("keyed", copy=False)
        named = (exp.alias_(each, f"a{n}") for n, each in enumerate(aggregates.values()))
        query = exp.select(CELL, "0 AS segment_value", "COUNT(*) AS n", *named, *list(keys)[1:], copy=False)
        return query.from_(rows, copy=False).group_by(CELL, *keys, copy=False).limit(MAX_GROUPS + 1, copy=False)

    def read(self, groups: list[Row], counts: int) -> tuple[Tally, list[Row]]:
        """Gives the tally in the statement's result, and that result without the columns of its own."""
        if len(groups) > MAX_GROUPS:
            raise Unmeasurable(f"it makes more than {MAX_GROUPS:,} groups")
        ends = 3 + len(self._totals) + len(self._sql.plan.dimensions)
        rows, *columns = ([group[n] for group in groups] for n in range(2, ends))
        tally = self._sql.tally(rows, dict(zip(self._totals, columns, strict=False)), columns[len(self._totals) :])
        return tally, [group[: 3 + counts] + group[ends:] for group in groups]

    def _size(self, name: str) -> str:
        database = self._selection.database
        size = "ABS(x)"
        if database.may_be_nan(self._selection.columns[name]):
            size = "CASE WHEN ABS(x) < CAST('1e290' AS DOUBLE PRECISION) THEN ABS(x) END"
        return database.sql(size, x=exp.cast(self._selection.value(name), Type.DOUBLE)).sql(database.dialect)


def _time_sql(selection: Selection, name: str) -> TimeSql:
    """Writes a column of `Selection.values` as seconds since 1970, or else in the form in which it holds its times."""
    database, column, value = selection.database, selection.columns[name], selection.value(name)
    form = "zoned" if column.has_zone else "date" if column.type == "date" else "plain"
    if column.type in ("date", "timestamp") and database.epoch_seconds:
        return TimeSql(database.epoch_seconds[form].format(value.name), "seconds")
    if column.type == "number":
        return TimeSql(value.name, "number")
    return TimeSql(database.text(value).sql(database.dialect), "text")


def tally_of(selection: Selection, size: int, plan: Plan) -> Tally:
    """Groups the selected rows, of so many bytes, in a statement of its own, unless that would pass a daily limit."""
    selection.database.reserve(size)
    grouping = Grouping(selection, plan)
    return grouping.read(selection.database.run(grouping.query({})), 0)[0]
