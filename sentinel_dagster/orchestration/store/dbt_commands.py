"""What each dbt command built, and where. It is kept as an event, since other steps may not share dbt's disk."""

from typing import Any

import dagster as dg

from ...records.stored import Stored
from .events import as_metadata, in_partition, stored_in
from .reserved import DBT, reserved_observation

DBT_COMMAND = "sentinel/dbt_command"


class DbtCommand(Stored):
    """One dbt command. A setting is None where the command left it to the project's files."""

    invocation_id: str
    target: str | None = None
    profile: str | None = None
    profiles_dir: str | None = None
    variables: dict[str, Any] = {}
    """The variables that dbt_project.yml or profiles.yml mention, without which they may not load."""
    lacks_variables: bool = False
    """Whether some of them were left out, since they may be credentials."""
    schemas: dict[str, str] = {}
    """The command's schema for each one of the definitions' manifest, where the two differ."""
    relations: dict[str, str] = {}
    """The table of each node, by its id, where `schemas` doesn't lead to it."""
    files: dict[str, str] = {}
    """The path of each of dbt-duckdb's external models, by its id."""
    unit_tests: dict[str, dict[str, str]] = {}
    """The status of each unit test that ran, by the id of its model and then by its name."""

    def relation(self, unique_id: str, defined: str) -> str:
        """Gives a node's table under this command, from the one that the definitions' manifest names."""
        schema, dot, table = defined.rpartition(".")
        return self.relations.get(unique_id) or f"{self.schemas.get(schema, schema)}{dot}{table}"


def command_event(command: DbtCommand) -> dg.AssetObservation:
    return reserved_observation(DBT, {DBT_COMMAND: as_metadata(command)}, partition=command.invocation_id)


def stored_command(instance: dg.DagsterInstance, invocation_id: str) -> DbtCommand | None:
    events = instance.fetch_observations(in_partition(DBT, invocation_id), limit=1).records
    return stored_in(events[0], DBT_COMMAND, DbtCommand) if events else None


def has_commands(instance: dg.DagsterInstance) -> bool:
    return bool(instance.fetch_observations(DBT, limit=1).records)
