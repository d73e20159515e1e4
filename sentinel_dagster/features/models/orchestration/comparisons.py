"""Pairs each upstream asset's batches of today with those of training."""

from collections.abc import Collection, Iterator, Sequence

from ....records.profile import Profile
from ..inputs import Comparison
from .event_log import EventLog
from .versions import Version

EMPTY_PARTITIONS = 14
"""How many are passed over in search of one with rows."""


class Comparisons:
    def __init__(
        self, log: EventLog, model: str, training: Version, accepted_at: int | None, scored: Collection[str]
    ) -> None:
        """`accepted_at` is the storage id of an acceptance. `scored` names partitions to compare beside the newest."""
        self._log = log
        self._model = model
        self._training = training
        self._accepted_at = accepted_at
        self._scored = scored
        self.unverified: list[str] = []

    def of(self, asset: str, reader: str, read: Sequence[Version]) -> Iterator[Comparison]:
        series = {self._log.series_of(asset, version.partition) for version in read}
        accepted = self._standing(asset, series, self._accepted_at) if self._accepted_at else []
        trained = [version for version in read if version.profile] or accepted
        if not trained:
            self._explain_absence(asset)
            return
        standing = self._standing(asset, series, None, self._scored)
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
        """Those of the same series, if there are any. The same partition comes last, since that sets the schema."""
        series = self._log.series_of(asset, current.partition)
        alike = [v for v in versions if self._log.series_of(asset, v.partition) == series] or versions
        return [v.profile for v in sorted(alike, key=lambda v: v.partition == current.partition) if v.profile]

    def _standing(
        self, asset: str, series: Collection[str], until: int | None, scored: Collection[str] = ()
    ) -> list[Version]:
        """What the model would be given: each series' newest partition, and whatever was written last."""
        log = self._log
        if not log.is_partitioned(asset):
            return self._first_measured(asset, [None], until)
        written = log.partitions(asset, until)
        candidates = [
            partitions[::-1][:EMPTY_PARTITIONS]
            for name, partitions in log.by_series(asset, written).items()
            if name in series or not series
        ]
        last = log.versions(asset).written(until)
        if last and last.partition_key and last.storage_id > self._training.storage_id:
            scored = [*scored, last.partition_key]
        candidates += [[key] for key in scored if key in written and self._concerns(asset, key, series)]
        found = {v.partition: v for partitions in candidates for v in self._first_measured(asset, partitions, until)}
        return list(found.values())

    def _concerns(self, asset: str, partition: str, series: Collection[str]) -> bool:
        """A series that training left out is none of the model's business. One that is newer than training is."""
        if self._log.series_of(asset, partition) in series:
            return True
        if self._log.series_of(self._model, self._training.partition):
            return False
        then = self._log.by_series(asset, self._log.partitions(asset, self._training.storage_id))
        return self._log.series_of(asset, partition) not in then

    def _first_measured(self, asset: str, partitions: Sequence[str | None], until: int | None) -> list[Version]:
        for position, partition in enumerate(partitions):
            version, outdated = self._log.versions(asset, partition).latest(until)
            if version:
                if (position or outdated) and until is None:
                    self.unverified.append(f"The latest {asset} is empty or unmeasured: an earlier one was compared.")
                return [version]
        return []

    def _explain_absence(self, asset: str) -> None:
        policy = self._log.project.policies.get(asset)
        if policy is None:
            self.unverified.append(f"{asset} isn't monitored, so it has no profile.")
        elif not policy.model:
            self.unverified.append(
                f"{asset} has no profile from training: it was empty, no table or not yet monitored. "
                "Once it has one, retrain or accept the model."
            )
