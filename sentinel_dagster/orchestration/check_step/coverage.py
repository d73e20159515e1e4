"""Says how much of each asset is measured, why no more, and what to add."""

import dagster as dg

from ...records.batch import Batch
from ...records.coverage import Coverage, Extent, extent_of
from ..capture.stored.dlt import PIPELINE
from ..capture.stored.loaders import is_loaded
from ..capture.stored.locating import locate
from ..capture.stored.location import TABLE_NAME, Location
from ..capture.stored.sling import REPLICATION
from ..capture.stored.sql_resources import NoConnector, sql_resources
from ..definitions.policies import is_table_type, output_type
from ..definitions.project import Project
from ..store.recent import last_written

SCAN = 'Policy(scan="full")'
PARTITION_COLUMN = 'Policy(partition_column="column")'
PARTITION_COLUMNS = 'metadata={"partition_expr": {"dimension": "column", …}}, with no partition_column'
CONNECTION = 'Policy(connection="resource_key")'
TABLE = 'Policy(table="schema.name")'
TABLE_AND_CONNECTION = 'Policy(table="schema.name", connection="resource_key")'
NO_ADAPTER = (
    "dbt has no connection to lend: it is Fusion or dbt Cloud, its adapter isn't installed in this environment, "
    "or the asset has no DbtCliResource. Nor has the project exactly one resource for that warehouse."
)


def coverage(instance: dg.DagsterInstance | None, project: Project) -> list[Coverage]:
    """Gives the coverage of every asset. With no instance, none has a batch yet."""

    def newest(asset: str) -> Batch | None:
        if instance is None or not project.has_table_checks(asset):
            return None
        return next(iter(last_written(instance, project.key(asset), None, 1)), None)

    batches = {asset: newest(asset) for asset in project.specs}
    return [
        coverage_of(project, a, b).with_private(project.policy(a), b.profile if b else None) for a, b in batches.items()
    ]


def coverage_of(project: Project, asset: str, batch: Batch | None) -> Coverage:
    """Gives an asset's coverage by its newest batch. Reads nothing."""
    if not project.has_table_checks(asset):
        return _without_checks(project, asset)
    location = locate(project, asset)
    if batch is None:
        expected, advice = _promised(project, asset, location)
        reason = "It has no batch yet." + ("" if expected else " It needs no line if it returns a table or its path.")
        return Coverage(asset=asset, measured="none", reason=reason, advice=advice, expected=expected)
    profile = batch.profile
    if (measured := extent_of(profile)) == "full":
        return Coverage(asset=asset, measured=measured)
    reason, advice = _missing_table(project, asset)
    if problem := profile.problems.get("volume"):
        reason, advice = problem, CONNECTION if location and isinstance(location.connector, NoConnector) else None
    elif why := profile.not_scanned:
        remedies = {"scan": SCAN, "partition_column": _partition_advice(project.specs[asset]), None: None}
        reason, advice = why.reason, remedies[why.remedy]
    elif location and not location.is_guess:
        reason, advice = "Its newest batch has not been measured: the checks have not run, or found no table.", None
    elif measured != "none":
        reason = f"Only what it reports is judged. {reason}"
    return Coverage(asset=asset, measured=measured, reason=reason, advice=advice)


def _without_checks(project: Project, asset: str) -> Coverage:
    advice = None
    if asset in project.policies:
        reason, advice = "It returns something that is no table, or its policy skips the table's checks.", TABLE
    elif asset in project.definitions or asset in project.dbt_nodes:
        reason = "It is switched off, outside the selection, or returns something that is no table."
    else:
        reason = "It is written outside this project, so it is checked only on request."
        advice = TABLE_AND_CONNECTION
    return Coverage(asset=asset, measured="none", reason=reason, advice=advice, monitored=asset in project.policies)


def _promised(project: Project, asset: str, location: Location | None) -> tuple[Extent | None, str | None]:
    """Gives what the definition promises to have measured, if anything, and the line that would add to it."""
    policy, spec = project.policies[asset], project.specs[asset]
    if policy.source is not None:
        return "full", None
    if location is None or location.is_guess:
        if is_table_type(output_type(project.definitions.get(asset), spec.key)):
            return "full", None
        return None, _missing_table(project, asset)[1]
    if isinstance(location.connector, NoConnector):
        return "none", CONNECTION
    if policy.scan == "full":
        return "full", None
    if location.is_view or policy.scan == "metadata":
        return "schema", SCAN
    has_column = policy.partition_column or location.partition_column or "partition_expr" in spec.metadata
    is_whole = spec.partitions_def is None or has_column or location.is_one_batch or location.connector is None
    return ("full", None) if is_whole else ("schema", _partition_advice(spec))


def _partition_advice(spec: dg.AssetSpec) -> str:
    return PARTITION_COLUMNS if isinstance(spec.partitions_def, dg.MultiPartitionsDefinition) else PARTITION_COLUMN


def _missing_table(project: Project, asset: str) -> tuple[str, str]:
    """Gives why no table of the asset can be read, and the line that would change that."""
    node, metadata = project.dbt_nodes.get(asset), project.specs[asset].metadata
    if node:
        return NO_ADAPTER, CONNECTION
    if is_loaded(metadata) and project.policies[asset].connection is None:
        advice = CONNECTION if REPLICATION in metadata or TABLE_NAME in metadata else TABLE_AND_CONNECTION
        return "Its loader has no connection to lend, and no one resource is known to reach its table.", advice
    if TABLE_NAME in metadata and PIPELINE not in metadata:
        return "It names its table, but uses no resource with get_connection().", CONNECTION
    return "No table of it is known.", TABLE if len(sql_resources(project, asset)) == 1 else TABLE_AND_CONNECTION
