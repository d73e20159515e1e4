"""Lists the differences between two schemas."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Literal

from ....records.profile import LogicalType

Types = Mapping[str, LogicalType]

MAX_COMPARED = 50
"""With more columns added than this, only those that differ in case or punctuation are taken for renames."""


@dataclass(frozen=True)
class Change:
    kind: Literal["dropped", "retyped", "renamed", "added"]
    column: str
    before: LogicalType | None = None
    after: LogicalType | None = None
    new_name: str | None = None

    @property
    def clause(self) -> str:
        retyped = f"changed type from {self.before} to {self.after}"
        if self.kind == "renamed":
            also = "" if same_type(self.before, self.after) else f" and {retyped}"
            return f"{self.column} was renamed to {self.new_name}{also}"
        if self.kind == "retyped":
            return f"{self.column} {retyped}"
        known = self.before or self.after
        return f"{self.column}{'' if known == 'unknown' else f' ({known})'} was {self.kind}"


def same_type(one: LogicalType | None, other: LogicalType | None) -> bool:
    """Says whether two types match. A wholly null column matches any, and pandas holds dates as timestamps."""
    if (one, other) == ("other", "number"):  # Older profiles hold Postgres' money as "other".
        return True
    return one == other or "unknown" in (one, other) or {one, other} == {"date", "timestamp"}


def changes(before: Types, after: Types) -> list[Change]:
    """Lists the dropped, retyped, renamed and added columns. The order of the columns doesn't matter."""
    before, after = _comparable(before, after), _comparable(after, before)
    added = [name for name in after if name not in before]
    found = []
    for name, was in before.items():
        if name in after:
            if not same_type(was, after[name]):
                found.append(Change("retyped", name, was, after[name]))
        elif (new_name := _new_name(name, added)) is not None:
            added.remove(new_name)
            found.append(Change("renamed", name, was, after[new_name], new_name))
        else:
            found.append(Change("dropped", name, was))
    return found + [Change("added", name, after=after[name]) for name in added]


def _comparable(types: Types, other: Types) -> Types:
    """Drops the fields of any struct for which the other schema shows none, as when it is gone or null."""
    structs = (f"{name}." for name, type in types.items() if type == "struct")
    unknown = tuple(prefix for prefix in structs if not any(name.startswith(prefix) for name in other))
    return {name: type for name, type in types.items() if not name.startswith(unknown)}


def _new_name(name: str, added: list[str]) -> str | None:
    plain = {_plain(candidate): candidate for candidate in added}
    if _plain(name) in plain:
        return plain[_plain(name)]
    nearest = get_close_matches(_plain(name), plain, n=1, cutoff=0.8) if len(added) <= MAX_COMPARED else []
    return plain[nearest[0]] if nearest else None


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()
