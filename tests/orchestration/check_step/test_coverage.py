"""What wasn't measured says so, and says what to add."""

import dagster as dg
import pandas as pd
import pytest

import sentinel_dagster as sentinel
from sentinel_dagster.orchestration.check_step.coverage import coverage, coverage_of
from sentinel_dagster.orchestration.definitions.registry import project_of
from tests.support import cli
from tests.support.projects import DAYS, checks, day, measured, monitored, orders, run


def reporting(name, reports, **options):
    return dg.asset(name=name, **options)(lambda: dg.MaterializeResult(metadata=reports))


def test_every_asset_is_listed_with_what_was_measured_and_the_line_to_add(memory):
    @dg.asset
    def frame() -> pd.DataFrame:
        return orders(10)

    schema = dg.TableSchema([dg.TableColumn("id", "int")])
    defs = monitored(
        frame,
        reporting("counted", {"row_count": 5}),
        reporting("described", {"dagster/column_schema": schema}),
        reporting("silent", {}, deps=["outside"]),
        reporting("off", {"row_count": 5}, metadata={"sentinel": False}),
    )
    before = {each.asset: (each.measured, each.expected) for each in coverage(None, project_of(defs))}
    assert (before["frame"], before["silent"]) == (("none", "full"), ("none", None))
    assert "needs no line if it returns a table" in coverage_of(project_of(defs), "silent", None).reason
    result = run(defs, memory)
    found = {each.asset: each for each in coverage(memory, project_of(defs))}
    assert {asset: (each.measured, each.monitored) for asset, each in found.items()} == {
        "frame": ("full", True),
        "counted": ("counts", True),
        "described": ("schema", True),
        "silent": ("none", True),
        "off": ("none", False),
        "outside": ("none", False),
    }
    assert all("Policy(table=" in found[asset].advice for asset in ("counted", "described", "silent", "outside"))
    assert not checks(result, "off") and measured(result, "silent") == {"duration"}


def test_false_switches_off_an_asset_whatever_else_names_it():
    assets = reporting("a", {}, metadata={"sentinel": False}), reporting("b", {}), reporting("c", {})
    defs = monitored(*assets, overrides={"*": {"min_rows": 1}, "b": False})
    assert list(project_of(defs).policies) == ["c"]


@pytest.mark.parametrize(
    "metadata", [{"row_count": 12}, {"num_rows": 12}, {"records": 12}, {"rows_loaded": 12}, {"Row Count": "12"}]
)
def test_a_count_under_a_common_key_gives_volume(metadata, memory):
    result = run(monitored(reporting("orders", metadata), policy={"min_rows": 20}), memory)
    assert checks(result)["volume"].description.startswith("12 rows")


@pytest.mark.parametrize("metadata", [{"records": True}, {"records": [1, 2]}, {"row_count": "many"}, {"num_rows": -1}])
def test_what_is_no_count_is_not_taken_for_one(metadata, memory):
    assert "volume" not in measured(run(monitored(reporting("orders", metadata)), memory))


def test_one_count_for_a_range_is_no_partitions_count(memory):
    defs = monitored(reporting("orders", {"row_count": 12}, partitions_def=DAYS))
    run(defs, memory, partitions=(day(0), day(1)))
    run(defs, memory, partition_key=day(2))
    assert [batch.profile.rows for batch in sentinel.history(memory, "orders")] == [12, None, None]


def test_the_command_needs_no_instance(tmp_path):
    (tmp_path / "definitions.py").write_text(
        "import dagster as dg, sentinel_dagster as sentinel\n"
        "rates = dg.AssetSpec('rates', metadata={'sentinel': {'source': 'rates.parquet'}})\n"
        "defs = sentinel.monitor(dg.Definitions([dg.asset(name='orders')(lambda: None), rates]))\n"
    )
    shown = cli.sentinel("coverage", cwd=tmp_path)
    assert shown.status == 0 and "Policy(table=" in shown.stdout
    assert "2 assets: 1 not measured, 1 yet to run" in shown.stdout
