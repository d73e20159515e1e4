"""Sling's own program, from Postgres to Postgres."""

import importlib
import platform
import socket

import dagster as dg
import pytest
import sqlalchemy
from dagster_sling import SlingConnectionResource, SlingResource, sling_assets

import sentinel_dagster as sentinel
from sentinel_dagster.orchestration.capture.stored.locating import locate
from sentinel_dagster.orchestration.check_step.coverage import coverage_of
from sentinel_dagster.orchestration.definitions.registry import project_of
from tests.support.projects import checks, failed, monitored, run

pytestmark = pytest.mark.skipif(platform.system() != "Linux", reason="Only Sling's build for Linux is installed.")

REPLICATION = {
    "source": "SHOP",
    "target": "WAREHOUSE",
    "defaults": {"mode": "full-refresh", "object": "public.{stream_table}"},
    "streams": {"public.orders": None},
}


@pytest.fixture
def offline_sling(monkeypatch, tmp_path):
    """Sling's wrapper would download the program, and the program now and then asks GitHub for news.

    Nothing switches that off, so its web requests go to a proxy: a port of ours that refuses connections.
    """
    build = importlib.import_module(f"sling_linux_{'arm64' if platform.machine() == 'aarch64' else 'amd64'}")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for name in ("HTTPS_PROXY", "HTTP_PROXY", "https_proxy", "http_proxy"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{closed.getsockname()[1]}")
        for name in ("NO_PROXY", "no_proxy"):
            monkeypatch.setenv(name, "127.0.0.1")
        monkeypatch.setenv("SLING_BINARY", build.SLING_BIN)
        monkeypatch.setenv("SLING_HOME_DIR", str(tmp_path))
        monkeypatch.setenv("SLING_DISABLE_TELEMETRY", "true")
        yield


@pytest.fixture(scope="module")
def databases(postgres_server):
    """An engine for each end. The shop has 25 orders."""
    url = postgres_server.replace("postgresql", "postgresql+psycopg2", 1)
    with sqlalchemy.create_engine(f"{url}/postgres", isolation_level="AUTOCOMMIT").connect() as connection:
        for name in ("sling_shop", "sling_warehouse"):
            connection.exec_driver_sql(f"create database {name}")
    engines = {name: sqlalchemy.create_engine(f"{url}/sling_{name}") for name in ("shop", "warehouse")}
    with engines["shop"].begin() as connection:
        connection.exec_driver_sql("create table orders as select generate_series(1, 25) as id")
    return engines


def definitions(urls, resources, stream=False, **policy):
    @sling_assets(replication_config=REPLICATION)
    def streams(context, sling: SlingResource):
        yield from sling.replicate(context=context, stream=stream)

    ends = [SlingConnectionResource(name=name, type="postgres", connection_string=url) for name, url in urls.items()]
    return monitored(streams, resources={"sling": SlingResource(connections=ends), **resources}, policy=policy)


@pytest.fixture
def replicate(postgres_server, offline_sling, memory):
    def run_with(resources, **options):
        urls = {name: f"{postgres_server}/sling_{name.lower()}?sslmode=disable" for name in ("SHOP", "WAREHOUSE")}
        defs = definitions(urls, resources, **options)
        result = run(defs, memory)
        assert result.success and not failed(result)
        batch = sentinel.history(memory, "target/public/orders", limit=1)[0]
        return batch.profile, coverage_of(project_of(defs), "target/public/orders", batch), result

    return run_with


def test_with_no_resource_the_count_and_the_time_that_sling_reports_are_judged(databases, replicate):
    profile, coverage, _ = replicate({}, stream=True)
    assert profile.rows == 25 and profile.seconds > 0
    assert (coverage.measured, coverage.advice) == ("counts", 'Policy(connection="resource_key")')


def test_the_table_is_measured_through_the_one_resource_with_no_setting(databases, replicate):
    profile, coverage, _ = replicate({"db": databases["warehouse"]})
    assert (profile.rows, profile.columns["id"].nulls, coverage.measured) == (25, 0, "full")


def test_of_two_resources_the_named_one_is_used(databases, replicate):
    assert replicate(databases, stream=True, connection="warehouse")[1].measured == "full"


def test_the_sources_table_of_the_same_name_never_passes_for_the_copy(databases, replicate):
    profile, _, result = replicate({"db": databases["shop"]})
    assert profile.rows is None and checks(result)["volume"].description.startswith("Not measured")


def test_nothing_is_read_where_only_their_hosts_tell_the_two_ends_apart(databases, memory):
    urls = {name: f"postgresql://{name}.invalid/sling_shop" for name in ("SHOP", "WAREHOUSE")}
    project = project_of(definitions(urls, {"db": databases["shop"]}))
    memory.report_runless_asset_event(dg.AssetMaterialization("any", metadata={"stream_name": "public.orders"}))
    assert (
        locate(project, "target/public/orders", memory.fetch_materializations(dg.AssetKey("any"), 1).records[0]) is None
    )
