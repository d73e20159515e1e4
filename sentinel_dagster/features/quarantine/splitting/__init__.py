"""Splits a table by its rules, with the engine that holds it. Each is imported when a table needs it."""

from collections.abc import Mapping
from typing import Any

from ....profiling.kinds import kind_of
from .rules import RuleResults, parse


def apply_rules(table: Any, rules: Mapping[str, str], by: str | None) -> RuleResults:
    if kind_of(table) == "spark":
        from .spark import apply_on_spark

        return apply_on_spark(table, parse(rules), by)
    from .local import apply_locally

    return apply_locally(table, parse(rules), by)
