"""The assets under `sentinel/`, on which we record events.

They have no definitions, which would break a user's job that selects `key:"*"`. So each event says what they are for.
"""

from collections.abc import Mapping
from typing import Any

import dagster as dg

DBT = dg.AssetKey(["sentinel", "dbt"])
INCIDENTS = dg.AssetKey(["sentinel", "incidents"])
COVERAGE = dg.AssetKey(["sentinel", "coverage"])
SILENCES = dg.AssetKey(["sentinel", "silences"])
ACCEPTANCES = dg.AssetKey(["sentinel", "acceptances"])
OUTBOX = dg.AssetKey(["sentinel", "outbox"])
SPENDING = dg.AssetKey(["sentinel", "spending"])
STATE = dg.AssetKey(["sentinel", "state"])

_PURPOSES = {
    DBT: "The target and the tables of a dbt command, by which the checks find them.",
    INCIDENTS: "The newest event here shows what is wrong with your data now, worst first.",
    COVERAGE: "This asset shows what is checked and learned. It follows a build within six hours.",
    SILENCES: "This asset lists who muted which alerts. The job sentinel_silence sets or lifts a silence.",
    ACCEPTANCES: "This asset lists the symptoms that were accepted with an origin, so that an undo finds them.",
    OUTBOX: "A check result, or other news, on its way to the sensor sentinel_alerts.",
    SPENDING: "What our queries cost, which the daily limits go by. The asset sentinel/coverage gives the sum.",
    STATE: "The memory of the sensor sentinel_alerts. Wiping it repeats the last day's alerts.",
}


def reserved_observation(
    key: dg.AssetKey, metadata: Mapping[str, Any], *, news: str = "", partition: str | None = None
) -> dg.AssetObservation:
    """Gives an event whose description is the news, which the UI reads as Markdown, and then the asset's purpose."""
    return dg.AssetObservation(key, f"{news} {_PURPOSES[key]}".strip(), metadata, partition)
