"""Connects through dbt's own adapter, with the credentials of dbt's profile."""

import json
import os
import re
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, is_dataclass
from multiprocessing import get_context
from pathlib import Path
from threading import Lock
from typing import Any, Self

from ....records.errors import Unmeasurable
from ..resources import Resources
from .dbt_settings import Assumption, DbtSettings, settings_of
from .location import Connection

_PLAIN_HANDLES = ("bigquery", "duckdb", "postgres", "redshift", "snowflake")
"""The adapters that hold the driver's own connection, on which the engine can set its time limit and its tag."""
_FILE_SETTING = re.compile(r"path|file|cert|sslkey|sslcrl")
_FILE = re.compile(r"((?:ducklake:|duckdb:|sqlite:)*)(.+)", re.S)
_LOADING = Lock()
"""dbt keeps its flags and its plugins in globals, so one thread loads a project at a time."""


@dataclass(frozen=True)
class DbtConnector:
    adapter_type: str
    resource_key: str | None
    """The key of the DbtCliResource. It is None under the dbt component, which makes its own."""
    project: Any
    """The DbtProject, or any object with its `project_dir`, `profiles_dir`, `profile` and `target`."""
    target: str | None = None
    variables: str = "{}"
    profile: str | None = None
    profiles_dir: str | None = None
    """These four are what a command used, which goes before the resource and the environment."""
    assumption: Assumption | None = None

    @property
    def locks_file(self) -> bool:
        return self.adapter_type == "duckdb"

    @contextmanager
    def open(self, resources: Resources, settings: list[Any]) -> Iterator[Connection]:
        options = resources[self.resource_key].parameter if self.resource_key else self.project
        chosen = self._settings(options)
        folder = Path((self.project or options).project_dir).absolute()
        with _LOADING:
            adapter = self._adapter(folder, chosen)
        settings.append(credentials := adapter.config.credentials)
        dialect = adapter.type()
        try:
            with adapter.connection_named("sentinel"):
                handle = adapter.connections.get_thread_connection().handle
                if self.assumption:
                    is_certain = bool(options.target) or _count_targets(chosen, adapter.config.profile_name) == 1
                    self.assumption.verify(credentials, is_target_certain=is_certain)
                if dialect == "duckdb":
                    handle.cursor().execute("SET file_search_path = ?", [str(folder)])
                if dialect == "bigquery":
                    limit_jobs(handle, credentials)
                connection = handle if dialect in _PLAIN_HANDLES else AdapterConnection(adapter)
                yield Connection(lambda location: location.table(connection, dialect), adapter.config.threads)
        finally:
            if dialect == "duckdb":  # It would keep the file's lock for as long as the process lives.
                adapter.connections.close_all_connections()

    def _settings(self, options: Any) -> DbtSettings:
        usual = settings_of((self.project or options).project_dir, options)
        # The command may have run on a machine with other folders.
        is_here = self.profiles_dir and Path(self.profiles_dir, "profiles.yml").exists()
        profiles_dir = Path(self.profiles_dir or "") if is_here else usual.profiles_dir
        profile, target = self.profile or usual.profile, self.target or usual.target
        return DbtSettings(usual.folder, profiles_dir, profile, target, usual.environment)

    def _adapter(self, folder: Path, chosen: DbtSettings) -> Any:
        from dbt.adapters.factory import get_adapter_class_by_name
        from dbt.config.runtime import RuntimeConfig, load_profile, load_project
        from dbt.flags import get_flags, set_from_args
        from dbt_common.context import set_invocation_context

        set_invocation_context(chosen.environment)
        set_from_args(Namespace(profiles_dir=str(chosen.profiles_dir)), None)
        variables = json.loads(self.variables)
        try:
            profile = load_profile(str(chosen.folder), variables, chosen.profile, chosen.target)
        except Exception as error:  # Its text quotes the file.
            why = f"{type(error).__name__}; `dbt debug` says why"
            raise Unmeasurable(f"dbt's profiles.yml could not be loaded: {why}") from None
        _make_paths_absolute(profile.credentials, folder)
        for name in ("retries", "connect_retries"):  # dbt would retry a refused login.
            if isinstance(getattr(profile.credentials, name, None), int):
                setattr(profile.credentials, name, int(profile.credentials.type == "trino"))  # It counts attempts.
        project = load_project(str(chosen.folder), False, profile, variables)
        config: Any = RuntimeConfig.from_parts(project, profile, get_flags())  # type: ignore[no-untyped-call]
        if config.credentials.type == "duckdb" and Path(config.credentials.path).suffix:
            # Other readers can then share the file, and a missing one isn't created.
            if ":" not in config.credentials.path:
                config.credentials.path = str(folder / config.credentials.path)
            config.credentials.config_options = {
                **(config.credentials.config_options or {}),
                "access_mode": "READ_ONLY",
            }
        adapter: Any = get_adapter_class_by_name(config.credentials.type)
        return adapter(config, get_context("spawn"))


