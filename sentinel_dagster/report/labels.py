"""Shortens long names so that they stay distinct."""

from collections import defaultdict
from collections.abc import Collection
from itertools import takewhile

_CONTEXT = 3
"""The characters shown before the place where two names differ."""


def distinct_labels(names: Collection[str], most: int) -> dict[str, str]:
    """Gives each name a label of at most `most` characters. Names that would look alike show where they differ."""
    labels = {name: _abridged(name, most) for name in names}
    alike = defaultdict(list)
    for name, label in labels.items():
        alike[label].append(name)
    for group in (group for group in alike.values() if group[1:]):
        head = group[0][: most // 3]
        start = max(_shared(group) - _CONTEXT, len(head))
        end = min(_CONTEXT - _shared([name[::-1] for name in group]), 0) or None
        rests = {name: name[start:end] + ("…" if end else "") for name in group}
        room = most - len(head) - 1
        inner = distinct_labels(rests.values(), room) if room > 2 * _CONTEXT else {}
        labels |= {name: f"{head}…{inner.get(rest) or _abridged(rest, room)}" for name, rest in rests.items()}
    if len(set(labels.values())) < len(labels):  # They differ in too many places, so a number tells them apart.
        seen: dict[str, int] = defaultdict(int)
        for name in sorted(labels):
            seen[label := labels[name]] += 1
            if seen[label] > 1:
                labels[name] = f"{label[: most - 2 - len(str(seen[label]))]} #{seen[label]}"
    return labels


def _shared(names: Collection[str]) -> int:
    """Counts the characters with which all the names begin."""
    return len(list(takewhile(lambda letters: len(set(letters)) == 1, zip(*names, strict=False))))


def _abridged(name: str, most: int) -> str:
    """Shortens a name in the middle, since names that are alike usually differ at their end."""
    half = (most - 1) // 2
    return name if len(name) <= most else f"{name[:half]}…{name[-half:]}"
