"""What one batch shows of its table's keys, references and matching totals. No key's value is among it."""

from datetime import date
from typing import Literal

from .stored import Record
from .wording import listed

FoundBy = Literal["policy", "dbt", "join", "name", "data"]
"""What proposed a key or a reference, the most trusted first."""

Columns = tuple[str, ...]

MATCHING = 0.005
"""Two totals match within this share. An incremental table keeps erased rows, and sums by period have three digits."""


def joined(columns: Columns) -> str:
    """Writes the columns of a key as the one name that its findings carry."""
    return ", ".join(columns)


class Key(Record):
    """Columns that may identify a row. A row with a null in one of them is left out."""

    columns: Columns
    found_by: FoundBy
    valid_to: str | None = None
    """For a snapshot, the column that ends a row's validity. Only the rows that are still current must be unique."""
    repeats: int | None = None
    """The rows that repeat an earlier row's key, or None if they weren't counted."""
    has_held: bool = False
    """Whether it had no repeats in this batch or an earlier one, so that it goes on being counted."""
    query: str | None = None
    """A query of the repeated keys, if there are any."""

    def __str__(self) -> str:
        return listed(self.columns) + (" among the current rows" if self.valid_to else "")


class OrphanCount(Record):
    """The rows with a value in a reference's columns, and those whose value the parent lacks."""

    rows: int
    values: int
    orphan_rows: int = 0
    orphan_values: int = 0
    parent_keys: int


class Reference(Record):
    """Columns whose values may be the key of another table, which is called the parent."""

    columns: Columns
    parent: str
    parent_columns: Columns
    """The parent's key. It is empty until the parent's columns are known, where a policy names only the asset."""
    found_by: FoundBy
    as_text: bool = False
    """Whether the two sides have different types, and so are compared as text."""
    count: OrphanCount | None = None
    problem: str | None = None
    """Why there is no count."""
    retry_on: date | None = None
    """For a candidate that the data has refuted, the day from which it is tried again."""
    lag: int | None = None
    """The seconds by which the parent was built before this table, or None if the two belong to one run."""
    query: str | None = None
    """A query of the orphans, if there are any."""

    @property
    def target(self) -> str:
        """The parent's key in words, such as "sku of products"."""
        return f"{listed(self.parent_columns) or 'the key'} of {self.parent}"

    @property
    def identity(self) -> tuple[Columns, str]:
        return tuple(name.casefold() for name in self.columns), self.parent


class Total(Record):
    """A sum that has equalled one of the table that this table is built from. A column of None counts the rows."""

    column: str | None = None
    parent: str
    parent_column: str | None = None
    by_period: bool = False
    """Whether only the periods that both tables hold are compared."""
    is_confirmed: bool = False
    """Whether the two have matched in more than one batch."""
    ratio: float | None = None
    """This table's figure divided by the parent's, or None if the two batches don't belong together."""

    @property
    def sides(self) -> tuple[str, str]:
        """The two figures in words, such as "sum(total)" and "sum(amount) of orders"."""
        own, other = ("the row count" if n is None else f"sum({n})" for n in (self.column, self.parent_column))
        return own, f"{other} of {self.parent}"

    @property
    def identity(self) -> tuple[str | None, str, str | None, bool]:
        return self.column, self.parent, self.parent_column, self.by_period
