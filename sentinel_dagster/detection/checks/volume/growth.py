"""Judges a table that keeps growing by the rows that it gains. A step is the usual time between its batches."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from ....records.finding import Finding
from ....records.wording import counted
from ...findings import adopted, failed, passed
from ...history import Past
from ...stats.expectation import ADOPTED_AFTER, Expectation, Tolerance
from ...stats.forecast import Mark, Series, expectations
from ...stats.robust import Floats, Indices
from .counts import harm

MIN_CHANGES = 6
"""It takes so many changes to tell growth. Fewer would take a lucky run of separate batches for it."""
RECENT_CHANGES = 60
"""The latest changes that set the usual gain. More would lag behind a business that grows."""
SLOW_CHANGES = 21
"""It takes so many changes to take gains within sampling noise for growth. Fewer could rise by chance."""
SLOWEST, FASTEST = 0.75, 1.35
"""Growth between these multiples of the expected is never reported. Closer would report each busy day."""
LASTING_SPIKE = 3.0
"""Rows beyond this multiple of the gain stay a failure after usual loads. Less would keep a sale failing."""
QUIET = 0.4
"""When under this share of the usual gain is due, nothing may come. More would excuse a missed load."""
MIN_ROWS, MIN_ROWS_WHEN_CONSTANT = 10, 3
"""A gain may be off by so many rows. Fewer would alarm on tables that gain a handful."""
MENDED = 0.75
"""The share of the lost rows that must come back. The loss is known only as well as that day's load."""
FULL_STEP = 0.75
"""A run sooner than this share of the usual gap may find nothing new. More would excuse an early stall."""


