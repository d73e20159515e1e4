"""Sling streams, from Postgres to Postgres.

Sling's package downloads its binary, which in turn asks GitHub for updates. So it runs only where SLING_BINARY is set.
Elsewhere the test loads the table itself, and reports what dagster-sling reported with Sling 1.4.11.
"""

import os

import dagster as dg
import pytest
import sqlalchemy
from dagster_sling import SlingConnectionResource, SlingResource, sling_assets

import sentinel_dagster as sentinel
from sentinel_dagster.orchestration.check_step.coverage import coverage_of
from sentinel_dagster.orchestration.definitions.registry import project_of
from tests.support.projects import monitored, run

REPLICATION = {
    "source": "SHOP",
    "target": "WAREHOUSE",
    "defaults": {"mode": "full-refresh", "object": "public.copy_of_{stream_table}"},
    "streams": {"public.sling_orders": None},
}


@pytest.fixture
def replicate(postgres_server, memory):
    engine = sqlalchemy.create_engine(f"{postgres_server}/postgres".replace("postgresql", "postgresql+psycopg2", 1))
    with engine.begin() as connection:
        connection.exec_driver_sql("create table if not exists sling_orders as select generate_series(1, 25) as id")

    def run_with(stream, **policy):
        @sling_assets(replication_config=REPLICATION)
        def streams(context, sling: SlingResource):
            if os.getenv("SLING_BINARY"):
                yield from sling.replicate(context=context, stream=stream)
                return
            with engine.begin() as connection:
                connection.exec_driver_sql("create table if not exists copy_of_sling_orders as table sling_orders")
            more = {"row_count": "25"} if stream else {"dagster/table_name": "WAREHOUSE.public.sling_orders"}
            yield dg.MaterializeResult(metadata={"stream_name": "public.sling_orders", "elapsed_time": 0.4, **more})

        url = f"{postgres_server}/postgres?sslmode=disable"
        ends = [
            SlingConnectionResource(name=name, type="postgres", connection_string=url) for name in ("SHOP", "WAREHOUSE")
        ]
        defs = monitored(streams, resources={"sling": SlingResource(connections=ends), "db": engine}, policy=policy)
        assert run(defs, memory).success
        (key,) = streams.keys
        batch = sentinel.history(memory, key, limit=1)[0]
        return batch.profile, coverage_of(project_of(defs), key.to_user_string(), batch)

    return run_with


def test_the_one_line_gives_the_count_and_the_time_that_sling_reports(replicate):
    profile, coverage = replicate(stream=True)
    assert profile.rows == 25 and profile.seconds > 0
    assert (coverage.measured, coverage.advice) == ("counts", 'Policy(connection="resource_key")')


def test_with_a_connection_the_streams_table_is_measured(replicate):
    profile, coverage = replicate(stream=False, connection="db")
    assert (profile.rows, profile.columns["id"].nulls, coverage.measured) == (25, 0, "full")
