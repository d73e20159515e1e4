"""Works out the factor by which one slice's numbers have changed. The whole column shows only a part of it."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from ..detection.checks.distribution.column import UNIT_CHANGE
from ..detection.readings import named
from ..records.finding import Finding, Severity
from ..records.profile import Profile
from ..records.wording import times
from .suspects import RECENT

_ABOUT_SIZE = ("rescaled", "partly_rescaled", "drift")
MAX_ROUNDING = 0.3
"""A factor within noise of a power of ten is called that, up to this logarithm. More would call 40 a hundred."""


def with_own_factor(finding: Finding, values: pl.Series, rows: np.ndarray, usual: Sequence[Profile]) -> Finding:
    """Restates a change of size as that of the slice's `rows`, and rates it HIGH if it is a change of unit."""
    summaries = (column.summary for each in usual if (column := each.columns.get(finding.column or "")))
    earlier = [each.magnitude for each in summaries if each and each.magnitude is not None][-RECENT:]
    if finding.rule not in _ABOUT_SIZE or not values.dtype.is_numeric() or not earlier:
        return finding
    sizes = np.abs(values.cast(pl.Float64).to_numpy())
    sized = np.isfinite(sizes) & (sizes > 0)
    if not (share := (sized & rows).sum() / max(sized.sum(), 1)):
        return finding
    # The slice may always have been dearer than the rest, so it is the column's own change that is put down to it.
    sizes = np.log10(sizes[sized])
    powers = float(sizes.mean() - np.median(earlier)) / share
    noise = max(np.std(earlier), sizes[~rows[sized]].std() / np.sqrt(len(sizes))) / share
    if round(powers) and abs(powers - round(powers)) < min(3 * noise, MAX_ROUNDING):
        powers = round(powers)
    if abs(powers) < UNIT_CHANGE and finding.rule != "rescaled":
        return finding
    when = f" of {named(finding.periods)}" if finding.periods else ""
    seen = f"{finding.column} is {times(10.0 ** max(-300, min(powers, 300)))} its usual size in some rows{when}"
    severity = max(finding.severity or Severity.LOW, Severity.HIGH if abs(powers) >= UNIT_CHANGE else Severity.LOW)
    deploy = finding.deploy and finding.deploy.model_copy(update={"is_moderate": not severity.is_error})
    return finding.replace(seen=seen, severity=severity, deploy=deploy)
