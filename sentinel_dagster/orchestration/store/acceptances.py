"""Records which batches of other assets were accepted along with an origin, so that they can be taken back with it."""

from collections.abc import Iterator, Sequence

import dagster as dg

from ...records.stored import Stored
from ...records.wording import listed
from .events import as_metadata, in_partition, stored_in
from .reserved import ACCEPTANCES, reserved_observation

MAX_UNDONE = 20
"""How many of an origin's latest acceptances can be taken back with their symptoms."""
_ENTRY = "sentinel/accepted_below"

Place = tuple[str, str | None]
"""An asset, and one of its partitions if it has any."""


class AcceptedBelow(Stored):
    places: tuple[Place, ...]


def record_accepted_below(instance: dg.DagsterInstance, origin: str, places: Sequence[Place], by: str) -> None:
    record = as_metadata(AcceptedBelow(places=tuple(places)))
    metadata = {"by": by, "also accepted": listed(dict.fromkeys(asset for asset, _ in places), most=50), _ENTRY: record}
    instance.report_runless_asset_event(reserved_observation(ACCEPTANCES, metadata, partition=origin))


def accepted_below(instance: dg.DagsterInstance, origin: str) -> Iterator[Place]:
    """Yields the places at which the origin's latest acceptances also accepted a batch."""
    for event in instance.fetch_observations(in_partition(ACCEPTANCES, origin), limit=MAX_UNDONE).records:
        if record := stored_in(event, _ENTRY, AcceptedBelow):
            yield from record.places
