"""Assets that write their own table through a resource, or to where an IO manager would load it from."""

import base64
import json
import os
import sqlite3

import dagster as dg
import duckdb
import fakesnow
import psycopg2
import pytest
import sqlalchemy
from dagster_duckdb import DuckDBResource
from dagster_duckdb_pandas import DuckDBPandasIOManager, duckdb_pandas_io_manager
from dagster_gcp import BigQueryIOManager, BigQueryResource, build_bigquery_io_manager
from dagster_snowflake import SnowflakeResource
from dagster_snowflake_pandas import SnowflakePandasIOManager

import sentinel_dagster as sentinel
from sentinel_dagster.orchestration.capture.stored import pool
from sentinel_dagster.profiling.sql.engine import SqlEngine
from tests.profiling.sql.test_scans import BigQueryClient
from tests.support.bigquery import BigQuery
from tests.support.projects import DAYS, checks, day, failed, measured, monitored, orders, run, run_checks_only
from tests.support.proxy import Postgres

SNOWFLAKE = {"account": "shop", "user": "loader", "password": "unused", "database": "db"}


@pytest.fixture
def file(tmp_path):
    """A DuckDB file whose `shop.orders` has 3, 2 and 2 rows on three days."""
    path = str(tmp_path / "lake.v2.duckdb")
    with duckdb.connect(path) as connection:
        connection.sql("create schema shop")
        connection.sql(
            "create table shop.orders as select n, date '2024-01-01' + (n % 3)::int as day from range(7) t(n)"
        )
    return path


def writer(name="orders", uses=("warehouse",), reports=None, **options):
    return dg.asset(name=name, required_resource_keys=set(uses), **options)(
        lambda: dg.MaterializeResult(metadata=reports)
    )


def newest(instance, asset="orders", **options):
    return sentinel.history(instance, asset, limit=1, **options)[0].profile


@pytest.mark.parametrize(
    "asset",
    [
        writer(metadata={"dagster/table_name": "shop.orders"}),
        writer(reports={"dagster/table_name": "shop.orders"}),
        writer(reports={"dagster/table_name": "/data/lake.v2.duckdb.shop.orders"}),
        writer(uses=(), metadata={"sentinel": {"table": "shop.orders"}}),
        dg.asset(name="orders", metadata={"sentinel": {"table": "shop.orders"}})(lambda: orders(1)),
        dg.AssetSpec("orders", metadata={"sentinel": True, "dagster/table_name": "shop.orders"}),
    ],
    ids=["defined", "reported", "with a path", "policy", "policy over output", "external"],
)
def test_a_named_table_is_measured_through_the_sql_resource(asset, file, memory):
    assert run(monitored(asset, resources={"warehouse": DuckDBResource(database=file)}), memory).success
    assert (newest(memory).rows, newest(memory).duplicates) == (7, 0)
    duckdb.connect(file, read_only=True).close()  # It fails while our connection is open.


def test_a_table_name_alone_is_not_looked_for_in_another_assets_database(file, memory):
    asset = writer(uses=(), metadata={"dagster/table_name": "crm.people"})
    result = run(monitored(asset, resources={"warehouse": DuckDBResource(database=file)}), memory)
    assert measured(result) == {"duration"}


def test_among_several_resources_the_policy_names_one(file, memory):
    asset = writer(uses=["a", "b"], metadata={"dagster/table_name": "shop.orders"})
    resources = {"a": DuckDBResource(database=":memory:"), "b": DuckDBResource(database=file)}
    volume = checks(run(monitored(asset, resources=resources), memory))["volume"]
    assert not volume.passed and "a and b" in volume.description and "connection=" in volume.description
    run(monitored(asset, resources=resources, policy={"connection": "b"}), memory)
    assert newest(memory).rows == 7
    with pytest.raises(ValueError, match="orders: connection: there is no resource 'c'"):
        monitored(asset, resources=resources, policy={"connection": "c"})


