"""Fivetran's and Airbyte's assets, as their own translators describe them. The tests load the tables themselves."""

import dagster as dg
import duckdb
import pytest
from dagster_airbyte import AirbyteConnectionTableProps, DagsterAirbyteTranslator
from dagster_dbt import DbtCliResource, dbt_assets
from dagster_duckdb import DuckDBResource
from dagster_fivetran import DagsterFivetranTranslator, FivetranConnectorTableProps
from dagster_fivetran.translator import FivetranSchemaConfig

import sentinel_dagster as sentinel
from tests.support.dbt import parse, write_project
from tests.support.projects import checks, failed, monitored, run

FILES = {
    "models/report.sql": "select 1 as one -- {{ source('crm', 'deal') }}",
    "models/schema.yml": "sources: [{name: crm, schema: crm, tables: [{name: deal, identifier: deal_v2}]}]",
}
TABLES = {"order": 10, "web_page_views": 20, "page_views": 1, "deal_v2": 30, "deal": 2}


def fivetran(table, database="shop", service="motherduck"):
    tables = {table: {"enabled": True, "name_in_destination": table}}
    config = {"schemas": {"crm": {"enabled": True, "name_in_destination": "crm", "tables": tables}}}
    props = FivetranConnectorTableProps(
        table=f"crm.{table}",
        connector_id="one",
        connector_name="crm",
        connector_url="http://127.0.0.1/",
        destination_id="two",
        schema_config=FivetranSchemaConfig.from_schema_config_details(config),
        database=database,
        service=service,
    )
    return DagsterFivetranTranslator().get_asset_spec(props)


def airbyte(database="shop"):
    props = AirbyteConnectionTableProps(
        table_name="web_page_views",
        stream_prefix="web_",
        stream_name="page-views",
        json_schema={"properties": {"id": {"type": "string"}}},
        connection_id="one",
        connection_name="web",
        destination_type="duckdb",
        database=database,
        schema="crm",
    )
    return DagsterAirbyteTranslator().get_asset_spec(props)


def synced(spec):
    """An asset that reports its schema, as both integrations do."""

    @dg.multi_asset(specs=[spec], name="sync")
    def sync():
        yield dg.MaterializeResult(metadata={k: v for k, v in spec.metadata.items() if k == "dagster/column_schema"})

    return sync


@pytest.fixture(scope="module")
def folder(dbt_on_path, tmp_path_factory):
    folder = write_project(tmp_path_factory.mktemp("shop"), FILES)
    parse(folder)
    with duckdb.connect(folder / "shop.duckdb") as connection:
        connection.sql("create schema crm")
        for name, rows in TABLES.items():
            connection.sql(f'create table crm."{name}" as select range as id, now() as _synced from range({rows})')
    return folder


@pytest.fixture
def sync(folder, memory):
    def run_through(way, spec):
        @dbt_assets(manifest=folder / "target/manifest.json")
        def models(dbt: DbtCliResource): ...

        assets = [synced(spec), *[models] * (way == "dbt")]
        resources = {"dbt": DbtCliResource(folder), "resource": DuckDBResource(database=str(folder / "shop.duckdb"))}
        defs = monitored(*assets, resources={way: resources[way]} if way else {})
        result = run(defs, memory, asset_selection=[spec.key])
        assert result.success and not failed(result)
        return sentinel.history(memory, spec.key, limit=1)[0].profile.rows, checks(result)["volume"].description

    return run_through


@pytest.mark.parametrize("way", ["dbt", "resource"])
@pytest.mark.parametrize(
    ("spec", "rows"),
    [(fivetran("order"), 10), (fivetran("order", database=None), 10), (airbyte(), 20)],
    ids=["fivetran", "no database", "airbyte"],
)
def test_the_table_is_measured_with_no_setting(sync, way, spec, rows):
    assert sync(way, spec)[0] == rows


def test_a_dbt_source_names_the_table(sync):
    assert sync("dbt", fivetran("deal"))[0] == 30


@pytest.mark.parametrize(
    "spec",
    [fivetran("order", service="snowflake"), fivetran("order", database="elsewhere"), airbyte(database=None)],
    ids=["another kind", "another database", "no name"],
)
def test_a_table_in_another_warehouse_is_not_measured_and_is_no_fault(sync, spec):
    rows, said = sync("resource", spec)
    assert rows is None and said.startswith("Not measured")


def test_the_first_measured_schema_is_not_compared_with_the_reported_one(sync):
    assert [sync(way, airbyte())[0] for way in (None, None, "resource", "resource")] == [None, None, 20, 20]
