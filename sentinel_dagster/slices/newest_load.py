"""An anomaly in an appended table's newest load is looked for in that load's rows, and against earlier loads."""

from collections.abc import Sequence
from itertools import pairwise

from ..detection.appended.loads import appended_tables, load_between
from ..records.batch import Batch
from ..records.finding import Finding
from .locator import Locator
from .source import Source


def is_in_load(finding: Finding) -> bool:
    """Duplicates and lost rows are left out, since a repeated or missing row need not be a late one."""
    return finding.check in ("nulls", "distribution") and finding.evidence.get("in_load", False)


def load_locator(batch: Batch, source: Source, history: Sequence[Batch]) -> Locator | None:
    """None unless a time column tells the newest load's rows from the others."""
    watermark, tables = batch.profile.watermark, appended_tables(history)
    before = next((each for each in reversed(tables) if watermark and each.profile.rows == watermark.rows), None)
    load = before and _load(before, batch)
    if not (watermark and load and (added := source.past(watermark))):
        return None
    return Locator(load, added, [each for pair in pairwise(tables) if (each := _load(*pair))])


def _load(before: Batch, after: Batch) -> Batch | None:
    profile = load_between(before.profile, after.profile)
    return after.model_copy(update={"profile": profile}) if profile else None
