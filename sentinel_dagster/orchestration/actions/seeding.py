"""Stores past batches as history, so that checks needn't wait to learn."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import date, datetime, time
from typing import Any

import dagster as dg

from ...profiling import profile
from ...profiling.privacy import without_private
from ...records.batch import Seed
from ...records.profile import Profile
from ...records.settings.policy import Policy
from ...records.stored import UnreadableRecord
from ..definitions.project import KeyLike, as_key
from ..definitions.registry import policy_of, warn_if_misspelt
from ..store.events import (
    PROFILE,
    SEED,
    SEED_PARTITION,
    as_metadata,
    in_partition,
    neutral_observation,
    newest_first,
    stored_in,
)

When = datetime | date | str


def seed(
    instance: dg.DagsterInstance,
    asset_key: KeyLike,
    batches: Mapping[Any, Any] | Iterable[tuple[When, Any]],
    *,
    partition: str | None = None,
    policy: Policy | None = None,
) -> int:
    """Stores tables, each under its time or partition key, as history. Gives the number that were new or changed.

    They are observations, so no automation is triggered. `partition` names the static partition whose past they
    are. `policy` says how to measure them; by default it is the asset's own, if its definitions are loaded.
    """
    key = as_key(asset_key)
    warn_if_misspelt(key)
    policy = policy or policy_of(key)
    pairs = batches.items() if isinstance(batches, Mapping) else batches
    # Measured first, so that one bad table stores nothing.
    profiles = {_seed(when, partition): _measure(table, policy) for when, table in map(_pair, pairs)}
    stored = _seeded(instance, key)
    fresh = {place: measured for place, measured in profiles.items() if stored.get(place) != measured}
    blank = neutral_observation(instance, key, SEED_PARTITION, {})
    for place, measured in fresh.items():
        metadata = {**blank.metadata, SEED: as_metadata(place), PROFILE: as_metadata(measured)}
        instance.report_runless_asset_event(blank.with_metadata(metadata))
    return len(fresh)


def _pair(batch: object) -> tuple[When, Any]:
    if not (isinstance(batch, tuple | list) and len(batch) == 2):
        raise TypeError(f"Each batch is a pair of its time or partition key and its table, not {type(batch).__name__}.")
    return batch[0], batch[1]


def _seed(when: When, partition: str | None) -> Seed:
    if isinstance(when, str):
        return Seed(partition=when) if partition is None else Seed(at=datetime.fromisoformat(when), partition=partition)
    if not isinstance(when, date):
        raise TypeError(f"A batch is known by a datetime, a date or a partition key, not by {when!r}.")
    at = when if isinstance(when, datetime) else datetime.combine(when, time())
    return Seed(at=datetime.fromisoformat(at.isoformat()), partition=partition)  # A plain datetime, whatever held it.


def _measure(table: Any, policy: Policy) -> Profile:
    return without_private(table, policy) if isinstance(table, Profile) else profile(table, policy=policy)


def _seeded(instance: dg.DagsterInstance, key: dg.AssetKey) -> dict[Seed | None, Profile | None]:
    stored: dict[Seed | None, Profile | None] = {}
    for event in newest_first(instance.fetch_observations, in_partition(key, SEED_PARTITION)):
        with suppress(UnreadableRecord):  # Seeding it again repairs it.
            stored.setdefault(stored_in(event, SEED, Seed), stored_in(event, PROFILE, Profile))
    return stored
