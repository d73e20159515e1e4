"""Finds a CSV column that has turned to text for other programs, although we can still read its numbers or times."""

from collections.abc import Iterator
from typing import get_args

from ....records.profile import Notation, Profile
from ...history import Past
from ...stats.forecast import Mark
from .diff import Change

_PLAINEST_FIRST = get_args(Notation)


def notation_changes(profile: Profile, past: Past) -> Iterator[Change]:
    """Yields a change of type for each column that is written less plainly than in every good batch."""
    for name, column in profile.columns.items():
        if column.notation in _PLAINEST_FIRST[1:]:
            marked = zip(past.batches, past.marks("schema", name), strict=True)
            good = (batch.profile.columns.get(name) for batch, mark in marked if mark != Mark.FLAGGED)
            known = {each.notation for each in good if each and each.notation and each.type == column.type}
            if known and max(map(_PLAINEST_FIRST.index, known)) < _PLAINEST_FIRST.index(column.notation):
                yield Change("retyped", name, column.type, "text")