@pytest.mark.parametrize("kind", ["get_connection", "bare connection", "engine", "function"])
def test_any_resource_that_connects_serves(kind, postgres_server, memory, monkeypatch):
    url = f"{postgres_server}/postgres"
    monkeypatch.setenv("WAREHOUSE", url)
    engine = sqlalchemy.create_engine(url.replace("postgresql", "postgresql+psycopg2", 1))
    with engine.begin() as connection:
        connection.exec_driver_sql('create table if not exists "Resource Orders" as select generate_series(1, 5) as n')
    resource = {
        "get_connection": Postgres(url=dg.EnvVar("WAREHOUSE")),
        "bare connection": type("Bare", (), {"get_connection": lambda self: psycopg2.connect(url)})(),
        "engine": engine,
        "function": dg.resource(lambda: engine),
    }[kind]
    run(monitored(writer(), resources={"warehouse": resource}, policy={"table": '"Resource Orders"'}), memory)
    assert newest(memory).rows == 5


def test_a_refused_connection_is_tried_once_and_its_secret_stays_out(memory, capfd):
    tries = []

    class Refusing(dg.ConfigurableResource):
        password: str

        def get_connection(self):
            tries.append(1)
            raise ConnectionError(f"login with {self.password} refused at db://me:other-secret@host")

    assets = [writer(name, metadata={"dagster/table_name": name}) for name in ("a", "b")]
    result = run(monitored(*assets, resources={"warehouse": Refusing(password="correct-horse")}), memory)
    assert result.success and len(tries) == 1 and "refused" in checks(result, "b")["volume"].description
    written = repr([(e.message, e.dagster_event) for e in memory.all_logs(result.run_id)]) + "".join(capfd.readouterr())
    assert "correct-horse" not in written and "other-secret" not in written


def test_a_locked_duckdb_file_is_waited_for(file, memory, monkeypatch):
    class Locked:
        waits = 0

        def get_connection(self):
            self.waits += 1
            if self.waits < 3:
                raise duckdb.IOException("IO Error: Could not set lock on file")
            return duckdb.connect(file)

    resource = Locked()
    monkeypatch.setattr(pool, "FIRST_PAUSE_SECONDS", 0.01)
    run(monitored(writer(), resources={"warehouse": resource}, policy={"table": "shop.orders"}), memory)
    assert newest(memory).rows == 7


def test_a_missing_table_is_a_warning_that_names_it(file, memory):
    defs = monitored(writer(), resources={"warehouse": DuckDBResource(database=file)}, policy={"table": "shop.order"})
    result = run(defs, memory)
    assert result.success and "order does not exist" in checks(result)["volume"].description


def test_a_range_of_partitions_is_one_pass_and_with_no_column_nothing_is_scanned(file, memory, monkeypatch):
    passes, measure = [], SqlEngine.measure
    monkeypatch.setattr(
        SqlEngine, "measure", lambda self, scope: passes.append(scope.policy.scan) or measure(self, scope)
    )
    asset = writer(partitions_def=DAYS, metadata={"dagster/table_name": "shop.orders"})
    resources = {"warehouse": DuckDBResource(database=file)}
    run(monitored(asset, resources=resources, policy={"partition_column": "day"}), memory, partitions=(day(0), day(1)))
    assert [newest(memory, partition=day(n)).rows for n in (0, 1)] == [3, 2]
    result = run(monitored(asset, resources=resources, policy={"time_column": False}), memory, partition_key=day(2))
    assert newest(memory, partition=day(2)).rows is None and "volume" not in measured(result)
    assert passes == ["auto", "metadata"]


def test_a_table_that_is_not_scanned_keeps_the_count_that_was_reported(file, memory):
    with duckdb.connect(file) as connection:
        connection.sql("create view recent as from shop.orders")
    asset = writer(reports={"dagster/table_name": "recent", "dagster/row_count": 7})
    defs = monitored(asset, resources={"warehouse": DuckDBResource(database=file)})
    for run_once in (run, run_checks_only):
        run_once(defs, memory)
        assert (newest(memory).rows, list(newest(memory).columns)) == (7, ["n", "day"])


