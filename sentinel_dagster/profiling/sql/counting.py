"""Takes every exact count of a table in one statement."""

import math
import sys
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time

from sqlglot import exp

from ...records.errors import safe_cause
from ..measurements import MAX_SEGMENTS_COUNTED, Measurements
from ..partitions import micros
from ..periods.grouped_sql import Total
from ..periods.planning import future_of
from ..spelling import label
from .connections import Row
from .partitions import time_literal
from .periods import MAX_SHARED_AGGREGATES, Grouping
from .selection import CELL, Selection
from .syntax import Sql, Type

MAX_AGGREGATES = 1_500
"""The most aggregates in one statement. Postgres and Redshift allow about 1,600, so a wider table takes several."""

_TEMPLATES = {
    "nulls": "COUNT(*) - COUNT(x)",
    "infinite": f"COUNT(CASE WHEN ABS(x) > CAST('{sys.float_info.max}' AS DOUBLE PRECISION) THEN 1 END)",
    "zeros": "COUNT(CASE WHEN x = 0 THEN 1 END)",
    "sum": "SUM(ABS(x))",
    # Some databases raise where a sum overflows.
    "finite sum": "SUM(CASE WHEN ABS(x) < CAST('1e290' AS DOUBLE PRECISION) THEN ABS(x) END)",
    "signed": "SUM(x)",
    "finite signed": "SUM(CASE WHEN ABS(x) < CAST('1e290' AS DOUBLE PRECISION) THEN x END)",
    "length": "SUM(LENGTH(x))",
    "last": "MAX(CASE WHEN x < bound THEN past END)",
}


def count(selection: Selection, parts: Sequence[Measurements], grouping: Grouping | None) -> list[Counter[str]]:
    """Fills in each part's counts, and returns the characters in each of its text and struct columns."""
    aggregates = _aggregates(selection)
    totals, found = list(aggregates), [defaultdict[str, Counter[str]](Counter) for _ in parts]
    for start in range(0, len(totals) or 1, MAX_AGGREGATES):
        batch = totals[start : start + MAX_AGGREGATES]
        groups = _by_period(selection, parts[0], aggregates, grouping) if grouping else None
        if groups is None:
            groups = _groups(selection, parts, [aggregates[total] for total in batch], first=start == 0)
        for cell, segment, rows, *values in groups:
            if (position := selection.positions.get(cell)) is None:
                continue
            part, segment = parts[position], label(segment)
            if start == 0:
                part.rows += int(rows)
                part.segment_rows[segment] += int(rows)
            for (what, name), value in zip(batch, values, strict=False):
                if what == "last":
                    if isinstance(value, date):
                        part.newest[name] = max(part.newest.get(name, -math.inf), _seconds(value))
                    continue
                found[position][what][name] += (float if what in ("sum", "signed") else int)(value or 0)  # type: ignore[assignment]
                if what == "nulls" and value:
                    part.segment_nulls[name][segment] += int(value)
            if len(values) > len(batch):
                part.duplicates = part.rows - int(values[-1])
    for part, sums in zip(parts, found, strict=True):
        part.nulls, part.infinite, part.zeros = sums["nulls"], sums["infinite"], sums["zeros"]
        part.abs_sums, part.sums = dict(sums["sum"]), dict(sums["signed"])
    return [sums["length"] for sums in found]


def row_counts(selection: Selection) -> exp.Select:
    """Builds the query that only counts the rows of each cell."""
    if selection.scope.split is None:  # In this form it is answered from metadata.
        return selection.rows.select(f"0 AS {CELL}", "COUNT(*) AS n")
    return exp.select(CELL, "COUNT(*) AS n").from_(selection.values([])).group_by(CELL)


