"""Runs a scan from its start to its end."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import Any

from ....records.errors import Unmeasurable
from ....records.scan import Scan
from ....relations.from_dbt import DbtRelations
from ....sql_lineage.manifest import SqlLineage
from ...capture.secrets import cause_without_secrets
from ...capture.stored.dbt_adapter import DbtConnector
from .dbt_project import DbtOptions, selected_nodes
from .survey import Allowance, Progress, Survey
from .tables import tables_of


def scan(
    options: DbtOptions, allowance: Allowance, *, progress: Progress, announce: Callable[[Mapping[str, int]], None]
) -> Scan:
    """Scans a dbt project. `announce` gets each table's bytes before any row is read, and raises to stop the scan."""
    manifest, selected = selected_nodes(options)
    relations = DbtRelations(manifest, SqlLineage(manifest))
    tables, graph = tables_of(manifest, selected, relations)
    if not tables:
        raise ValueError("There is no table to read: what is selected is only views, or is switched off in its meta.")
    with ExitStack() as stack:
        settings: list[Any] = []
        connector = DbtConnector(manifest["metadata"]["adapter_type"], None, options)
        try:
            connection = stack.enter_context(connector.open(None, settings))  # type: ignore[arg-type]
        except Exception as error:
            cause = error if isinstance(error, Unmeasurable) else cause_without_secrets(error, settings)
            raise ValueError(f"There is no connection to the warehouse. {cause}. `dbt debug` tests it.") from None
        survey = Survey(connection, tables, allowance)
        announce(survey.sizes(progress))
        return survey.run(manifest["metadata"].get("project_name") or "", graph, relations, progress)
