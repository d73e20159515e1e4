"""Why a column is private, and the guess that it is."""

from collections.abc import Mapping
from typing import Literal

from .personal import is_personal_name, kind_of_column, personal_kind
from .stored import Record


class Private(Record):
    """The reason why none of a column's values is stored."""

    by: Literal["policy", "dbt", "name", "values", "some values"]
    kind: str = ""
    """What the values look like, such as "card numbers", or what marks the column in dbt."""

    @property
    def reason(self) -> str:
        return {
            "policy": "the policy says so",
            "dbt": f"dbt marks it with {self.kind}",
            "name": "its name says so",
            "values": f"its values look like {self.kind}",
            "some values": f"some of its values look like {self.kind}",
        }[self.by]


def guess_from_name(name: str, type: str) -> Private | None:
    """Takes a column as private if its name says that it holds personal data or secrets."""
    return Private(by="name") if is_personal_name(name, type) else None


def guess_from_categories(name: str, counts: Mapping[str, int], rows: int) -> Private | None:
    """Takes a column as private if the values that it would store look personal, each alone or all together."""
    kind = kind_of_column(name, counts)
    return Private(by="values", kind=kind) if kind else guess_from_text(counts, rows)


def guess_from_text(counts: Mapping[str, int], rows: int, *, fewest: float = 1) -> Private | None:
    """Takes a column as private if at least `fewest` of so many rows look personal. `counts` has each value's rows."""
    kinds = [(count, kind) for value, count in counts.items() if (kind := personal_kind(value))]
    if not kinds or (personal := sum(count for count, _ in kinds)) < fewest:
        return None
    return Private(by="values" if 2 * personal >= rows else "some values", kind=max(kinds)[1])
