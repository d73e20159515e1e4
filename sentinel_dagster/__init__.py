"""Data observability for Dagster. Everything that is not named here is private."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .channels.apprise import Apprise as Apprise
    from .channels.channel import Channel as Channel
    from .channels.delta_log import DeltaLog as DeltaLog
    from .channels.email import Email as Email
    from .channels.pagerduty import PagerDuty as PagerDuty
    from .channels.slack import Slack as Slack
    from .channels.teams import Teams as Teams
    from .channels.webhook import Webhook as Webhook
    from .models.datahub import DataHub as DataHub
    from .orchestration.alerts.silences import silence as silence
    from .orchestration.attach import attach as attach
    from .orchestration.feedback import accept as accept
    from .orchestration.lineage import downstream as downstream
    from .orchestration.lineage import upstream as upstream
    from .orchestration.models.gate import require_valid_model as require_valid_model
    from .orchestration.monitor import monitor as monitor
    from .orchestration.quarantine import quarantine as quarantine
    from .orchestration.queries import findings as findings
    from .orchestration.queries import history as history
    from .orchestration.seeding import seed as seed
    from .orchestration.spark.by_hand import record_lineage as record_lineage
    from .profiling import profile as profile
    from .records.policy import Policy as Policy
    from .records.spark_budget import SparkBudget as SparkBudget
    from .sentinel import Sentinel as Sentinel

# Loaded on first use: under Dagster's default executor every step pays for every import.
_HOMES = {
    "Apprise": "channels.apprise",
    "Channel": "channels.channel",
    "DataHub": "models.datahub",
    "DeltaLog": "channels.delta_log",
    "Email": "channels.email",
    "PagerDuty": "channels.pagerduty",
    "Policy": "records.policy",
    "Sentinel": "sentinel",
    "Slack": "channels.slack",
    "SparkBudget": "records.spark_budget",
    "Teams": "channels.teams",
    "Webhook": "channels.webhook",
    "accept": "orchestration.feedback",
    "attach": "orchestration.attach",
    "downstream": "orchestration.lineage",
    "findings": "orchestration.queries",
    "history": "orchestration.queries",
    "monitor": "orchestration.monitor",
    "profile": "profiling",
    "quarantine": "orchestration.quarantine",
    "record_lineage": "orchestration.spark.by_hand",
    "require_valid_model": "orchestration.models.gate",
    "seed": "orchestration.seeding",
    "silence": "orchestration.alerts.silences",
    "upstream": "orchestration.lineage",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