@dataclass(frozen=True)
class Growth:
    """What a growing table's history says about its next gain."""

    past: Past
    usual_gain: float
    """The rows usually gained in a step."""
    expectation: Expectation
    """The expected growth in a step, as a multiple of the usual gain. Its scale is the signed square root."""
    measured: Indices
    """The positions of the batches that counted any rows."""
    marks: Indices
    busiest: float
    """The most rows that a good batch has lately gained in a step."""
    pauses: bool
    """Whether a good batch has ever gained nothing."""

    @classmethod
    def of(cls, past: Past) -> Self | None:
        """Learns a table's growth, or gives None unless it nearly always gains rows, and far fewer than it holds."""
        taught = {batch.at for batch in past.batches}
        past = Past(past.unfiltered, past.at) if len(taught) < len(past.unfiltered) else past
        marks, measured = past.marks("volume"), np.flatnonzero(past.rows > 0)
        # A full refresh between two loads is no load.
        refreshed = (np.diff(past.rows[measured]) == 0) & (np.diff(past.schedule.steps[measured]) < FULL_STEP)
        measured = np.delete(measured, np.flatnonzero(refreshed & (marks[measured[1:]] <= Mark.GOOD)) + 1)
        after, before = measured[1:], measured[:-1]
        gains, elapsed = np.diff(past.rows[measured]), np.diff(past.schedule.steps[measured])
        rates = gains / np.maximum(elapsed, 1e-9)
        comparable = (elapsed > 0.25) & ((marks[before] != Mark.FLAGGED) | (marks[after] >= Mark.ADOPTED))
        comparable &= np.array([past.batches[position].at in taught for position in after.tolist()], bool)
        usual = rates[comparable & (marks[after] <= Mark.GOOD)][-RECENT_CHANGES:]
        if len(usual) < MIN_CHANGES or (usual < 0).mean() > 0.1 or (usual > 0).mean() < 0.45:
            return None
        usual_gain = float(np.median(usual[usual > 0]))
        if not is_cumulative(past.rows[measured[-1]], usual_gain, gains[comparable][-RECENT_CHANGES:], usual):
            return None
        values = np.full(len(marks), np.nan)
        # A purge that was accepted says nothing of the usual_gain.
        teaches = comparable & ((gains >= 0) | (marks[after] < Mark.ADOPTED))
        values[after[teaches]] = _root(rates[teaches] / usual_gain)
        series = Series(values, np.full(len(marks), 0.5 / math.sqrt(usual_gain)), marks, 0.5)
        expectation = expectations(past.schedule, {"gain": series})["gain"]
        return cls(past, usual_gain, expectation, measured, marks, float(usual.max()), pauses=bool((usual <= 0).any()))

    def judge(self, rows: int, tolerance: Tolerance) -> Finding:
        """Judges the gain since the last good batch, so that a loss stays failed and its repair passes."""
        good, last = self.measured[self.marks[self.measured] != Mark.FLAGGED][-1], self.measured[-1]
        if loss := self._lasting_loss(good, rows):
            return loss
        finding = self._since(good, rows, tolerance)
        if not finding.severity or good == last:
            return finding
        resumed = self._since(last, rows, tolerance)
        gain, usual = rows - self.past.rows[good], (finding.expected or 0) - self.past.rows[good]
        if not resumed.failed and 0 <= gain <= LASTING_SPIKE * usual:
            return resumed
        lasted = (self.measured > good).sum() >= ADOPTED_AFTER[finding.severity]
        return adopted(finding, "lasted" if lasted and resumed.rule != "shrink" else None)

    def _lasting_loss(self, good: int, rows: int) -> Finding | None:
        """Fails a table that shrank since its last good batch, until a load brings the rows back. Growth does not."""
        positions = self.measured[self.measured >= good]
        gains = np.diff([*self.past.rows[positions], rows])
        steps = np.diff([*self.past.schedule.steps[positions], self.past.schedule.steps[-1]])
        shrank = [each for each in positions[1:][gains[:-1] < 0] if self.past.failed_rule(each, "volume") == "shrink"]
        if not shrank:
            return None
        surplus = gains - self.usual_gain * steps
        lost = -float(surplus[gains < 0].sum())
        is_repair = (gains > FASTEST * self.busiest * np.maximum(steps, 1)) | (surplus >= MENDED * lost)
        if (back := float(surplus[is_repair].sum())) >= MENDED * lost:
            return None
        missing, first = round(lost - back), self.past.batches[shrank[0]]
        seen = f"The table has {counted(rows, 'row')}, and still lacks about {missing:,} that it lost"
        numbers = {"metric": "rows", "value": rows, "expected": rows + missing, "low": rows + round(MENDED * missing)}
        severity = harm(rows, rows + missing)
        return failed("volume", "shrink", severity, seen, norm=f"it shrank on {first.at.date()}", **numbers)

    def _since(self, position: int, rows: int, tolerance: Tolerance) -> Finding:
        before = int(self.past.rows[position])
        elapsed = float(self.past.schedule.steps[-1] - self.past.schedule.steps[position])
        least, usual, most = self._gains(elapsed, tolerance)
        gain = rows - before
        did = f"{'grew' if gain > 0 else 'shrank'} by {counted(abs(gain), 'row')} to" if gain else "stayed at"
        seen = f"The table {did} {counted(rows, 'row')}"
        norm = {"norm": f"expected it to gain about {usual:,},", "basis": self.past.basis(self.expectation.count + 1)}
        numbers = {"value": rows, "expected": before + usual, "low": before + least, "high": before + most}
        if least <= gain <= most:
            return passed("volume", "growth", seen, metric="rows", **norm, **numbers)
        rule = "spike" if gain > most else "shrink" if gain < 0 else "stall"
        return failed("volume", rule, harm(rows, before + usual), seen, metric="rows", **norm, **numbers)

    def _gains(self, elapsed: float, tolerance: Tolerance) -> tuple[int, int, int]:
        """Gives the least, the expected and the most rows that the table should gain in so many steps."""
        expectation, scale = self.expectation, tolerance.effect_scale
        band = expectation.band(expectation.usual_noise, 0, tolerance.part(1, among=2))
        # Growth that was accepted or adopted may have been a single event, so the old usual_gain passes too.
        usual, old = max(self._rate(band.expected), 0), self.usual_gain if self._changed_lately() else None
        slowest = min(self._rate(band.low), SLOWEST**scale * min(usual, old or usual))
        # A busy day is further from the usual than a quiet one, as on the logarithmic scale of other counts.
        busiest = usual * math.exp(min(2 * (band.high - band.expected) / max(band.expected, 1), 50))
        fastest = max(self._rate(band.high), busiest, FASTEST**scale * max(usual, self.usual_gain))
        # A run that is late may find more rows, or the same loads as ever.
        shorter, longer = sorted((elapsed, max(round(elapsed), 1)))
        slack = MIN_ROWS_WHEN_CONSTANT if expectation.constant else MIN_ROWS
        least = min(slowest * shorter, usual * shorter - slack)
        if not self.pauses and usual > MIN_ROWS:
            least = max(least, 1)
        if elapsed < FULL_STEP or usual < QUIET * self.usual_gain:
            least = min(least, -MIN_ROWS)
        return math.ceil(least), round(usual * elapsed), math.floor(max(fastest * longer, usual * longer + slack))

    def _rate(self, root: float) -> float:
        return self.usual_gain * root * abs(root)

    def _changed_lately(self) -> bool:
        return bool((self.marks[-MIN_CHANGES:] >= Mark.ADOPTED).any())


def is_cumulative(rows: float, usual_gain: float, gains: Floats, unflagged: Floats) -> bool:
    """Says whether a table accumulates rows. Separate batches that happen to rise also fall, or rise only by chance."""
    if not 0 < usual_gain <= 0.2 * rows or (gains < 0).sum() > max(1, 0.04 * len(gains)):
        return False
    return bool(usual_gain >= math.sqrt(rows) or (len(gains) >= SLOW_CHANGES and unflagged.min() >= 0))


def _root(rates: Floats) -> Floats:
    return np.asarray(np.sign(rates) * np.sqrt(np.abs(rates)))
