"""The slice reaches the check's result, from wherever Dagster has the table."""

from datetime import date

import dagster as dg
import duckdb
import polars as pl
from dagster_duckdb import DuckDBResource

from sentinel_dagster import Policy
from sentinel_dagster.orchestration.judging import slicing
from tests.support.projects import DAYS, checks, day, monitored, run

POLICY = Policy(max_null_rate=0, partition_column="day")
PREDICATE = """"shop" = 'o''x' AND "price" IS NULL"""


def sales(days=1):
    """Each day another shop has no prices."""
    shops = ["o'x", "b", "c"]
    rows = [
        (date(2024, 1, 1 + n), shop, None if shop == shops[n % 3] else 1.5) for n in range(days) for shop in shops * 30
    ]
    return pl.DataFrame(rows, ["day", "shop", "price"], orient="row")


def shown(evaluation):
    return {name: value.value for name, value in evaluation.metadata.items() if name in ("where", "predicate", "query")}


def test_a_returned_frame(memory):
    orders = dg.asset(name="orders")(lambda: sales())
    result = checks(run(monitored(orders, policy=Policy(max_null_rate=0)), memory))["nulls"]
    assert result.description.startswith("price is 33% null: all of it where shop = 'o''x' (30 rows); the policy")
    assert shown(result) == {"where": {"shop": "o'x"}, "predicate": PREDICATE}


def test_a_lazy_output_is_read_back_and_its_plan_runs_once(memory, tmp_path):
    runs = []

    @dg.asset
    def orders() -> pl.LazyFrame:
        return sales().lazy().map_batches(lambda frame: runs.append(1) or frame)

    class Parquet(dg.IOManager):
        def handle_output(self, context, obj):
            obj.sink_parquet(tmp_path / "orders.parquet")

        def load_input(self, context):
            return pl.scan_parquet(tmp_path / "orders.parquet")

    resources = {"io_manager": Parquet()}
    result = run(monitored(orders, resources=resources, policy=Policy(max_null_rate=0)), memory)
    assert (shown(checks(result)["nulls"])["predicate"], len(runs)) == (PREDICATE, 1)


def test_the_files_that_a_policy_points_at(memory, tmp_path):
    orders = dg.asset(name="orders", partitions_def=DAYS)(lambda: sales().write_parquet(tmp_path / f"{day(0)}.parquet"))
    defs = monitored(orders, policy=Policy(max_null_rate=0, source=tmp_path / "{partition}.parquet"))
    assert shown(checks(run(defs, memory, partition_key=day(0)))["nulls"])["predicate"] == PREDICATE


def test_each_partition_of_a_backfill_has_its_own_slice_up_to_a_limit(memory, monkeypatch):
    monkeypatch.setattr(slicing, "MAX_BATCHES", 2)
    orders = dg.asset(name="orders", partitions_def=DAYS, backfill_policy=dg.BackfillPolicy.single_run())(
        lambda: sales(3)
    )
    defs = monitored(orders, resources={"io_manager": dg.mem_io_manager}, policy=POLICY)
    run_id = run(defs, memory, partitions=(day(0), day(2))).run_id
    events = memory.all_logs(run_id, of_type=dg.DagsterEventType.ASSET_CHECK_EVALUATION)
    results = [event.dagster_event.event_specific_data for event in events]
    found = {each.partition: shown(each).get("where") for each in results if each.check_name == "sentinel_nulls"}
    assert [found[day(n)] for n in range(3)] == [{"shop": "o'x"}, {"shop": "b"}, None]


def test_a_warehouse_partition_gets_a_query_of_its_own_rows(memory, tmp_path):
    path = str(tmp_path / "shop.duckdb")

    @dg.asset(partitions_def=DAYS, metadata={"dagster/table_name": "orders"})
    def orders(warehouse: DuckDBResource) -> None:
        with warehouse.get_connection() as connection:
            connection.from_arrow(sales(4).to_arrow()).create("orders")

    defs = monitored(orders, resources={"warehouse": DuckDBResource(database=path)}, policy=POLICY)
    found = shown(checks(run(defs, memory, partition_key=day(0)))["nulls"])
    assert found["where"] == {"shop": "o'x"}
    with duckdb.connect(path) as connection:
        assert connection.execute(found["query"]).fetchall() == [(date(2024, 1, 1), "o'x", None)] * 30
