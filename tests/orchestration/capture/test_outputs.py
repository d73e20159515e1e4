"""What an asset returns is measured as it was written, and reaches its IO manager whole."""

import itertools
from datetime import date

import dagster as dg
import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from dagster_deltalake import DeltaLakePyarrowIOManager, LocalConfig
from dagster_deltalake_pandas import DeltaLakePandasIOManager
from dagster_deltalake_polars import DeltaLakePolarsIOManager
from deltalake import DeltaTable

import sentinel_dagster as sentinel
from tests.support.projects import DAYS, checks, failed, monitored, run

BY_DAY = {
    "partitions_def": DAYS,
    "metadata": {"partition_expr": "day"},
    "backfill_policy": dg.BackfillPolicy.single_run(),
}


class Files(dg.ConfigurableIOManager):
    folder: str

    def handle_output(self, context, obj):
        (obj.sink_parquet if isinstance(obj, pl.LazyFrame) else obj.write_parquet)(f"{self.folder}/orders.parquet")

    def load_input(self, context):
        lazy = context.dagster_type.typing_type is pl.LazyFrame
        return (pl.scan_parquet if lazy else duckdb.read_parquet)(f"{self.folder}/orders.parquet")


class WriteOnly(Files):
    def load_input(self, context):
        raise NotImplementedError("write only")


def materialize(instance, table, manager=None, policy=None, *, options=None, **run_options):
    asset = dg.asset(name="orders", **options or {})(lambda: table)
    defs = monitored(asset, resources=manager and {"io_manager": manager}, policy=policy)
    result = run(defs, instance, **run_options)
    assert result.success
    return result


def profiles(instance):
    return {batch.partition: batch.profile for batch in sentinel.history(instance, "orders")}


def growing_plan():
    """Has one row more each time that it runs."""
    runs = itertools.count(1)
    return pl.LazyFrame({"n": [0]}).map_batches(lambda _: pl.DataFrame({"n": range(next(runs))}))


def on_days(*days):
    return pl.DataFrame({"day": [date(2024, 1, day) for day in days], "n": range(len(days))})


def delta(manager, folder, **options):
    return manager(root_uri=str(folder), storage_options=LocalConfig(), **options)


def test_a_lazy_output_is_read_back_and_its_plan_runs_once(memory, tmp_path):
    materialize(memory, growing_plan(), Files(folder=str(tmp_path)), {"rerun_lazy": False})
    assert (profiles(memory)[None].rows, profiles(memory)[None].notes) == (1, ())


def test_a_duckdb_relation_is_read_back(memory, tmp_path):
    materialize(memory, duckdb.sql("select * from range(1000) where random() < 0.5"), Files(folder=str(tmp_path)))
    assert profiles(memory)[None].rows == len(pl.read_parquet(tmp_path / "orders.parquet"))
    assert not profiles(memory)[None].notes


def test_where_reading_back_fails_the_plan_runs_again_and_the_result_says_so(memory, tmp_path):
    result = materialize(memory, growing_plan(), WriteOnly(folder=str(tmp_path)))
    assert profiles(memory)[None].rows == 2
    assert "plan was run again to measure it, because reading it back failed" in checks(result)["volume"].description


def test_a_plan_that_the_default_manager_pickles_counts_as_run_again(memory):
    materialize(memory, on_days(1, 2).lazy().filter(n=1))
    assert "keeps the object and not its rows" in profiles(memory)[None].notes[0]


def test_a_policy_can_forbid_running_the_plan_again(memory, tmp_path):
    plan = growing_plan()
    result = materialize(memory, plan, WriteOnly(folder=str(tmp_path)), {"rerun_lazy": False})
    assert "volume" in failed(result) and "rerun_lazy is off" in checks(result)["volume"].description
    assert len(plan.collect()) == 2


def test_a_stream_that_the_manager_keeps_is_left_for_downstream(memory):
    stream = pa.table({"n": [1, 2]}).to_reader()
    result = materialize(memory, stream, dg.InMemoryIOManager())
    assert "can be read only once" in checks(result)["volume"].description
    assert stream.read_all().num_rows == 2


def test_a_stream_is_written_whole_to_delta_and_read_back(memory, tmp_path):
    materialize(memory, pa.table({"n": [1, 1, None]}).to_reader(), delta(DeltaLakePyarrowIOManager, tmp_path))
    assert DeltaTable(tmp_path / "public/orders").to_pyarrow_table().num_rows == 3
    assert (profiles(memory)[None].rows, profiles(memory)[None].duplicates) == (3, 1)


def test_a_delta_partition_is_read_back_without_the_others(memory, tmp_path):
    for day, rows in (1, 3), (2, 2):
        table, manager = on_days(*[day] * rows).lazy(), delta(DeltaLakePolarsIOManager, tmp_path)
        materialize(memory, table, manager, {"rerun_lazy": False}, options=BY_DAY, partition_key=f"2024-01-0{day}")
    assert {key: each.rows for key, each in profiles(memory).items()} == {"2024-01-01": 3, "2024-01-02": 2}


def test_a_range_is_read_back_from_delta_by_partition(memory, tmp_path):
    table, manager = on_days(1, 3, 3).lazy(), delta(DeltaLakePolarsIOManager, tmp_path)
    materialize(memory, table, manager, {"rerun_lazy": False}, options=BY_DAY, partitions=("2024-01-01", "2024-01-03"))
    assert [each.rows for _, each in sorted(profiles(memory).items())] == [1, 0, 2]


@pytest.mark.parametrize(
    "manager, table",
    [(DeltaLakePandasIOManager, pd.DataFrame({"n": [1, 2]})), (DeltaLakePolarsIOManager, on_days(1, 2).lazy())],
)
def test_an_append_is_measured_without_the_earlier_rows(memory, tmp_path, manager, table):
    for _ in range(2):
        materialize(memory, table, delta(manager, tmp_path, mode="append"))
    assert [batch.profile.rows for batch in sentinel.history(memory, "orders")] == [2, 2]


def test_rows_outside_the_range_are_reported(memory, tmp_path):
    materialize(
        memory, on_days(1, 2, 9), Files(folder=str(tmp_path)), options=BY_DAY, partitions=("2024-01-01", "2024-01-02")
    )
    assert profiles(memory)["2024-01-01"].notes == ("Left out 1 row of 3, which no partition of this run holds.",)


def test_a_column_that_matches_no_partition_is_not_mistaken_for_empty_partitions(memory, tmp_path):
    table, manager = pl.DataFrame({"day": ["1 Jan", "2 Jan"]}), Files(folder=str(tmp_path))
    materialize(memory, table, manager, options=BY_DAY, partitions=("2024-01-01", "2024-01-02"))
    assert "No row belongs to any partition" in profiles(memory)["2024-01-01"].problems["volume"]


@pytest.mark.parametrize("name, rows", [("orders.parquet", 2), ("orders.csv", None), ("absent", None)])
def test_a_returned_path_is_a_table_only_if_it_holds_one(memory, tmp_path, name, rows):
    on_days(1, 2).write_parquet(tmp_path / "orders.parquet")
    on_days(1, 2).write_csv(tmp_path / "orders.csv")
    assert not failed(materialize(memory, str(tmp_path / name)))
    assert profiles(memory)[None].rows == rows
