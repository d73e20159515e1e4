"""The assets under `sentinel/`, on which we record events. Nothing materializes them."""

import dagster as dg

INCIDENTS = dg.AssetKey(["sentinel", "incidents"])
SILENCES = dg.AssetKey(["sentinel", "silences"])
OUTBOX = dg.AssetKey(["sentinel", "outbox"])
STATE = dg.AssetKey(["sentinel", "state"])

_PURPOSES = {
    INCIDENTS: "What is wrong with your data now: the open incidents, worst first, and what to do about each. "
    "The sensor sentinel_alerts records them here whenever they change.",
    SILENCES: "Who muted which asset's alerts, why, and until when. The job sentinel_silence sets or lifts a silence.",
    OUTBOX: "The results of sentinel's checks, on their way to the sensor sentinel_alerts. Nothing here needs reading.",
    STATE: "The memory of the sensor sentinel_alerts: what is open, and who was told. Wiping it repeats the alerts of "
    "the last day, and forgets older incidents.",
}


def reserved_asset(key: dg.AssetKey, purpose: str) -> dg.AssetsDefinition:
    """Defines an external asset, so that Dagster's UI lists it and says what it is for."""
    return dg.AssetsDefinition(specs=[dg.AssetSpec(key, description=purpose, group_name="sentinel")])


RESERVED_ASSETS = [reserved_asset(key, purpose) for key, purpose in _PURPOSES.items()]
"""Made once, since Dagster allows one definition to be given twice, but not two of one key."""
