"""The standard SQL that groups a table as a plan asks, for databases and for Spark, and the tally of its result."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl

from ..spelling import label
from .seconds import DATE_KEYS, DAY, HOUR, seconds_in
from .tally import Plan, Tally

MAX_GROUPS = 50_000
"""Thirty years of days make far fewer, so more come from a dimension or a text column that has gone wrong."""

SPARK_SECONDS = {
    "zoned": "UNIX_SECONDS({0})",
    "date": "(UNIX_DATE({0}) * 86400L)",
    # A cast to a zoned timestamp would move the times that the session's clock skips.
    "plain": "(UNIX_DATE(CAST({0} AS DATE)) * 86400L + HOUR({0}) * 3600 + MINUTE({0}) * 60 + SECOND({0}))",
}
"""The seconds since 1970 of each kind of time, in Spark SQL and on Databricks."""

Total = tuple[str, str]
"""What is added up, and of which column."""


class TimeSql(NamedTuple):
    """A time column as an expression that gives seconds since 1970, ISO text, or a number such as 20240131."""

    sql: str
    form: Literal["seconds", "text", "number"]

    def midnight(self, seconds: int) -> str:
        """Writes the start of a day so that the expression can be compared with it."""
        day = str(np.datetime64(seconds // DAY, "D"))
        return {"seconds": str(seconds), "text": f"'{day}'", "number": day.replace("-", "")}[self.form]

    def read(self, values: Sequence[Any]) -> np.ndarray:
        """Turns the expression's values into seconds."""
        if self.form == "text":
            return seconds_in(pl.Series(values, dtype=pl.String, strict=False))
        numbers = np.array(values, float)
        return np.floor(numbers) if self.form == "seconds" else seconds_in(pl.Series(numbers))


class GroupedSql:
    """Writes the keys and aggregates for a plan, from an expression for each of its columns."""

    def __init__(self, plan: Plan, times: Mapping[str, TimeSql]) -> None:
        self.plan, self._times, self._time = plan, times, times[plan.column]
        self._shifted = f"({self._time.sql} + {plan.day_offset})" if plan.day_offset else self._time.sql
        self._is_recent = f"{self._shifted} >= {self._time.midnight(plan.recent)}"

    def period_key(self) -> str:
        """Gives an expression that differs between the tally's slots. A group's newest time then tells its slot."""
        plan, (value, form) = self.plan, self._time
        dated = f"{self._shifted} >= {self._time.midnight(plan.oldest)}"
        future = f"{self._shifted} >= {self._time.midnight(plan.future)}"
        if form == "seconds":
            hour, day = (f"FLOOR({self._shifted} / {unit})" for unit in (HOUR, DAY))
            return f"CASE WHEN {future} THEN -1 WHEN {self._is_recent} THEN {hour} WHEN {dated} THEN {day} END"
        if form == "number":
            return f"CASE WHEN {value} BETWEEN {DATE_KEYS[0]} AND {DATE_KEYS[1]} THEN FLOOR({value}) END"
        prefix = f"SUBSTRING({value}, 1, CASE WHEN {self._is_recent} AND NOT {future} THEN 13 ELSE 10 END)"
        return f"CASE WHEN {dated} AND {value} LIKE '____-__-__%' THEN {prefix} END"

    def member_key(self, value: str) -> str:
        """Gives a dimension's value in recent rows, and null in the others."""
        return f"CASE WHEN {self._is_recent} THEN {value} END"

    def aggregates(self, key: str, values: Mapping[str, str], sizes: Mapping[str, str]) -> dict[Total, str]:
        """Gives all that the tally needs of a group but its rows.

        Args:
            key: The name under which the `period_key` is grouped by.
            values: An expression for each counted column and measure, with NaN as null.
            sizes: An expression for each measure's absolute value as a double, which is null where it is infinite.
        """
        plan = self.plan
        found = {("newest", plan.column): f"MAX(CASE WHEN {key} IS NOT NULL THEN {self._time.sql} END)"}
        if plan.load_column:
            load = self._times[plan.load_column]
            past = f"CASE WHEN {load.sql} < {load.midnight(plan.future)} THEN {load.sql} END"
            found |= {("earliest", plan.load_column): f"MIN({past})", ("latest", plan.load_column): f"MAX({past})"}
        for name in (*plan.counted, *plan.measures):
            found["nulls", name] = f"COUNT(*) - COUNT({values[name]})"
        for name in plan.measures:
            size = sizes[name]
            found["sum", name] = f"SUM({size})"
            found["zeros", name] = f"COUNT(CASE WHEN {values[name]} = 0 THEN 1 END)"
            found["unusable", name] = f"COUNT(*) - COUNT({size})"
            found["logs", name] = f"SUM(CASE WHEN {self._is_recent} AND {size} > 0 THEN LN({size}) END)"
        return found

    def tally(self, rows: Sequence[Any], totals: Mapping[Total, Sequence[Any]], members: Sequence[Any]) -> Tally:
        """Makes the tally from each group's rows and aggregates, and its member in each of the dimensions."""
        tally, plan = Tally(self.plan), self.plan
        newest, counts = self._time.read(totals["newest", plan.column]), np.array(rows, float)
        slots = tally.slots_of(newest)
        tally.add_rows(slots, counts)
        past = np.where(newest < plan.future, newest, np.nan)
        tally.add_times(plan.column, slots, past, past)
        for (what, name), values in totals.items():
            if what in ("earliest", "latest"):
                seconds = self._times[name].read(values)
                tally.add_times(name, slots, seconds, seconds)
            elif what in ("nulls", "zeros", "unusable", "sum", "logs"):
                tally.add(what, name, slots, np.nan_to_num(np.array(values, float), posinf=np.inf))
        for name, values in zip(plan.dimensions, members, strict=True):
            for group in np.flatnonzero(tally.is_recent(slots)):
                if values[group] is not None:
                    tally.members[name][label(values[group]), int(slots[group])] += int(counts[group])
        return tally
