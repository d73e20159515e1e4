"""Finds what a training run really consumed, all the way up. Going by time would miss a stale table on the way."""

from collections import defaultdict
from collections.abc import Sequence
from graphlib import TopologicalSorter

from ..routes import Edge
from .event_log import MAX_SERIES, MAX_VERSIONS, EventLog, thinned
from .versions import Version


class Baseline:
    """Follows the pointers from a model's materialization to the versions that it read, and on up from those."""

    def __init__(self, log: EventLog, model: str, training: Version) -> None:
        self._log = log
        self.unverified: list[str] = []
        self.read: dict[Edge, list[Version]] = {}
        """The versions that went over each edge above the model. Within a series, oldest first."""

        parents = log.project.graph.above(model).parents
        consumed: dict[str, dict[int, Version]] = defaultdict(dict, {model: {training.storage_id: training}})
        for reader in reversed(list(TopologicalSorter(parents).static_order())):
            readings = [version for _, version in sorted(consumed[reader].items())]
            for asset in parents[reader]:
                read = self._partitions_read if log.is_partitioned(asset) else self._versions_read
                self.read[asset, reader] = read(asset, reader, readings) if readings else []
                consumed[asset].update({version.storage_id: version for version in self.read[asset, reader]})

    def _versions_read(self, asset: str, reader: str, readings: Sequence[Version]) -> list[Version]:
        by_pointer = {self._pointer(asset, reader, reading): reading for reading in readings}
        versions = []
        for pointer in thinned(sorted(by_pointer)):
            reading = by_pointer[pointer]
            version = self._log.versions(asset).read_by(reading, pointer)
            if version and version.materialized and asset in reading.pointers and version.storage_id != pointer:
                self.unverified.append(
                    f"The run that made the {asset} of training was deleted: an older one stands in."
                )
            # An asset with no events, such as a view, still leads to those above it.
            versions.append(version or Version(storage_id=reading.storage_id, timestamp=reading.timestamp))
        return versions

    def _partitions_read(self, asset: str, reader: str, readings: Sequence[Version]) -> list[Version]:
        """The version of each partition that was read, at or before the pointer, which names the newest of any."""
        log = self._log
        pointers = {reading.storage_id: self._pointer(asset, reader, reading) for reading in readings}
        read_by = {
            key: reading
            for reading in readings
            for key in log.partitions_read(asset, reader, reading.partition, reading.timestamp)
        }
        series = log.by_series(asset, log.partitions(asset, until=max(pointers.values())) & set(read_by))
        if len(series) > MAX_SERIES:
            self.unverified.append(f"Only {MAX_SERIES} of the {len(series):,} partitions of {asset} were compared.")
        kept = list(series.values())[-MAX_SERIES:]
        each = min(MAX_VERSIONS, max(7, 4 * MAX_VERSIONS // max(len(kept), 1)))
        versions = (
            log.versions(asset, key).read_by(read_by[key], pointers[read_by[key].storage_id])
            for partitions in kept
            for key in thinned(partitions, each)
        )
        return [version for version in versions if version]

    def _pointer(self, asset: str, reader: str, reading: Version) -> int:
        if asset not in reading.pointers:
            self.unverified.append(
                f"Nothing records which {asset} went into {reader}: the latest before it is assumed."
            )
        return reading.pointers.get(asset, reading.storage_id)
