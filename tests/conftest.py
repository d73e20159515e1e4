import os

import pytest
from hypothesis import HealthCheck, settings

os.environ.update(DAGSTER_DISABLE_TELEMETRY="1", DATAHUB_TELEMETRY_ENABLED="false", SPARK_LOCAL_IP="127.0.0.1")
os.environ.update(DO_NOT_TRACK="1", RUNTIME__DLTHUB_TELEMETRY="false", SLING_DISABLE_TELEMETRY="true")
os.environ.pop("DAGSTER_HOME", None)

settings.register_profile(
    "seeded", derandomize=True, max_examples=40, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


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
