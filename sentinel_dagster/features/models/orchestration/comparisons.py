"""Pairs each upstream asset's batches of today with those of training."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from ....records.profile import Profile
from ..inputs import Comparison
from .event_log import EventLog
from .versions import Version

EMPTY_PARTITIONS = 14
"""How many are passed over in search of one with rows."""
_NOT_MONITORED = "isn't monitored, so it has no profile."
_NO_BASELINE = (
    "has no profile from training: it was empty, no table or not yet monitored. "
    "Once it has one, retrain or accept the model."
)


@dataclass(frozen=True)
class Comparisons:
    """Makes the comparisons for one trained model, and adds to `unverified` what it can't compare."""

    log: EventLog
    model: str
    training: Version
    accepted_at: int | None
    """The storage id of an acceptance."""
    scored: Collection[str]
    """Partitions to compare beside the newest."""
    unverified: list[str]

    def of(self, asset: str, reader: str, read: Sequence[Version]) -> Iterator[Comparison]:
        series = {self.log.series_of(asset, version.partition) for version in read}
        accepted = self._standing(asset, series, self.accepted_at) if self.accepted_at else []
        trained = [version for version in read if version.profile] or accepted
        if not trained:
            policy = self.log.project.policies.get(asset)
            if policy is None or not policy.model:
                self.unverified.append(f"{asset} {_NO_BASELINE if policy else _NOT_MONITORED}")
            return
        standing = self._standing(asset, series, None, self.scored)
        if not standing:
            self.unverified.append(f"{asset} has no recent profile.")
        for current in standing:
            assert current.profile
            yield Comparison(
                asset=asset,
                reader=reader,
                trained=self._like(asset, current, trained),
                accepted=self._like(asset, current, accepted),
                current=current.profile,
                partition=current.partition,
            )

    def _like(self, asset: str, current: Version, versions: Sequence[Version]) -> list[Profile]:
        """The profiles of the same series, if there are any. The same partition's is last, to set the schema."""
        series = self.log.series_of(asset, current.partition)
        alike = [v for v in versions if self.log.series_of(asset, v.partition) == series] or versions
        return [v.profile for v in sorted(alike, key=lambda v: v.partition == current.partition) if v.profile]

    def _standing(
        self, asset: str, series: Collection[str], until: int | None, scored: Collection[str] = ()
    ) -> list[Version]:
        """What the model would be given: each series' newest partition, and whatever was written last."""
        log = self.log
        if not log.is_partitioned(asset):
            return self._first_measured(asset, [None], until)
        written = log.partitions(asset, until)
        candidates = [
            partitions[::-1][:EMPTY_PARTITIONS]
            for name, partitions in log.by_series(asset, written).items()
            if name in series or not series
        ]
        last = log.versions(asset).written(until)
        if last and last.partition_key and last.storage_id > self.training.storage_id:
            scored = [*scored, last.partition_key]
        candidates += [[key] for key in scored if key in written and self._concerns(asset, key, series)]
        found = {v.partition: v for partitions in candidates for v in self._first_measured(asset, partitions, until)}
        return list(found.values())

    def _concerns(self, asset: str, partition: str, series: Collection[str]) -> bool:
        """Whether the model may be given it: not if training left its series out, but if that is newer."""
        if self.log.series_of(asset, partition) in series:
            return True
        if self.log.series_of(self.model, self.training.partition):
            return False
        then = self.log.by_series(asset, self.log.partitions(asset, self.training.storage_id))
        return self.log.series_of(asset, partition) not in then

    def _first_measured(self, asset: str, partitions: Sequence[str | None], until: int | None) -> list[Version]:
        for position, partition in enumerate(partitions):
            version, outdated = self.log.versions(asset, partition).latest(until)
            if version:
                if (position or outdated) and until is None:
                    self.unverified.append(f"The latest {asset} is empty or unmeasured: an earlier one was compared.")
                return [version]
        return []
