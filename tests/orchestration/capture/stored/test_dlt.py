"""Real dlt, into DuckDB and Postgres."""

import dlt
import pytest
from dagster_dlt import DagsterDltResource, dlt_assets

import sentinel_dagster as sentinel
from tests.support.projects import checks, failed, measured, monitored, orders, run


@pytest.fixture
def loads(tmp_path):
    """Makes definitions whose two resources load whatever `loads.rows` holds."""

    def definitions(destination):
        @dlt.source
        def shop():
            yield dlt.resource(lambda: definitions.rows, name="OrderEvents", write_disposition="append")
            yield dlt.resource(lambda: definitions.rows, name="orders", write_disposition="merge", primary_key="id")

        pipeline = dlt.pipeline("shop", str(tmp_path), destination=destination, dataset_name="Raw Shop")

        @dlt_assets(dlt_source=shop(), dlt_pipeline=pipeline)
        def assets(context, loader: DagsterDltResource):
            yield from loader.run(context=context, dlt_source=shop())

        return monitored(assets, resources={"loader": DagsterDltResource()})

    return definitions


def newest(instance, resource):
    return sentinel.history(instance, f"dlt_shop_{resource}", limit=1)[0].profile


def test_an_append_is_judged_by_its_load_and_a_merge_by_its_table(loads, memory, tmp_path):
    defs = loads(dlt.destinations.duckdb(str(tmp_path / "lake.duckdb")))
    for seed in range(3):
        loads.rows = orders(300, seed).to_dict("records")
        assert not failed(run(defs, memory))
    loads.rows = orders(50).assign(country=None).to_dict("records") * 2
    result = run(defs, memory)
    assert failed(result, "dlt_shop_OrderEvents") >= {"volume", "nulls", "duplicates"}
    assert failed(result, "dlt_shop_orders") - {"distribution"} == {"nulls"}
    assert (newest(memory, "OrderEvents").rows, newest(memory, "orders").rows) == (100, 300)

    loads.rows = []
    run(defs, memory)
    assert (newest(memory, "OrderEvents").rows, newest(memory, "orders").rows) == (0, 300)


def test_postgres(loads, memory, postgres_server):
    loads.rows = orders(30).to_dict("records")
    url = f"{postgres_server}/postgres".replace("postgres@", "postgres:unused@")
    assert run(loads(dlt.destinations.postgres(url)), memory).success
    assert [newest(memory, name).columns["amount"].nulls for name in ("OrderEvents", "orders")] == [0, 0]


def test_a_destination_without_sql_is_judged_by_the_rows_loaded(loads, memory, tmp_path):
    loads.rows = orders(30).to_dict("records")
    result = run(loads(dlt.destinations.filesystem(str(tmp_path / "bucket"))), memory)
    assert newest(memory, "OrderEvents").rows == 30
    assert "volume" in checks(result, "dlt_shop_OrderEvents") and "nulls" not in measured(
        result, "dlt_shop_OrderEvents"
    )


def test_a_resource_that_has_never_given_a_row_has_no_table_and_is_no_fault(loads, memory, tmp_path):
    loads.rows = []
    result = run(loads(dlt.destinations.duckdb(str(tmp_path / "lake.duckdb"))), memory)
    assert result.success and not failed(result) and "volume" not in measured(result)
