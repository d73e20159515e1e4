"""A slice in a sentence."""

import re
from collections.abc import Mapping

from sqlglot import exp

from ..records.finding import SliceValue


def named(where: Mapping[str, SliceValue]) -> str:
    """For example "shop = 'north' and year = 2024"."""
    return " and ".join(f"{name} = {exp.convert(value).sql()}" for name, value in where.items())


def with_clause(message: str, clause: str) -> str:
    """The sentence with a clause after what was found, and before what was expected."""
    found, *expected = re.split(r"(?=; (?:expected|the policy|usually) )", message.removesuffix("."), maxsplit=1)
    return f"{found}{',' if ': ' in found else ':'} {clause}{''.join(expected)}."
