"""Stores the lineage that steps were seen to have, beyond what the asset graph declares.

It is a log of changes on one reserved asset. Steps change only their own entry, so they never overwrite each other,
and now and then one of them writes a snapshot, so that reading stays cheap.
"""

from contextlib import suppress
from dataclasses import dataclass

import dagster as dg

from ....orchestration.store.events import as_metadata, newest_first, stored_in
from ....records.stored import Record, Stored, UnreadableRecord
from ..event_logs.application import Dataset

LINEAGE = dg.AssetKey(["sentinel", "lineage"])
ENTRY = "sentinel/lineage"
SNAPSHOT_AFTER = 50


class ObservedAsset(Record):
    """The undeclared lineage that an asset's latest run showed."""

    parents: tuple[str, ...] = ()
    """The assets that it read without declaring them."""
    writes: tuple[Dataset, ...] = ()
    """The tables and paths that it wrote, where their names don't give the asset away."""


class LineageChange(Stored):
    assets: dict[str, ObservedAsset]
    through: int | None = None
    """The storage id up to which a snapshot sums up every change. It is None on a plain change."""


@dataclass(frozen=True)
class ObservedLineage:
    assets: dict[str, ObservedAsset]
    newest_id: int | None
    changes_read: int

    def change(self, asset: str, observed: ObservedAsset) -> list[dg.AssetObservation]:
        """Makes the event that updates an asset's entry, or none if the entry is unchanged."""
        if self.assets.get(asset, ObservedAsset()) == observed:
            return []
        change = LineageChange(assets={asset: observed})
        if self.changes_read >= SNAPSHOT_AFTER:
            change = LineageChange(assets={**self.assets, asset: observed}, through=self.newest_id)
        purpose = "The tables that Spark steps were seen to read and write, by which alerts find the assets at risk."
        return [dg.AssetObservation(LINEAGE, purpose, metadata={ENTRY: as_metadata(change)})]


def observed_edges(instance: dg.DagsterInstance) -> list[tuple[str, str]]:
    """Lists the (parent, child) pairs where the child's latest run read a parent that it doesn't declare."""
    assets = observed_lineage(instance).assets
    return sorted((parent, child) for child, observed in assets.items() for parent in observed.parents)


def observed_lineage(instance: dg.DagsterInstance) -> ObservedLineage:
    changes: list[tuple[float, LineageChange]] = []
    newest_id, covered = None, -1
    for event in newest_first(instance.fetch_observations, dg.AssetRecordsFilter(LINEAGE), SNAPSHOT_AFTER + 10):
        if event.storage_id <= covered:
            break
        newest_id = newest_id or event.storage_id
        with suppress(UnreadableRecord):  # The asset's next run finds its entry missing, and writes it again.
            if change := stored_in(event, ENTRY, LineageChange):
                # A snapshot is older than the changes that were stored while it was being made.
                changes.append((event.storage_id if change.through is None else change.through + 0.5, change))
                covered = max(covered, change.through or -1)
    changes.sort(key=lambda pair: pair[0])
    assets = {asset: observed for _, change in changes for asset, observed in change.assets.items()}
    return ObservedLineage({a: o for a, o in assets.items() if o != ObservedAsset()}, newest_id, len(changes))
