"""A slice in a sentence."""

from collections.abc import Mapping

from sqlglot import exp

from ..records.finding import SliceValue


def named(where: Mapping[str, SliceValue | None]) -> str:
    """For example "shop = 'north' and year = 2024"."""
    return " and ".join(
        f"{name} has one particular value" if value is None else f"{name} = {exp.convert(value).sql()}"
        for name, value in where.items()
    )