def test_the_check_step_takes_the_pool_and_tags_of_an_asset_whose_table_it_reads(file):
    asset = writer(pool="duckdb", op_tags={"size": "large"})
    job = monitored(
        asset, resources={"warehouse": DuckDBResource(database=file)}
    ).resolve_implicit_global_asset_job_def()
    op = job.graph.node_named("sentinel_checks").definition
    assert (op.pool, op.tags["size"]) == ("duckdb", "large")


@pytest.mark.parametrize("legacy", [False, True])
def test_an_asset_that_returns_nothing_is_read_where_its_io_manager_keeps_it(legacy, file, memory):
    @dg.asset(name="orders", key_prefix="shop", partitions_def=DAYS, metadata={"partition_expr": "day"})
    def written() -> None: ...

    @dg.asset
    def email() -> None: ...

    manager = (
        duckdb_pandas_io_manager.configured({"database": file}) if legacy else DuckDBPandasIOManager(database=file)
    )
    result = run(monitored(written, email, resources={"io_manager": manager}), memory, partition_key=day(0))
    assert newest(memory, "shop/orders").rows == 3
    assert not failed(result) and measured(result, "email") == {"duration"}


def test_snowflakes_resource_and_io_manager(memory):
    @dg.asset(key_prefix="shop")
    def managed(snowflake: SnowflakeResource) -> None:
        with snowflake.get_connection() as connection:
            connection.cursor().execute("create table shop.managed as select 1 as id, null as note")

    @dg.asset
    def email() -> None: ...

    named = writer("named", ["snowflake"], deps=[managed], metadata={"dagster/table_name": "db.shop.managed"})
    resources = {
        "io_manager": SnowflakePandasIOManager(**SNOWFLAKE),
        "snowflake": SnowflakeResource(**SNOWFLAKE, schema="shop"),
    }
    with fakesnow.patch():
        result = run(monitored(managed, named, email, resources=resources), memory)
    assert not failed(result)
    assert [newest(memory, asset).columns["NOTE"].nulls for asset in ("shop/managed", "named")] == [1, 1]


def test_bigquerys_resource_and_io_manager_are_asked_for_the_right_table(memory, monkeypatch):
    """No BigQuery runs here: the client answers the catalog's queries alone."""
    client = BigQueryClient(size=0, partition_size=0)
    monkeypatch.setattr("google.cloud.bigquery.Client", lambda **options: client)

    class Manager(BigQueryIOManager):
        @staticmethod
        def type_handlers():
            return []

    @dg.asset
    def managed() -> None: ...

    named = writer("named", ["bigquery"], metadata={"dagster/table_name": "my-project.crm.named"})
    resources = {"io_manager": Manager(project="my-project", dataset="shop"), "bigquery": BigQueryResource(project="p")}
    run(monitored(managed, named, resources=resources, policy={"scan": "metadata"}), memory)
    for dataset, asset in (("shop", "managed"), ("crm", "named")):
        assert list(newest(memory, asset).columns) == ["day", "orders"]
        assert any(f"my-project`.`{dataset}`" in sql and f"'{asset}'" in sql for sql, _ in client.jobs), client.jobs


