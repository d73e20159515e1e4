"""Runs a policy's metrics, so that one that fails spoils no other."""

import math
from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from decimal import Decimal
from typing import Any

from ..records.errors import Unmeasurable, safe_cause
from .aggregates import Aggregate
from .measurements import Measurements

Run = Callable[[Sequence[Aggregate], bool], Mapping[int, Sequence[Any]]]
"""A function that runs aggregates and gives their values by partition. With True, it runs them on no rows."""


def measure_metrics(parts: Sequence[Measurements], run: Run) -> None:
    """Add the scope's metrics to parts whose rows are counted. They share a query, unless one of them fails it."""
    scope = parts[0].scope
    pending = [list(scope.metrics)] if scope.metrics else []
    for names in pending:
        aggregates = [scope.metrics[name] for name in names]
        try:
            found = run(aggregates, False)
            empty = run(aggregates, True)[0] if len(found) < len(parts) else ()
        except Exception as error:
            if len(names) > 1:
                pending += [[name] for name in names]
                continue
            problem = str(error) if isinstance(error, Unmeasurable) else safe_cause(error, scope.policy)
            for part in parts:
                part.metric_problems[names[0]] = problem
        else:
            for position, part in enumerate(parts):
                for name, value in zip(names, found.get(position, empty), strict=True):
                    add_metric(part, name, value)


def add_metric(part: Measurements, name: str, value: object) -> None:
    """Keep an aggregate's result if it is a number or null. An interval counts in seconds."""
    value = value.total_seconds() if isinstance(value, timedelta) else value
    if value is None or isinstance(value, int | float | Decimal):
        part.metrics[name] = float(value) if value is not None and math.isfinite(value) else None
    else:
        part.metric_problems[name] = f"The SQL gives a {type(value).__name__}, and not a number."
