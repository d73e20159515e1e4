import os
import re
from fnmatch import fnmatch
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

os.environ.update(DAGSTER_DISABLE_TELEMETRY="1", DATAHUB_TELEMETRY_ENABLED="false", SPARK_LOCAL_IP="127.0.0.1")
os.environ.update(DO_NOT_TRACK="1", RUNTIME__DLTHUB_TELEMETRY="false", SLING_DISABLE_TELEMETRY="true")
os.environ.pop("DAGSTER_HOME", None)

settings.register_profile(
    "seeded", derandomize=True, max_examples=40, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# A test is slow if it starts dbt, Spark, Postgres, Chromium, the daemon, another process or many Dagster runs.
SLOW_FILES = (
    "cli/*",
    "detection/test_noise.py",
    "features/*/orchestration/*",
    "features/quarantine/test_orchestration.py",
    "orchestration/capture/*",
    "orchestration/alerts/test_daemon.py",
    "orchestration/alerts/test_webserver.py",
    "profiling/test_spark.py",
    "test_demo.py",
    "test_*_example.py",
    "test_upgrade.py",
)
SLOW_FIXTURES = {"instance", "any_instance", "postgres_server", "browser", "dbt_on_path"}
SLOW_HELPERS = {"subprocess", "daemon", "offline_dbt", "local_session", "own_session", "postgres_server"}
SLOW_PARAMETERS = re.compile(r"\[.*\b(postgres|snowflake|spark|connect)\b", re.IGNORECASE)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        if "trino_port" in item.fixturenames:
            item.add_marker(pytest.mark.trino)
    if "SENTINEL_TEST_TRINO" not in os.environ:
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("trino")])
        items[:] = [item for item in items if not item.get_closest_marker("trino")]
    for item in items:
        file = item.path.relative_to(Path(__file__).parent).as_posix()
        if (
            any(fnmatch(file, pattern) for pattern in SLOW_FILES)
            or SLOW_FIXTURES.intersection(item.fixturenames)
            or SLOW_HELPERS.intersection(item.function.__code__.co_names)
            or SLOW_PARAMETERS.search(item.name)
        ):
            item.add_marker(pytest.mark.slow)


@pytest.fixture
def instance(tmp_path):
    """A real instance on SQLite."""
    from tests.support.instances import sqlite_instance

    with sqlite_instance(tmp_path / "dagster_home") as instance:
        yield instance


@pytest.fixture(scope="session")
def postgres_server():
    from tests.support.instances import postgres_server

    with postgres_server() as url:
        yield url


@pytest.fixture(scope="session")
def trino_port(tmp_path_factory):
    from tests.support.trino import trino_server

    with trino_server(tmp_path_factory.mktemp("trino")) as port:
        yield port


@pytest.fixture
def postgres_instance(postgres_server, tmp_path):
    """A real instance on a new Postgres database."""
    from tests.support.instances import postgres_instance

    with postgres_instance(tmp_path / "dagster_home", postgres_server) as instance:
        yield instance


@pytest.fixture(params=["instance", "postgres_instance"], ids=["sqlite", "postgres"])
def any_instance(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="module")
def browser():
    """Not kept for the session: Playwright holds the thread's asyncio loop, which Dagster needs too."""
    from tests.support.machine import chromium

    with chromium() as browser:
        yield browser


@pytest.fixture
def memory():
    """Dagster's in-memory instance, which starts runs much faster."""
    import dagster as dg

    with dg.DagsterInstance.ephemeral() as instance:
        yield instance