@pytest.mark.parametrize("legacy", [False, True])
def test_bigquery_is_read_with_gcp_credentials_while_the_runs_io_manager_holds_them_open(legacy, memory, monkeypatch):
    stand_in, tokens = BigQuery(), []
    for name in ("managed", "named"):
        stand_in.load(name, {"n": [1, 2, 3]})

    def client(project, location, credentials=None):
        tokens.append(credentials and credentials.refresh_token)
        return stand_in

    def key(token):
        fields = {"type": "authorized_user", "client_id": "a", "client_secret": "b", "refresh_token": token}
        return base64.b64encode(json.dumps(fields).encode()).decode()

    class Manager(BigQueryIOManager):
        @staticmethod
        def type_handlers():
            return []

    @dg.asset
    def managed() -> None: ...

    monkeypatch.setattr("google.cloud.bigquery.Client", client)
    monkeypatch.delenv("GOOGLE_APPLICATION_CREDENTIALS", raising=False)
    monkeypatch.setenv("KEY", key("manager"))
    settings = {"project": "p", "dataset": "shop"}
    resources = {
        "io_manager": build_bigquery_io_manager([]).configured({**settings, "gcp_credentials": {"env": "KEY"}})
        if legacy
        else Manager(**settings, gcp_credentials=dg.EnvVar("KEY")),
        "bigquery": BigQueryResource(project="p", gcp_credentials=key("resource")),
    }
    named = writer("named", ["bigquery"], metadata={"dagster/table_name": "p.shop.named"})
    fivetran = {"dagster-fivetran/connector_id": "a", "dagster/storage_kind": "big_query"}
    loaded = writer("loaded", [], metadata={"dagster/table_name": "p.shop.named", **fivetran})
    assert not failed(run(monitored(managed, named, loaded, resources=resources), memory))
    assert [newest(memory, asset).rows for asset in ("managed", "named", "loaded")] == [3, 3, 3]
    assert set(filter(None, tokens)) == {"manager", "resource"} and "GOOGLE_APPLICATION_CREDENTIALS" not in os.environ


def test_an_ignored_column_stays_out_of_the_schema_of_a_partition_that_is_not_scanned(file, memory):
    asset = writer(partitions_def=DAYS, metadata={"dagster/table_name": "shop.orders", "sentinel": {"ignore": "n"}})
    run(monitored(asset, resources={"warehouse": DuckDBResource(database=file)}), memory, partition_key=day(0))
    assert list(newest(memory).columns) == ["day"]


@pytest.mark.parametrize(("columns", "rows"), [({"day": "day"}, None), ({"day": "day", "number": "n"}, 1)])
def test_a_multi_partition_needs_the_column_of_each_dimension(columns, rows, file, memory):
    both = dg.MultiPartitionsDefinition({"day": DAYS, "number": dg.StaticPartitionsDefinition(["0", "3"])})
    asset = writer(partitions_def=both, metadata={"dagster/table_name": "shop.orders", "partition_expr": columns})
    defs = monitored(asset, resources={"warehouse": DuckDBResource(database=file)})
    run(defs, memory, partition_key=dg.MultiPartitionKey({"day": day(0), "number": "3"}))
    assert newest(memory).rows == rows


@pytest.mark.parametrize("most", [5_000, 4])
def test_a_duckdb_file_is_read_after_the_other_assets_with_few_dependencies(most, file, monkeypatch):
    monkeypatch.setattr("sentinel_dagster.orchestration.check_step.definitions.MAX_WAITS", most)
    readers = [writer(f"t{n}", metadata={"dagster/table_name": f"t{n}"}) for n in range(4)]
    others = [writer(f"other{n}", uses=()) for n in range(4)]
    defs = monitored(*readers, *others, resources={"warehouse": DuckDBResource(database=file)})
    step = defs.resolve_asset_graph().assets_def_for_key(dg.AssetCheckKey(readers[0].key, "sentinel_volume"))
    waits = [dep.asset_key for spec in step.check_specs for dep in spec.additional_deps]
    assert set(waits) == {each.key for each in others} and len(waits) == min(most, 16)


@pytest.mark.parametrize("is_engine", [False, True])
def test_a_resource_that_is_an_sqlite_database_in_memory_is_read(is_engine, memory):
    resource = sqlalchemy.create_engine("sqlite://") if is_engine else sqlite3.connect(":memory:")
    (resource.raw_connection() if is_engine else resource).cursor().execute("create table t as select 1 as n")
    result = run(monitored(writer(metadata={"sentinel": {"table": "t"}}), resources={"warehouse": resource}), memory)
    assert not failed(result) and newest(memory).rows == 1
