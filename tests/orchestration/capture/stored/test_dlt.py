"""Real dlt, into DuckDB and Postgres."""

from datetime import UTC, datetime, timedelta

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


def nested_orders(load, items=2, sku="a", tags=1):
    """Orders of the last 20 days, and a tenth of them with no items."""
    return [
        {
            "id": 1000 * load + n,
            "placed": datetime.now(UTC) - timedelta(days=n % 20),
            "items": [{"sku": sku, "count": 1, "tags": [{"tag": "new"}] * tags}] * (items if n % 10 else 0),
        }
        for n in range(100)
    ]


def resources(destination, folder, rows, **dispositions):
    @dlt.source
    def shop():
        for name, disposition in dispositions.items():
            key = "id" if disposition == "merge" else None
            yield dlt.resource(lambda: rows[-1], name=name, write_disposition=disposition, primary_key=key)

    @dlt_assets(dlt_source=shop(), dlt_pipeline=dlt.pipeline("nested", str(folder), destination=destination))
    def assets(context, loader: DagsterDltResource):
        yield from loader.run(context=context, dlt_source=shop())

    return monitored(assets, resources={"loader": DagsterDltResource()})


def test_a_nested_table_that_gets_no_rows_or_nulls_fails_its_resource_whatever_its_name(memory, tmp_path):
    rows, kinds = [], {"crm__orders": "append", "replaced": "replace", "merged": "merge"}
    defs = resources(dlt.destinations.duckdb(str(tmp_path / "lake.duckdb")), tmp_path, rows, **kinds)

    def null_columns(**fault):
        rows.append(nested_orders(len(rows), **fault))
        result = run(defs, memory)
        assert not failed(result) - {"nulls"}
        batches = {name: sentinel.history(memory, f"dlt_shop_{name}", limit=1)[0] for name in kinds}
        return [{each.column.removeprefix(name) for each in batch.anomalies} for name, batch in batches.items()]

    assert [null_columns() for _ in range(3)] == [[set()] * 3] * 3
    assert null_columns(sku=None, tags=0) == [{"__items.sku", "__items__tags"}] * 3
    assert ["__items" in found for found in null_columns(items=0)] == [True] * 3
    assert [newest(memory, name).rows for name in kinds] == [100, 100, 500]
    rows.append([])
    run(defs, memory)
    assert newest(memory, "crm__orders").rows == 0


def test_two_underscores_and_nested_tables_in_postgres(memory, postgres_server, tmp_path):
    url = f"{postgres_server}/postgres".replace("postgres@", "postgres:unused@")
    defs = resources(dlt.destinations.postgres(url), tmp_path, [nested_orders(0)], crm__orders="append")
    assert not failed(run(defs, memory)) and not failed(run(defs, memory))
    profile = newest(memory, "crm__orders")
    assert (profile.rows, profile.columns["crm__orders__items"].nulls) == (100, 10)
