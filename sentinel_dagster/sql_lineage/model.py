"""What a query does with its parents' columns. Every column's name is in lower case."""

import hashlib
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

ANY = "*"
"""Stands for every column of a node."""


class Unreadable(Exception):
    """The SQL does something whose lineage we can't tell."""


class Column(NamedTuple):
    node: str
    """The unique id in dbt's manifest, or the name of a table that the SQL spells out."""
    name: str


class Columns(NamedTuple):
    node: str
    names: tuple[str, ...]


Join = tuple[Columns, Columns]
"""The two sides of an equality join, in the order of FROM. Their names pair up by position."""


def digest(*parts: object) -> str:
    """Gives a short hash of values that have a stable `repr`."""
    return hashlib.blake2b(repr(parts).encode(), digest_size=6).hexdigest()


@dataclass(frozen=True)
class Output:
    """How a value is made. Its formula is a hash, which changes when the SQL that makes it does."""

    inputs: frozenset[Column] = frozenset()
    formula: str = ""
    kind: Literal["copy", "scaled", "sum", "count", "other"] = "other"
    """A "scaled" value is a column that was cast, rounded or multiplied by a number. "count" is COUNT(*)."""
    of: Column | None = None
    """The column that is copied, scaled or summed. For a count it is ANY of the first table in FROM."""
    scale: float = 1.0

    @classmethod
    def copy(cls, node: str, name: str) -> "Output":
        column = Column(node, name)
        return cls(frozenset([column]), digest(node, name), "copy", column)

    @classmethod
    def combined(cls, parts: Iterable["Output"], text: str = "") -> "Output":
        """Gives a value that is made from several others, by the SQL in `text`."""
        parts = list(parts)
        inputs = frozenset(column for part in parts for column in part.inputs)
        return cls(inputs, digest(text, [part.formula for part in parts]))

    @classmethod
    def either(cls, parts: Iterable["Output"]) -> "Output":
        """Gives a value that is one of several, without knowing which."""
        distinct = list(dict.fromkeys(parts))
        return distinct[0] if len(distinct) == 1 else cls.combined(distinct)

    def uses(self, flagged: Mapping[str, Collection[str]]) -> bool:
        """Says whether the value is made from any of these columns, which are given by node."""
        return any(flagged.get(node) and (name == ANY or name in flagged[node]) for node, name in self.inputs)


class Star(NamedTuple):
    """A `select *` from a node whose columns the SQL doesn't name."""

    node: str
    without: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Query:
    """The lineage of a model, or of one query within it."""

    named: Mapping[str, Output] = field(default_factory=dict)
    stars: tuple[Star, ...] = ()
    rows: Output = Output()
    """What decides which rows there are: the columns in joins, filters, GROUP BY and DISTINCT."""
    parents: tuple[str, ...] = ()
    """The nodes that it reads. The first table in FROM comes first."""
    joins: tuple[Join, ...] = ()

    @property
    def everything(self) -> Output:
        """A value that is made from all of its columns."""
        return Output.combined([*self.named.values(), *(Output.copy(star.node, ANY) for star in self.stars)])

    def hit(self, flagged: Mapping[str, Collection[str]]) -> frozenset[str] | None:
        """Gives the columns that are made from the parents' flagged ones, or None where whole rows may be wrong."""
        # A struct's field is flagged as "address.city", and selected as "address".
        flagged = {node: {name.casefold().split(".")[0] for name in names} for node, names in flagged.items()}
        if self.rows.uses(flagged):
            return None
        passed_on = (name for star in self.stars for name in flagged.get(star.node, ()) if name not in star.without)
        return frozenset([*passed_on, *(name for name, output in self.named.items() if output.uses(flagged))])