class AdapterConnection:
    """Wraps any dbt adapter as a DB-API connection, which is also its own cursor."""

    def __init__(self, adapter: Any) -> None:
        self._adapter, self._connection = adapter, adapter.connections.get_thread_connection()
        self._rows: list[Any] = []
        self._was_cancelled = False
        self.description: list[Any] = []

    def cursor(self) -> Self:
        """Connects anew after a statement was cancelled, for which Databricks' adapter closes the session."""
        if self._was_cancelled:
            self._adapter.connections.close(self._connection)
            self._adapter.connections.open(self._connection)
            self._was_cancelled = False
        return self

    def execute(self, sql: str) -> None:
        if any(hasattr(self._connection.handle, name) for name in ("cursor", "execute")):
            _, cursor = self._adapter.connections.add_query(sql, auto_begin=False)
            self.description = cursor.description or []
            self._rows = cursor.fetchall() if self.description else []
        else:  # ClickHouse's adapter has no cursor. An agate table is slow, and guesses its columns' types.
            _, table = self._adapter.execute(sql, fetch=True)
            self._rows, self.description = list(table.rows), [(name,) for name in table.column_names]

    def fetchall(self) -> list[Any]:
        return self._rows

    def cancel(self) -> None:
        self._was_cancelled = True
        self._adapter.connections.cancel(self._connection)

    def close(self) -> None:
        """Leaves the connection open for the next statement."""


def limit_jobs(client: Any, credentials: Any) -> None:
    """Makes the limits of a BigQuery profile the client's defaults. dbt sets them on each job of its own."""
    from google.cloud.bigquery import QueryJobConfig

    config = client.default_query_job_config or QueryJobConfig()
    if most := getattr(credentials, "maximum_bytes_billed", None):
        config.maximum_bytes_billed = most
    if priority := getattr(credentials, "priority", None):
        config.priority = getattr(priority, "value", priority).upper()
    if reservation := getattr(credentials, "reservation", None):
        config.reservation = reservation
    client.default_query_job_config = config


def _make_paths_absolute(settings: Any, folder: Path) -> None:
    """Resolves a profile's files from the folder where dbt runs. To change directory would affect every thread."""

    def absolute(name: str, value: Any) -> Any:
        if isinstance(value, list):
            return [absolute(name, each) for each in value]
        if is_dataclass(value):
            _make_paths_absolute(value, folder)
        match = isinstance(value, str) and _FILE_SETTING.search(name) and _FILE.fullmatch(value)
        # Path.exists would raise on a value that is too long for a name, such as a certificate's own text.
        return f"{match[1]}{folder / match[2]}" if match and os.access(folder / match[2], os.F_OK) else value

    vars(settings).update({name: absolute(name, value) for name, value in vars(settings).items()})


def _count_targets(settings: DbtSettings, profile: str) -> int:
    from dbt.config.profile import read_profile

    return len(read_profile(str(settings.profiles_dir))[profile]["outputs"])
