"""The contract with the engines, and the choice among them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeVar

from ....profiling.kinds import kind_of
from ..counts import RowCounts
from .rules import parse

if TYPE_CHECKING:
    from ....profiling.partitions import Split

MAX_SOURCES = 100_000

Table = TypeVar("Table")

CountsByGroup = dict[tuple[int, str | None], RowCounts]
"""By a partition's position in the range, and the source. They are 0 and None where either was not asked for."""


class RuleResults(Protocol):
    """A table whose rules have been run, once."""

    @property
    def valid(self) -> Any: ...

    @property
    def rejected(self) -> Any: ...

    def groups(self, *, by_source: bool, partitions: "Split | None" = None) -> CountsByGroup | None:
        """None if there are more than `MAX_SOURCES`."""


@dataclass(frozen=True)
class Quarantined(Generic[Table]):
    valid: Table = field(repr=False)
    rejected: Table = field(repr=False)
    """With one more column, `broken_rules`."""
    counts: RowCounts


def apply_rules(table: Any, rules: Mapping[str, str], by: str | None) -> RuleResults:
    parsed = parse(rules)
    if by is not None and not isinstance(by, str):
        raise TypeError(f"by must be the name of one column, not a {type(by).__name__}.")
    match kind_of(table):
        case "pandas":
            from .local import apply_to_pandas

            return apply_to_pandas(table, parsed, by)
        case "polars" | "lazy":
            from .local import apply_to_polars

            return apply_to_polars(table, parsed, by)
        case "spark":
            from .spark import apply_to_spark

            return apply_to_spark(table, parsed, by)
    raise TypeError(f"quarantine() takes a pandas, Polars or Spark frame, not a {type(table).__name__}.")
