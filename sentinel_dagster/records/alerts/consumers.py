"""What a data catalog knows to be downstream of some assets, beyond Dagster."""

from typing import Literal

from ..stored import Record


class ExternalConsumer(Record):
    """A dashboard, or a model that is no asset."""

    id: str
    """Its id in the catalog."""
    name: str
    kind: Literal["dashboard", "model"]
    platform: str | None = None
    owners: tuple[str, ...] = ()
    url: str | None = None


class Consumers(Record):
    found: tuple[ExternalConsumer, ...] = ()
    gaps: tuple[str, ...] = ()
    """One sentence for each reason why there may be more."""
