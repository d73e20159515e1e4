"""Profiling a table in one pass, a slice at a time."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np

from ...records.profile import Profile
from ..parts import NO_PART, rows_by_part
from ..scope import Scope
from ..tally import Tally
from .column import Frame
from .counting import count, part_positions, sampled_columns
from .fingerprints import Fingerprints
from .reservoir import Reservoir


@dataclass(frozen=True)
class Stream:
    names: Sequence[str]
    read: Callable[[Scope], Iterable[Frame]]
    """Yields at least the columns and the partitions that the scope needs."""


def profile_streamed(frames: Iterable[Frame], scope: Scope) -> list[Profile]:
    tallies = [Tally(scope) for _ in range(scope.parts)]
    reservoirs = [Reservoir(scope.sample_rows(scope.parts)) for _ in tallies]
    with ExitStack() as files:
        fingerprints = Fingerprints(files)
        for whole in (piece for frame in frames for piece in frame.select(scope.needed).slices()):
            frame, positions = _within_parts(whole, scope)
            if scope.compared and frame.rows:
                fingerprints.add(frame.select(scope.compared), 0 if positions is None else positions)
            for position, part in _by_part(frame, positions, scope):
                count(part, tallies[position])
                reservoirs[position].add(sampled_columns(part, tallies[position]))
        for tally, duplicates in zip(tallies, fingerprints.duplicates(scope.parts), strict=True):
            tally.duplicates = duplicates
    return [tally.profile(reservoir.sample()) for tally, reservoir in zip(tallies, reservoirs, strict=True)]


def _within_parts(frame: Frame, scope: Scope) -> tuple[Frame, np.ndarray | None]:
    if scope.split is None:
        return frame, None
    positions = part_positions(frame, scope.split)
    wanted = np.flatnonzero(positions != NO_PART)
    return (frame, positions) if len(wanted) == frame.rows else (frame.take(wanted), positions[wanted])


def _by_part(frame: Frame, positions: np.ndarray | None, scope: Scope) -> Iterable[tuple[int, Frame]]:
    if positions is None:
        return [(0, frame)]
    return ((n, frame.take(rows)) for n, rows in enumerate(rows_by_part(positions, scope.parts)) if len(rows))
