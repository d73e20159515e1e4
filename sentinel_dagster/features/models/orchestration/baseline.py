"""Finds the batches that a training run really consumed, all the way up, and pairs each with today's."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter

from ....records.profile import Profile
from ..inputs import Comparison
from ..routes import Edge
from .event_log import MAX_SERIES, MAX_VERSIONS, EventLog, Version, recent_and_spread

EMPTY_PARTITIONS = 14
"""The most empty partitions that are skipped in search of one with rows."""
_NOT_MONITORED = "isn't monitored, so it has no profile."
_NO_BASELINE = (
    "has no profile from training: it was empty, no table or not yet monitored. "
    "Once it has one, retrain or accept the model."
)


class Baseline:
    """The versions of each upstream asset that went into a model, found through Dagster's input event pointers."""

    def __init__(self, log: EventLog, model: str, training: Version) -> None:
        self._log = log
        self.unverified: list[str] = []
        self.read: dict[Edge, list[Version]] = {}
        """The versions that each reader read of each of its parents, oldest first within a series."""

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
        for pointer in recent_and_spread(sorted(by_pointer)):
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
        """Finds the version of each partition that was read: the newest at or before the reader's pointer."""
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
            for key in recent_and_spread(partitions, each)
        )
        return [version for version in versions if version]

    def _pointer(self, asset: str, reader: str, reading: Version) -> int:
        if asset not in reading.pointers:
            self.unverified.append(
                f"Nothing records which {asset} went into {reader}: the latest before it is assumed."
            )
        return reading.pointers.get(asset, reading.storage_id)


@dataclass(frozen=True)
class ComparisonBuilder:
    """Makes the comparisons for one trained model, and adds to `unverified` what it can't compare."""

    log: EventLog
    model: str
    training: Version
    accepted_at: int | None
    """The storage id of the event that accepted the model, if any did."""
    scored: Collection[str]
    """The partitions that are being scored, which are compared as well as the newest."""
    unverified: list[str]

    def of(self, asset: str, reader: str, read: Sequence[Version]) -> Iterator[Comparison]:
        series = {self.log.series_of(asset, version.partition) for version in read}
        accepted = self._current_versions(asset, series, self.accepted_at) if self.accepted_at else []
        trained = [version for version in read if version.profile] or accepted
        if not trained:
            policy = self.log.project.policies.get(asset)
            if policy is None or not policy.model:
                self.unverified.append(f"{asset} {_NO_BASELINE if policy else _NOT_MONITORED}")
            return
        current_versions = self._current_versions(asset, series, None, self.scored)
        if not current_versions:
            self.unverified.append(f"{asset} has no recent profile.")
        for current in current_versions:
            assert current.profile
            yield Comparison(
                asset=asset,
                reader=reader,
                trained=self._profiles_of_series(asset, current, trained),
                accepted=self._profiles_of_series(asset, current, accepted),
                current=current.profile,
                partition=current.partition,
            )

    def _profiles_of_series(self, asset: str, current: Version, versions: Sequence[Version]) -> list[Profile]:
        """Picks the profiles of the current batch's series, or else all. Its own partition's comes last."""
        series = self.log.series_of(asset, current.partition)
        alike = [v for v in versions if self.log.series_of(asset, v.partition) == series] or versions
        return [v.profile for v in sorted(alike, key=lambda v: v.partition == current.partition) if v.profile]

    def _current_versions(
        self, asset: str, series: Collection[str], until: int | None, scored: Collection[str] = ()
    ) -> list[Version]:
        """Finds what the model would be given: each series' newest partition, and whatever was written last."""
        log = self.log
        if not log.is_partitioned(asset):
            return self._newest_with_profile(asset, [None], until)
        written = log.partitions(asset, until)
        candidates = [
            partitions[::-1][:EMPTY_PARTITIONS]
            for name, partitions in log.by_series(asset, written).items()
            if name in series or not series
        ]
        last = log.versions(asset).written(until)
        if last and last.partition_key and last.storage_id > self.training.storage_id:
            scored = [*scored, last.partition_key]
        candidates += [[key] for key in scored if key in written and self._may_be_scored(asset, key, series)]
        found = {
            v.partition: v for partitions in candidates for v in self._newest_with_profile(asset, partitions, until)
        }
        return list(found.values())

    def _may_be_scored(self, asset: str, partition: str, series: Collection[str]) -> bool:
        """Says whether the model may be given a partition: its series was trained on, or is newer than training."""
        if self.log.series_of(asset, partition) in series:
            return True
        if self.log.series_of(self.model, self.training.partition):
            return False
        then = self.log.by_series(asset, self.log.partitions(asset, self.training.storage_id))
        return self.log.series_of(asset, partition) not in then

    def _newest_with_profile(self, asset: str, partitions: Sequence[str | None], until: int | None) -> list[Version]:
        for position, partition in enumerate(partitions):
            version, outdated = self.log.versions(asset, partition).latest(until)
            if version:
                if (position or outdated) and until is None:
                    self.unverified.append(f"The latest {asset} is empty or unmeasured: an earlier one was compared.")
                return [version]
        return []
