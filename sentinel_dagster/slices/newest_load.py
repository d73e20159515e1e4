"""An anomaly in an appended table's newest load is looked for in that load's rows, and against earlier loads."""

from collections.abc import Sequence

from ..detection.appended.loads import appended_tables, loads_of
from ..records.batch import Batch
from ..records.finding import Finding
from .locator import Locator
from .source import Source


def is_in_load(finding: Finding) -> bool:
    """Duplicates and lost rows are left out, since a repeated or missing row need not be a late one."""
    return finding.check in ("nulls", "distribution") and finding.load_rows is not None


def load_locator(batch: Batch, source: Source, history: Sequence[Batch]) -> Locator | None:
    """None unless a time column tells the newest load's rows from the others."""
    if (watermark := batch.profile.watermark) is None:
        return None
    tables = appended_tables(history)
    before = [each for each in tables if each.profile.rows == watermark.rows][-1:]
    newest = loads_of([*before, batch])
    added = source.past(watermark) if newest else None
    return Locator(newest[0], added, loads_of(tables)) if added else None
