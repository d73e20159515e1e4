"""The contract with the engines, and the choice among them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeVar

from ....profiling.kinds import kind_of
from ..counts import Tally
from .rules import parse

if TYPE_CHECKING:
    from ....profiling.partitions import Split

MAX_SOURCES = 100_000

Table = TypeVar("Table")

Groups = dict[tuple[int, str | None], Tally]
"""By a partition's position in the range, and the source. They are 0 and None where either was not asked for."""


class Marked(Protocol):
    """A table whose rules have been run, once."""

    @property
    def valid(self) -> Any: ...

    @property
    def rejected(self) -> Any: ...

    def groups(self, *, by_source: bool, partitions: "Split | None" = None) -> Groups | None:
        """None if there are more than `MAX_SOURCES`."""


@dataclass(frozen=True)
class Quarantined(Generic[Table]):
    valid: Table = field(repr=False)
    rejected: Table = field(repr=False)
    """With one more column, `broken_rules`."""
    counts: Tally


def mark(table: Any, rules: Mapping[str, str], by: str | None) -> Marked:
    parsed = parse(rules)
    if by is not None and not isinstance(by, str):
        raise TypeError(f"by must be the name of one column, not a {type(by).__name__}.")
    match kind_of(table):
        case "pandas":
            from .local import mark_pandas

            return mark_pandas(table, parsed, by)
        case "polars" | "lazy":
            from .local import mark_polars

            return mark_polars(table, parsed, by)
        case "spark":
            from .spark import mark_spark

            return mark_spark(table, parsed, by)
    raise TypeError(f"quarantine() takes a pandas, Polars or Spark frame, not a {type(table).__name__}.")
