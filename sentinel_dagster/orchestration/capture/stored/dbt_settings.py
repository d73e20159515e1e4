"""Chooses the folder, profile and target as dbt does, and holds a manifest to the target where nothing else tells."""

import os
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from ....records.errors import Unmeasurable

NO_RECORD = "Nothing says which tables dbt built, since its step was cut short or wrote its artifacts outside target/"


class DbtSettings(NamedTuple):
    """What a dbt command is run with. Where the profile or the target is None, the project's files choose it."""

    folder: Path
    profiles_dir: Path
    profile: str | None
    target: str | None
    environment: Mapping[str, str]


def settings_of(project_dir: str | Path, options: Any) -> DbtSettings:
    """Combines the environment with the `profiles_dir`, `profile` and `target` of a resource."""
    from dotenv import dotenv_values

    release, start = tuple(map(int, version("dbt-core").split(".")[:2])), Path(project_dir).absolute()
    from_file = dotenv_values(start / ".env") if release >= (1, 12) else {}
    environment = {**{name: value for name, value in from_file.items() if value is not None}, **os.environ}

    def engine(name: str) -> str | None:
        return environment.get(f"DBT_ENGINE_{name}") if release >= (1, 11) else None

    # dagster-dbt passes the profile and the target as flags, which win, and the folders as the older variables.
    given = engine("PROFILES_DIR") or options.profiles_dir or environment.get("DBT_PROFILES_DIR")
    return DbtSettings(
        start / (engine("PROJECT_DIR") or ""),
        start / (given or (start if (start / "profiles.yml").exists() else Path.home() / ".dbt")),
        options.profile or engine("PROFILE") or environment.get("DBT_PROFILE") or None,
        options.target or engine("TARGET") or environment.get("DBT_TARGET") or None,
        environment,
    )


class Place(NamedTuple):
    """The database and the schema of a model, and those that its config asks for, in lower case."""

    database: str
    schema: str
    custom_database: str
    custom_schema: str

    def is_of(self, credentials: Any) -> bool:
        """Says whether one of dbt's two built-in ways to name a schema gives this place under a target."""
        database, schema = (str(name or "").lower() for name in (credentials.database, credentials.schema))
        schemas = (schema, self.custom_schema, f"{schema}_{self.custom_schema}")
        return self.database in (database, self.custom_database) and self.schema in schemas


class Assumption(NamedTuple):
    """That the definitions' manifest names the tables of the target, for want of a record of what dbt built."""

    places: frozenset[Place]
    was_built: bool
    """Whether some command did build them, and so may have chosen another target by a flag."""

    def verify(self, credentials: Any, *, is_target_certain: bool) -> None:
        """Raises unless the assumption is safe, since the tables of another target would pass for these."""
        if not all(place.is_of(credentials) for place in self.places):
            why = NO_RECORD if self.was_built else "No build of dbt's models is on record yet"
            raise Unmeasurable(f"{why}, and the manifest seems to be of another target than this run's")
        if self.was_built and not is_target_certain:
            raise Unmeasurable(f"{NO_RECORD}: name the target in DbtCliResource(target=…)")
