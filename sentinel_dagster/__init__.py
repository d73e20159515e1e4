"""Data observability for Dagster. Everything that is not named here is private."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from . import features as features  # A policy can name a feature's check before any of its code is loaded.

if TYPE_CHECKING:
    from .channels.apprise import Apprise as Apprise
    from .channels.channel import Channel as Channel
    from .channels.delta_log import DeltaLog as DeltaLog
    from .channels.email import Email as Email
    from .channels.pagerduty import PagerDuty as PagerDuty
    from .channels.slack import Slack as Slack
    from .channels.teams import Teams as Teams
    from .channels.webhook import Webhook as Webhook
    from .features.models.datahub import DataHub as DataHub
    from .features.models.orchestration.gate import require_valid_model as require_valid_model
    from .features.quarantine.orchestration.recording import quarantine as quarantine
    from .features.spark.orchestration.notes import record_lineage as record_lineage
    from .monitoring import monitor as monitor
    from .orchestration.actions.accept import accept as accept
    from .orchestration.actions.attach import attach as attach
    from .orchestration.actions.queries import findings as findings
    from .orchestration.actions.queries import history as history
    from .orchestration.actions.seeding import seed as seed
    from .orchestration.definitions.lineage import downstream as downstream
    from .orchestration.definitions.lineage import upstream as upstream
    from .orchestration.store.silences import silence as silence
    from .profiling import profile as profile
    from .profiling.sql import SqlTable as SqlTable
    from .records.alerts.notification import Notification as Notification
    from .records.batch import Batch as Batch
    from .records.finding import Finding as Finding
    from .records.profile import Profile as Profile
    from .records.settings.policy import Policy as Policy
    from .records.settings.spark_budget import SparkBudget as SparkBudget
    from .sentinel import Sentinel as Sentinel

# Loaded on first use: under Dagster's default executor every step pays for every import.
_HOMES = {
    "Apprise": "channels.apprise",
    "Batch": "records.batch",
    "Channel": "channels.channel",
    "DataHub": "features.models.datahub",
    "DeltaLog": "channels.delta_log",
    "Email": "channels.email",
    "Finding": "records.finding",
    "Notification": "records.alerts.notification",
    "PagerDuty": "channels.pagerduty",
    "Policy": "records.settings.policy",
    "Profile": "records.profile",
    "Sentinel": "sentinel",
    "Slack": "channels.slack",
    "SparkBudget": "records.settings.spark_budget",
    "SqlTable": "profiling.sql",
    "Teams": "channels.teams",
    "Webhook": "channels.webhook",
    "accept": "orchestration.actions.accept",
    "attach": "orchestration.actions.attach",
    "downstream": "orchestration.definitions.lineage",
    "findings": "orchestration.actions.queries",
    "history": "orchestration.actions.queries",
    "monitor": "monitoring",
    "profile": "profiling",
    "quarantine": "features.quarantine.orchestration.recording",
    "record_lineage": "features.spark.orchestration.notes",
    "require_valid_model": "features.models.orchestration.gate",
    "seed": "orchestration.actions.seeding",
    "silence": "orchestration.store.silences",
    "upstream": "orchestration.definitions.lineage",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
