"""Explains an anomaly in an appended table's newest load by that load's rows and the earlier loads."""

from collections.abc import Sequence

from ..detection.appended.loads import appended_tables, loads_of
from ..records.batch import Batch
from ..records.finding import Finding
from .locator import Locator
from .source import Source


def is_in_load(finding: Finding, history: Sequence[Batch]) -> bool:
    """Says whether a finding is about the newest load's rows. Repeated or missing rows may be older ones."""
    before = {(each.check, each.column) for batch in history[-1:] for each in batch.anomalies}
    has_just_begun = finding.periods is not None and (finding.check, finding.column) not in before
    return finding.check in ("nulls", "distribution") and (finding.load_rows is not None or has_just_begun)


def load_locator(batch: Batch, source: Source, history: Sequence[Batch]) -> Locator | None:
    """Builds a locator for the newest load, or gives None if no time column tells its rows from the others."""
    if (watermark := batch.profile.watermark) is None:
        return None
    tables = appended_tables(history)
    before = [each for each in tables if each.profile.rows == watermark.rows][-1:]
    newest = loads_of([*before, batch])
    added = source.past(watermark) if newest else None
    return Locator(newest[0], added, loads_of(tables)) if added else None
