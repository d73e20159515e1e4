"""What earlier batches found in each period, so that a bad period goes on failing and teaches nothing."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import date

import numpy as np

from ...records.finding import Finding
from ..stats.forecast import Mark
from ..stats.robust import Indices
from .recent import COMPARED, Recent

Topic = tuple[str | None, str | None]
"""The column and the member that a finding is about."""
TABLE: Topic = (None, None)


class Flagged:
    """The periods that one check has flagged, by their positions in a batch's recent periods."""

    def __init__(self, recent: Recent, check: str) -> None:
        self.failing: dict[Topic, set[int]] = {}
        """The periods that failed in the last batch."""
        self.ended: dict[Topic, dict[int, int]] = defaultdict(dict)
        """The periods that were adopted or accepted, each with how it teaches."""
        self.by_batch: list[dict[Topic, set[int]]] = []
        """The periods that were failing at each earlier batch."""
        for batch, periods in recent.earlier:
            findings = [finding for finding in batch.findings if finding.check == check]
            self.failing = {} if findings else self.failing
            for finding in findings:
                positions = list(_positions(finding, recent))
                if positions and finding.failed:
                    self.failing.setdefault(topic_of(finding), set()).update(positions)
                elif positions and finding.resolution:
                    # A change that had reached the last whole period is a new level. Any other was a single event.
                    whole = min(recent.clock(batch.at), periods.table.bounds[-1].astype("datetime64[s]").astype(int))
                    lasts = positions[-1] >= np.searchsorted(recent.ends, whole, "right") - 1
                    marks = dict.fromkeys(positions, Mark.GOOD if lasts else Mark.FLAGGED)
                    self.ended[topic_of(finding)] |= marks | ({positions[0]: Mark.ADOPTED} if lasts else {})
            self.by_batch.append(self.failing)
        self.now: dict[Topic, set[int]] = defaultdict(set)
        """The periods that have failed so far in this batch."""

    def marks(self, topic: Topic) -> Indices:
        marks = np.full(COMPARED, Mark.UNJUDGED)
        for position, mark in self.ended.get(topic, {}).items():
            marks[position] = mark
        marks[list(self.now.get(topic, ()))] = Mark.FLAGGED
        return marks


def topic_of(finding: Finding) -> Topic:
    return finding.column, finding.segment


def _positions(finding: Finding, recent: Recent) -> Iterator[int]:
    for day in map(date.fromisoformat, finding.evidence.get("flagged", ())):
        if recent.days[0] <= day <= recent.days[-1]:
            yield int(np.searchsorted(recent.bounds, np.datetime64(day)))
