"""`Policy(source=…)`, for assets that write their own output."""

from contextlib import contextmanager
from datetime import date

import dagster as dg
import duckdb
import polars as pl
import pytest

import sentinel_dagster as sentinel
from tests.support.projects import DAYS, checks, failed, monitored, run

SHOPS = dg.MultiPartitionsDefinition({"day": DAYS, "shop": dg.StaticPartitionsDefinition(["a", "b"])})
SALES = pl.DataFrame({"day": [date(2024, 1, day) for day in (1, 2, 2, 2)], "shop": list("aaab")})


class Warehouse(dg.ConfigurableResource):
    rows: int

    def read(self):
        return pl.DataFrame({"n": range(self.rows)})


class Client(dg.ConfigurableResource):
    warehouse: dg.ResourceDependency[Warehouse]


@dg.resource
def broken():
    raise ConnectionError("no route")


def check(instance, source, *, resources=None, partitions_def=None, metadata=None, **run_options):
    @dg.asset(partitions_def=partitions_def, metadata=metadata)
    def orders() -> None: ...

    result = run(monitored(orders, resources=resources, policy={"source": source}), instance, **run_options)
    assert result.success
    return result


def rows(instance):
    return {batch.partition: batch.profile.rows for batch in sentinel.history(instance, "orders")}


@pytest.mark.parametrize(
    "source",
    [
        lambda context: context.resources.warehouse.read(),
        lambda ctx: ctx.resources.warehouse.read(),
        lambda warehouse: warehouse.read(),
        lambda context, *, warehouse, limit=9: warehouse.read().head(limit),
        lambda: Warehouse(rows=3).read(),
    ],
    ids=["context", "any name", "parameter", "both", "neither"],
)
def test_a_function_gets_the_resources_it_uses_and_no_others(memory, source):
    assert not failed(check(memory, source, resources={"warehouse": Warehouse(rows=3), "broken": broken}))
    assert rows(memory) == {None: 3}


def test_a_nested_resource_gets_its_config_from_the_run(memory):
    warehouse = Warehouse.configure_at_launch()
    resources = {"client": Client(warehouse=warehouse), "warehouse": warehouse}
    run_config = {"resources": {"warehouse": {"config": {"rows": 7}}}}
    check(memory, lambda client: client.warehouse.read(), resources=resources, run_config=run_config)
    assert rows(memory) == {None: 7}


def test_a_resource_stays_open_until_its_lazy_table_is_measured(memory, tmp_path):
    @dg.resource(required_resource_keys={"warehouse"})
    @contextmanager
    def export(context):
        context.resources.warehouse.read().write_parquet(path := tmp_path / "export.parquet")
        yield path
        path.unlink()

    check(memory, lambda export: pl.scan_parquet(export), resources={"export": export, "warehouse": Warehouse(rows=2)})
    assert rows(memory) == {None: 2}
    assert not (tmp_path / "export.parquet").exists()


@pytest.mark.parametrize(
    "source, said",
    [
        (lambda broken: None, "no route"),
        (lambda context: context.resources.brokn, "no resource 'brokn'. Did you mean 'broken'?"),
        (lambda context: None, "returned None"),
        ("absent.parquet", "no file or folder"),
    ],
)
def test_a_source_that_fails_is_a_warning_that_names_the_cause(memory, source, said):
    volume = checks(check(memory, source, resources={"broken": broken}))["volume"]
    assert (volume.passed, volume.severity) == (False, dg.AssetCheckSeverity.WARN)
    assert said in volume.description


@pytest.mark.parametrize(
    "template, partitions_def, key, path",
    [
        ("{asset}/{partition}", DAYS, "2024-01-02", "orders/2024-01-02"),
        ("{start:%Y/%m/%d}/{other}", DAYS, "2024-01-02", "2024/01/02/{other}"),
        ("{shop}/{day}/{start:%d}", SHOPS, "2024-01-02|b", "b/2024-01-02/02"),
    ],
)
def test_a_template_finds_the_partition(memory, tmp_path, template, partitions_def, key, path):
    SALES.write_parquet(tmp_path / path, mkdir=True)
    check(memory, f"{tmp_path}/{template}", partitions_def=partitions_def, partition_key=key)
    assert rows(memory) == {key: 4}


@pytest.mark.parametrize("by_function", [False, True])
def test_partition_columns_find_the_partition(memory, tmp_path, by_function):
    SALES.write_delta(tmp_path / "sales", delta_write_options={"partition_by": "day"})
    source = (lambda: SALES) if by_function else tmp_path / "sales"
    metadata = {"partition_expr": {"day": "day", "shop": "shop"}}
    check(memory, source, partitions_def=SHOPS, metadata=metadata, partition_key="2024-01-02|a")
    assert rows(memory) == {"2024-01-02|a": 2}


def test_a_path_that_cannot_be_split_says_what_to_do(memory, tmp_path):
    result = check(memory, tmp_path, partitions_def=DAYS, partition_key="2024-01-02")
    assert "put {partition} in its path" in checks(result)["volume"].description


def test_in_a_range_run_a_function_sees_one_partition_at_a_time(memory):
    def source(context):
        assert context.partition_key == f"{context.partition_time_window.start:%F}"
        return SALES.filter(day=context.partition_time_window.start.date()).drop("day")

    options = {"partitions_def": DAYS, "metadata": {"partition_expr": "day"}}
    check(memory, source, partitions=("2024-01-01", "2024-01-02"), **options)
    assert rows(memory) == {"2024-01-01": 1, "2024-01-02": 3}


class Database(dg.ConfigurableResource, dg.IAttachDifferentObjectToOpContext):
    """Like `BigQueryResource` and `SnowflakeResource`, it puts its client into `context.resources`."""

    def get_object_to_set_on_execution_context(self):
        return "the client"

    def read(self):
        return SALES


def test_a_function_gets_a_resource_as_the_asset_does(memory):
    def source(context, database):
        assert context.resources.database == "the client"
        return database.read()

    assert not failed(check(memory, source, resources={"database": Database()}))
    assert rows(memory) == {None: 4}


@pytest.mark.parametrize("wrap", [lambda source: source, contextmanager], ids=["generator", "context manager"])
def test_a_function_may_yield_its_table_while_a_connection_is_open(memory, wrap):
    connections = []

    def source():
        with duckdb.connect() as connection:
            connections.append(connection)
            yield connection.sql("select * from range(5)")

    assert not failed(check(memory, wrap(source)))
    assert rows(memory) == {None: 5}
    with pytest.raises(duckdb.ConnectionException):
        connections[0].sql("select 1")
