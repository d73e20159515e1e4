"""Matches the names that a user wrote with a table's columns, whose letter case a warehouse may have changed."""

import re
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from functools import lru_cache

from .wording import listed


def find_column(name: str, columns: Collection[str]) -> str | None:
    """Finds the column that a name means: the exact spelling, or else the only one that differs in case alone.

    The name may be quoted, as it would be in SQL.
    """
    for spelling in (name, name.strip('"`')):
        if spelling in columns:
            return spelling
    found = [column for column in columns if column.casefold() == spelling.casefold()]
    return found[0] if len(found) == 1 else None


def find_columns(names: Iterable[str], columns: Collection[str]) -> list[str]:
    """Lists the columns that some names mean, each once. Names that mean no column are left out."""
    found = (find_column(name, columns) for name in names)
    return list(dict.fromkeys(column for column in found if column is not None))


def private_columns(private: Iterable[str], columns: Collection[str]) -> tuple[set[str], list[str]]:
    """Gives the columns whose values must not be stored, and the private names that match no column.

    While a name matches nothing it may be a misspelling of any column, so all are hidden.
    """
    hidden, unmatched = set[str](), []
    for name in private:
        found = {column for column in columns if hides(name, column)}
        hidden |= found
        if not found:
            unmatched.append(name)
    return set(columns) if unmatched else hidden, unmatched


@lru_cache(maxsize=16_384)
def covers(name: str, column: str) -> bool:
    """Says whether a name means a column in any letter case, its repeat such as "email (2)", or its struct."""
    name, column = (text.strip('"`').casefold() for text in (name, column))
    return name in (column, re.sub(r" \(\d+\)$", "", column)) or column.startswith(f"{name}.")


def hides(private: str, column: str) -> bool:
    """Says whether a private name hides a column. The name of one field hides its whole struct."""
    return covers(private, column) or covers(re.sub(r" \(\d+\)$", "", column), private)


def resembles(name: str, columns: Collection[str]) -> bool:
    """Says whether a name is that of a column, or could be a misspelling of one."""
    near = get_close_matches(name.casefold(), map(str.casefold, columns), cutoff=0.75)
    return bool(near) or any(hides(name, column) for column in columns)


def no_column(role: str, name: str, columns: Collection[str]) -> str:
    """Words the error that a table lacks a column, with the nearest name and the columns that it has."""
    by_case = {column.casefold(): column for column in columns}
    nearest = get_close_matches(name.casefold(), by_case, n=1, cutoff=0.5)
    hint = f" Did you mean {by_case[nearest[0]]!r}?" if nearest else ""
    there = f"Its columns are {listed(columns, most=30)}." if columns else "It has no columns."
    return f"The table has no {role + ' ' if role else ''}column {name!r}.{hint} {there}"