def _aggregates(selection: Selection) -> dict[Total, Sql]:
    database, scope, aggregates = selection.database, selection.scope, {}
    future = datetime.fromtimestamp(future_of(scope), UTC)
    for name in scope.measured:
        column, value = selection.columns[name], selection.value(name)
        aggregates["nulls", name] = database.sql(_TEMPLATES["nulls"], x=value)
        if database.may_be_nan(column):
            aggregates["infinite", name] = database.sql(_TEMPLATES["infinite"], x=value)
        if scope.sums(name, column.type):
            for total in ("sum", "signed") if scope.policy.hints.exact_sums else ("sum",):
                template = _TEMPLATES[f"finite {total}" if database.may_be_nan(column) else total]
                aggregates[total, name] = database.sql(template, x=exp.cast(value, Type.DOUBLE))
            aggregates["zeros", name] = database.sql(_TEMPLATES["zeros"], x=value)
        if scope.summarises and (bound := time_literal(database, column, future)):
            past = database.sampled(column, value)
            aggregates["last", name] = database.sql(_TEMPLATES["last"], x=value, bound=bound, past=past)
        if column.type == "text" and scope.samples("text"):
            aggregates["length", name] = database.sql(_TEMPLATES["length"], x=database.text(value))
        if database.has_fields(column) and scope.samples("struct"):
            aggregates["length", name] = database.sql(_TEMPLATES["length"], x=selection.comparable(name))
    return aggregates


def _seconds(value: date) -> int:
    moment = value if isinstance(value, datetime) else datetime.combine(value, time())
    return micros(moment, moment.tzinfo is not None) // 1_000_000


def _groups(selection: Selection, parts: Sequence[Measurements], aggregates: list[Sql], *, first: bool) -> list[Row]:
    """Runs the aggregates for each cell and segment. The first statement also counts each cell's distinct rows."""
    database, scope = selection.database, selection.scope
    segment_by = None if parts[0].too_many_segments else scope.segment_by
    segment = exp.convert(0) if segment_by is None else selection.comparable(segment_by)
    named = [exp.alias_(aggregate, f"a{n}", copy=False) for n, aggregate in enumerate(aggregates)]
    query = exp.select(CELL, exp.alias_(segment, "segment_value"), "COUNT(*) AS n", *named, copy=False)
    needed = dict.fromkeys([*scope.measured, *filter(None, [segment_by])])
    query = query.from_(selection.values(needed), copy=False).group_by(CELL, copy=False)
    if segment_by is not None:
        query = query.group_by(segment, copy=False).limit(MAX_SEGMENTS_COUNTED + len(parts) + 1, copy=False)
    if first and scope.compared:
        try:
            groups = database.run(_with_distinct_rows(selection, query))
        except Exception as error:
            groups, cause = database.run(query), safe_cause(error, scope.policy)
            for part in parts:
                part.duplicates = None
                part.problems["duplicates"] = f"The rows could not be compared: set a key, or ignore a column. {cause}."
    else:
        groups = database.run(query)
    if segment_by is None or len(groups) <= MAX_SEGMENTS_COUNTED + len(parts):
        return groups
    for part in parts:
        part.too_many_segments = True
    return _groups(selection, parts, aggregates, first=first)


def _by_period(
    selection: Selection, part: Measurements, aggregates: dict[Total, Sql], grouping: Grouping
) -> list[Row] | None:
    """Gives what `_groups` gives, but with a row for each period, so that no second scan is needed for those."""
    if selection.scope.segment_by is None and len(aggregates) <= MAX_SHARED_AGGREGATES:
        query = grouping.query(aggregates)
        with suppress(Exception):  # The counts and the periods are then tried apart, and each reports its own failure.
            found = selection.database.run(_with_distinct_rows(selection, query) if selection.scope.compared else query)
            tally, groups = grouping.read(found, len(aggregates))
            part.tallies.append(tally)
            return groups
    return None


def _with_distinct_rows(selection: Selection, counts: exp.Select) -> exp.Select:
    joined = exp.select("counts.*", "distinct_rows.n AS distinct_n").from_(counts.subquery("counts"), copy=False)
    distinct = _distinct_rows(selection).subquery("distinct_rows", copy=False)
    return joined.join(distinct, on=f"counts.{CELL} = distinct_rows.{CELL}", copy=False)


def _distinct_rows(selection: Selection) -> exp.Select:
    scope = selection.scope
    values = [selection.comparable(name) for name in scope.compared]
    # A key is compared by value, since a single repeat of it is an anomaly.
    if not scope.policy.key:
        columns = [selection.columns[name] for name in scope.compared]
        row_hash = selection.database.row_hash(list(zip(columns, values, strict=True)))
        values = [row_hash] if row_hash else values
    named = [exp.alias_(value, f"k{n}", copy=False) for n, value in enumerate(values)]
    distinct = exp.select(CELL, *named).distinct().from_(selection.values(scope.compared), copy=False)
    return exp.select(CELL, "COUNT(*) AS n").from_(distinct.subquery("d", copy=False), copy=False).group_by(CELL)
