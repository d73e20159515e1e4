"""Describes the rows to be measured. Every query of them is built from here."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from sqlglot import exp

from ..partitions import NO_PART
from ..scope import Scope
from . import partitions
from .columns import Column
from .dialects.base import Database
from .names import condition_of
from .syntax import Sql

CELL = "cell_no"


@dataclass
class Selection:
    """A table's rows within its condition and the scope's partitions."""

    database: Database
    columns: Mapping[str, Column]
    scope: Scope
    within: Sql | None = None
    """A further condition, which picks some days of a big table."""

    @cached_property
    def condition(self) -> Sql | None:
        database, where = self.database, self.database.table.where
        conditions = [condition_of(where, database.dialect)] if where else []
        conditions += [self.within] if self.within else []
        for dimension in self.scope.split.dimensions if self.scope.split else ():
            conditions.append(partitions.condition(database, self.columns[dimension.column], dimension))
        return exp.and_(*conditions) if conditions else None

    @cached_property
    def cell(self) -> Sql:
        """The expression for a row's cell, which numbers its combination of partitions across the dimensions."""
        if (split := self.scope.split) is None:
            return exp.convert(0)
        cell, *others = (
            partitions.position(self.database, self.columns[each.column], each, self.rows) for each in split.dimensions
        )
        for position, size in zip(others, split.cells.shape[1:], strict=True):
            cell = cell * size + position
        return exp.paren(cell)

    @cached_property
    def positions(self) -> dict[int, int]:
        """The position of each wanted partition, by the number of its cell."""
        cells = self.scope.split.cells.ravel() if self.scope.split else np.array([0])
        return {int(cell): int(cells[cell]) for cell in np.flatnonzero(cells != NO_PART)}

    @cached_property
    def aliases(self) -> dict[str, str]:
        """A short alias for each column, such as `c0`."""
        return {name: f"c{position}" for position, name in enumerate(self.columns)}

    @property
    def rows(self) -> exp.Select:
        """A query of the wanted rows, to which the caller adds the columns."""
        return self.database.select(where=self.condition)

    def values(self, names: Iterable[str], *also: Sql) -> exp.Subquery:
        """Builds a subquery of the cell and the named columns under their aliases, with NaN as null."""
        values = [exp.alias_(self.database.value(self.columns[name]), self.aliases[name]) for name in names]
        query = self.rows.select(exp.alias_(self.cell, CELL), *values, copy=False).where(*also, copy=False)
        return query.subquery("t", copy=False)

    def value(self, name: str) -> Sql:
        """Refers to a column of the subquery that `values` builds."""
        return exp.column(self.aliases[name])

    def comparable(self, name: str) -> Sql:
        return self.database.comparable(self.columns[name], self.value(name))
