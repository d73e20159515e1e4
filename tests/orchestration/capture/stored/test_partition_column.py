"""A partitioned table's time column tells its partitions apart, where its rows show that it does."""

import dagster as dg
import pytest

import sentinel_dagster as sentinel
from tests.support.databases import connected
from tests.support.projects import DAYS, checks, day, failed, monitored, run


@pytest.fixture
def load(memory, request):
    """Runs partitions that each add so many rows, with these columns. `d` stands for the partition's date."""
    with connected(getattr(request, "param", "duckdb"), request) as database:

        def run_days(columns, sizes, history=0, in_one_run=False, **policy):
            def rows(first, last, size):
                days = f"select date '{day(0)}' + k::int as d from generate_series({first}, {last}) as days(k)"
                return f"select n, {columns} from ({days}) as days, generate_series(1, {size}) as numbers(n)"

            database.run(f"create table events as {rows(-history, -1, 40)}")

            @dg.asset(partitions_def=DAYS, backfill_policy=dg.BackfillPolicy.single_run())
            def events(context) -> None:
                for number in range(len(sizes)):
                    if day(number) in context.partition_keys:
                        database.run(f"insert into events {rows(number, number, sizes[number])}")

            policy = {"table": "events", "connection": "db", **policy}
            resources = {"db": dg.ResourceDefinition.hardcoded_resource(database.connection)}
            defs, keys = (
                monitored(events, resources=resources, overrides={"events": policy}),
                list(map(day, range(len(sizes)))),
            )
            runs = [{"partitions": (keys[0], keys[-1])}] if in_one_run else [{"partition_key": key} for key in keys]
            result = [run(defs, memory, **options) for options in runs][-1]
            return [sentinel.history(memory, "events", partition=key, limit=1)[0].profile for key in keys], result

        yield run_days


@pytest.mark.parametrize("load", ["duckdb", "postgres"], indirect=True)
def test_the_column_that_fits_is_chosen_and_kept_so_that_an_empty_partition_fails(load):
    columns = "d - n::int as joined, d + 1 as shipped, d + n * interval '20 minutes' as placed, d + 1 as loaded_at"
    profiles, result = load(columns, [40, 50, 0])
    assert [(each.partitioned_by, each.rows) for each in profiles] == [("placed", 40), ("placed", 50), ("placed", 0)]
    assert failed(result) == {"volume"} and "told by placed" in repr(checks(result)["volume"])


def test_a_backfill_in_one_run_is_split_by_the_only_time_column_though_the_table_has_older_rows(load):
    profiles, _ = load("d as day, now() as loaded_at", [40, 50, 60], history=30, in_one_run=True)
    assert [each.rows for each in profiles] == [40, 50, 60]


@pytest.mark.parametrize(
    ("columns", "policy"),
    [
        ("d + 1 as loaded", {}),
        ("d + (n % 3)::int as due", {}),
        ("case when n > 20 then d end as paid", {}),
        ("d - (n % 9)::int as joined, d - (n % 5)::int as seen", {}),
        ("d as day", {"time_column": False}),
    ],
    ids=["a day later", "partly later", "half null", "two with a past", "switched off"],
)
def test_a_column_that_does_not_fit_leaves_the_partition_unmeasured(load, columns, policy):
    profiles, result = load(columns, [40, 40], **policy)
    assert [each.not_scanned.remedy for each in profiles] == ["partition_column"] * 2 and not failed(result)
