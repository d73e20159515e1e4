"""What `monitor()` learned of a project. Steps and sensors see only part of the graph, so they ask here."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property
from typing import TYPE_CHECKING, Any

import dagster as dg

from ...records.alerts.graph import Graph
from ...records.finding import Severity
from ...records.settings.checks import DATA_CHECKS
from ...records.settings.policy import Policy
from ...records.wording import suggestion
from .asset_lineage import AssetLineage
from .dbt_nodes import DbtNode
from .feature import Feature

if TYPE_CHECKING:
    from ...channels.channel import Destination

SENSOR_NAME = "sentinel_alerts"

KeyLike = dg.AssetKey | str | Sequence[str]


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The project-wide options of `monitor()`."""

    channels: Sequence["Destination"]
    min_severity: Severity
    webserver_url: str | None
    remind_after: timedelta | None
    other_checks: bool
    late_data: bool
    external_schedule: str | None
    max_daily_scan_gb: float
    max_daily_query_minutes: float
    summary: str | None
    report_path: str | None
    report_schedule: str | None
    judge: str | None

    def __post_init__(self) -> None:
        for name in ("max_daily_scan_gb", "max_daily_query_minutes"):
            limit = getattr(self, name)
            if isinstance(limit, bool) or not isinstance(limit, int | float) or not limit > 0:
                raise ValueError(f'{name} takes a number above 0, or float("inf") for no limit, not {limit!r}.')


@dataclass(frozen=True, kw_only=True, eq=False)
class Project:
    """Assets are named as "a/b" throughout."""

    assets: Sequence[dg.AssetsDefinition]
    """The user's definitions, checks included, as `AssetSelection.resolve` takes them."""
    specs: Mapping[str, dg.AssetSpec]
    """Every asset of the graph, monitored or not."""
    definitions: Mapping[str, dg.AssetsDefinition]
    """The definition of each asset that Dagster can materialize. The others are external."""
    resources: Mapping[str, Any]
    """The user's own, unwrapped."""
    graph: Graph
    policies: Mapping[str, Policy]
    """The policy of each monitored asset."""
    checks: Mapping[str, tuple[str, ...]]
    """The short names of our checks on each monitored asset."""
    settings: Settings
    features: Sequence[Feature] = ()
    """The features whose checks some asset has."""
    dbt_nodes: Mapping[str, DbtNode] = field(default_factory=dict)
    """The dbt node of each asset that dbt builds or reads."""
    source_readers: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For each dbt source that is read after its models are built, those models, parents first."""
    undeclared: Collection[str] = ()
    """The sources among them that are judged without having checks in Dagster."""

    @cached_property
    def declared_checks(self) -> Mapping[str, tuple[str, ...]]:
        """The checks that exist in Dagster, by asset."""
        return {asset: checks for asset, checks in self.checks.items() if asset not in self.undeclared}

    @cached_property
    def sql(self) -> AssetLineage:
        """The column lineage that the SQL of dbt's models gives."""
        return AssetLineage(self.dbt_nodes, self.graph)

    def policy(self, asset: str) -> Policy:
        """Gives the asset's policy, or the default if it isn't monitored."""
        return self.policies.get(asset) or Policy()

    @contextmanager
    def own_work(self) -> Iterator[None]:
        """Tells the features that this block of a user's step is our work and not theirs."""
        with ExitStack() as stack:
            for feature in self.features:
                stack.enter_context(feature.own_work())
            yield

    @cached_property
    def own_assets(self) -> frozenset[str]:
        """Those that it makes or checks. One that it only mentions may be another code location's."""
        return frozenset({*self.definitions, *self.checks})

    @cached_property
    def other_checks(self) -> frozenset[tuple[str, str]]:
        """The asset and name of each check that the user defined."""
        keys = (key for definition in self.assets for key in definition.check_keys)
        return frozenset((key.asset_key.to_user_string(), key.name) for key in keys)

    @cached_property
    def table_count(self) -> int:
        """The number of tables that share the project's false-alarm budget."""
        return sum(map(self.has_table_checks, self.checks))

    def has_table_checks(self, asset: str) -> bool:
        return any(check in DATA_CHECKS for check in self.checks.get(asset, ()))

    def name(self, key: KeyLike) -> str:
        """Gives an asset's name, or raises an error that suggests the nearest."""
        return known_name(key, self.specs)

    def key(self, name: str) -> dg.AssetKey:
        return self.specs[name].key if name in self.specs else as_key(name)


def as_key(key: KeyLike) -> dg.AssetKey:
    if isinstance(key, str):
        return dg.AssetKey(key.split("/"))
    return key if isinstance(key, dg.AssetKey) else dg.AssetKey(list(key))


def known_name(key: KeyLike, known: Mapping[str, object]) -> str:
    name = as_key(key).to_user_string()
    if name not in known:
        raise ValueError(f"There is no asset {name!r}.{suggestion(name, known)}")
    return name
