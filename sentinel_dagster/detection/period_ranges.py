"""Works out the usual range of the rows of periods that no check judged, so that a chart can draw it."""

from collections.abc import Collection, Iterator
from datetime import UTC, date, datetime, timedelta

from ..records.batch import Batch
from ..records.periods import Periods
from ..records.settings.checks import CHECKS
from ..records.settings.policy import Policy
from .baseline import EFFECT_SCALES, FALSE_ALARMS
from .periods.flagged import TABLE, Flagged
from .periods.judge import MAX_SILENCE
from .periods.recent import Recent
from .periods.rows import whole_range
from .stats.expectation import Tolerance


def rows_with_ranges(
    batch: Batch, periods: Periods, policy: Policy, failing: Collection[date], most: int
) -> Iterator[tuple[date, float, float | None, float | None]]:
    """Yields the first day, the rows and the range of the periods up to the newest that has rows or is failing."""
    # An archive is drawn as it was soon after its last row.
    at = min(batch.at, datetime.fromtimestamp(0, UTC) + timedelta(MAX_SILENCE, periods.newest))
    recent = Recent(batch.profile, periods, at, (), policy)
    flagged = Flagged(recent, "volume")
    flagged.now[TABLE] = {position for position, day in enumerate(recent.days) if day in failing}
    chance = FALSE_ALARMS[policy.sensitivity] * CHECKS["volume"].share
    tolerance = Tolerance(chance, EFFECT_SCALES[policy.sensitivity], policy.z_threshold)
    last = max([recent.newest, *flagged.now[TABLE]])
    for position in range(max(last + 1 - most, 0), last + 1):
        yield recent.days[position], float(recent.rows[position]), *whole_range(recent, position, flagged, tolerance)
