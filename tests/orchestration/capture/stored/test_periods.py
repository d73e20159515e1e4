"""Tables are read by period in a run, by the column that dbt or the last batch names."""

import dagster as dg
import duckdb
from dagster_dbt import DbtCliResource, DbtProject, dbt_assets

import sentinel_dagster as sentinel
from tests.profiling.periods.tables import orders
from tests.support.dbt import parse, write_project
from tests.support.projects import DAYS, monitored, run

TIMES = "current_date - (n::int % 30 + 3) as a, a + 1 as b, a + 2 as c, a - 1 as d"
FILES = {
    "models/named.sql": "{{ config(event_time='b') }} select * from {{ source('raw', 'events') }}",
    "models/found.sql": "select * from {{ source('raw', 'events') }}",
    "models/sources.yml": """
sources:
  - name: raw
    schema: main
    tables: [{name: events, config: {loaded_at_field: b, event_time: a, meta: {sentinel: true}}}]
""",
}


def columns_of(instance, asset):
    periods = sentinel.history(instance, asset)[0].profile.periods
    return periods and (periods.column, periods.found_by, periods.load_column)


def test_dbt_names_the_time_column_and_the_load_column(dbt_on_path, tmp_path, instance):
    parse(folder := write_project(tmp_path, FILES))
    with duckdb.connect(folder / "shop.duckdb") as connection:
        connection.sql(f"create table events as select {TIMES} from range(300) t(n)")
    project = DbtProject(folder)

    @dbt_assets(manifest=project.manifest_path)
    def shop(context, dbt: DbtCliResource):
        yield from dbt.cli(["run"], context=context).stream()

    defs = monitored(shop, resources={"dbt": DbtCliResource(project)})
    run(defs, instance)
    assert columns_of(instance, "named") == ("b", "dbt", "c")
    assert columns_of(instance, "found") == ("d", "data", "c")
    assert columns_of(instance, "raw/events") == ("a", "dbt", "b")


def test_a_run_keeps_the_last_batchs_column_and_a_partition_has_none(instance):
    tables = [orders(), orders().assign(angelegt=lambda table: table.zeit.dt.normalize().shift(50).bfill())]

    @dg.asset
    def whole():
        return tables.pop(0)

    @dg.asset(partitions_def=DAYS)
    def parted():
        return orders()

    for _ in range(2):
        run(monitored(whole), instance)
    run(monitored(parted), instance, partition_key=DAYS.get_first_partition_key())
    assert (columns_of(instance, "whole"), columns_of(instance, "parted")) == (("zeit", "data", None), None)
