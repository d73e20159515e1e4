"""Defines the rules of one split, and the results that each engine gives. No error here quotes a value."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ....profiling.partitions import Split
from ....profiling.spelling import label
from ....records.columns import find_column
from ....records.errors import Unmeasurable
from ....records.wording import listed, suggestion
from ..counts import RowCounts

BROKEN_RULES = "broken_rules"
"""The column of rejected rows that names the rules, joined by `SEPARATOR`."""
SEPARATOR = ", "

MAX_RULES = 500
MAX_RULE_CHARACTERS = 100_000
MAX_OPERATORS = 100
"""The most operators in one rule. The time that Polars takes to plan a chain of them grows with its cube."""

QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*'|`[^`]*`|"([^"]*)\"""")
"""The pattern of a string or a quoted name in SQL. Its group is what stands in double quotes."""
_OPERATOR = re.compile(r"\b(?:and|or|xor|when)\b|[\w)]\s*[-+*/%|&^]", re.IGNORECASE)
MAX_SOURCES = 100_000

CountsByGroup = dict[tuple[int, str | None], RowCounts]
"""The counts by partition's position in the range and by source, which are 0 and None where not asked for."""


@dataclass(frozen=True)
class Rule:
    name: str
    sql: str

    def error(self, problem: str) -> Unmeasurable:
        return Unmeasurable(f"The quarantine rule {self.name!r} ({self.sql[:200]}) {problem}")

    def not_a_predicate(self, kind: object) -> Unmeasurable:
        return self.error(f"must be true or false for each row, but gives {kind}.")

    def failed_on_a_value(self, kind: str) -> Unmeasurable:
        # The engine's own message quotes the value, and an asset's error goes into the event log.
        return self.error(
            f"failed on a value in the table ({kind}). "
            "TRY_CAST(x AS type) and x / NULLIF(y, 0) give null instead, which rejects the row."
        )


def parse(rules: Mapping[str, str]) -> list[Rule]:
    """Checks the rules as they were given, before any engine sees them."""
    if not isinstance(rules, Mapping) or not rules:
        raise Unmeasurable('rules must map at least one name to a SQL predicate, as in {"positive": "amount > 0"}.')
    if len(rules) > MAX_RULES:
        raise Unmeasurable(f"There are {len(rules):,} quarantine rules, and the most is {MAX_RULES}.")
    for name, sql in rules.items():
        if not isinstance(name, str) or not name.strip() or "," in name:
            raise Unmeasurable(f"A quarantine rule's name must be text with no comma, unlike {name!r}.")
        if not isinstance(sql, str) or not sql.strip():
            raise Unmeasurable(f"The quarantine rule {name!r} must be a SQL predicate as text, such as 'amount > 0'.")
        if len(sql) > MAX_RULE_CHARACTERS:
            raise Rule(name, sql).error(f"is longer than {MAX_RULE_CHARACTERS:,} characters.")
        if len(_OPERATOR.findall(QUOTED.sub("x", sql))) > MAX_OPERATORS:
            raise Rule(name, sql).error(f"has more than {MAX_OPERATORS} operators: use IN (…), or several rules.")
    return [Rule(name, sql) for name, sql in rules.items()]


def column_named(name: str, columns: Collection[str], asker: str) -> str:
    """Finds the column that a rule or `by` names. As in SQL, letter case matters only between two that are alike."""
    if column := find_column(name, columns):
        return column
    if twins := [column for column in columns if column.casefold() == name.casefold()]:
        raise Unmeasurable(f"{asker} names {name!r}, and the table has several such columns: {listed(twins)}.")
    raise no_such_column(name, columns, asker)


def no_such_column(name: str, columns: Collection[str], asker: str) -> Unmeasurable:
    return Unmeasurable(
        f"{asker} names the column {name!r}, which the table lacks.{suggestion(name, columns)} "
        f"Its columns are {listed(columns, 20) or 'none'}."
    )


def refuse_taken_name(columns: Collection[str]) -> None:
    if any(column.lower() == BROKEN_RULES for column in columns):
        raise Unmeasurable(f"quarantine() adds the column {BROKEN_RULES!r}, which the table has: drop or rename it.")


@dataclass(frozen=True)
class RuleResults:
    """A table whose rules have been run, once."""

    valid: Any
    rejected: Any
    columns: Sequence[str]
    rules: Sequence[Rule]
    by: str | None
    count: Callable[[str | None, Split | None], Iterable[Sequence[Any]] | None]
    """A function that counts by partition and source. Each row has both, then all rows, the rejected, each rule's."""

    def groups(self, *, by_source: bool, partitions: Split | None = None) -> CountsByGroup | None:
        """Counts the rows of each group, or gives None if there are more than `MAX_SOURCES`."""
        by = self.by if by_source else None
        if (counted := self.count(by, partitions and partitions.matched_to(self.columns))) is None:
            return None
        return {
            (part, label(source) if by else None): RowCounts(
                rows=rows, rejected=rejected, rules={r.name: n for r, n in zip(self.rules, broke, strict=True) if n}
            )
            for part, source, rows, rejected, *broke in counted
        }
