"""Counts, for each day, the rows that repeat a key or that are orphans."""

from datetime import date

from sqlglot import exp, parse_one

from .columns import Column
from .dialects.base import Database
from .syntax import Type


def rows_by_day(database: Database, query: str, time: Column, size: int) -> dict[date, int]:
    """Groups the query of a key's repeats or of a reference's orphans by a date or timestamp, at a cost of `size`."""
    rows = parse_one(query, dialect=database.dialect, into=exp.Select)
    rows.set("limit", None)
    is_of_repeats = bool(rows.args.get("group"))
    day = exp.cast(exp.Max(this=time.reference) if is_of_repeats else time.reference, Type.DATE)
    rows = rows.select(exp.alias_(day, "the_day"), f"{'COUNT(*) - 1' if is_of_repeats else '1'} AS n", append=False)
    database.reserve(size)
    found = database.run(exp.select("the_day", "SUM(n) AS n").from_(rows.subquery("r")).group_by("the_day"))
    return {day: int(count) for day, count in found if isinstance(day, date)}
