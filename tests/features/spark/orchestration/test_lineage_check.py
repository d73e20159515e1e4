"""`sentinel_lineage` on what bodies record by hand, which needs no JVM."""

import json
from pathlib import Path

import dagster as dg
import pytest

import sentinel_dagster as sentinel
from sentinel_dagster import Policy
from sentinel_dagster.features.spark.event_logs.application import Dataset
from sentinel_dagster.features.spark.orchestration import observed
from sentinel_dagster.features.spark.orchestration.notes import StepNote
from sentinel_dagster.features.spark.orchestration.observed import (
    LineageChange,
    ObservedAsset,
    observed_edges,
    observed_lineage,
)

FIXTURES = Path(__file__).parents[3] / "fixtures"
SOURCES = [
    dg.AssetSpec(["bronze", "orders"]),
    dg.AssetSpec(["silver", "orders"], deps=[["bronze", "orders"]]),
    dg.AssetSpec("rates", metadata={"dagster/uri": "s3://vendor/fx"}),
]
LINEAGE = {"sentinel": {"lineage": True}}


def reader(*reads, deps=()):
    @dg.asset(name="reader", deps=[name.split("/") for name in deps], metadata=LINEAGE)
    def asset() -> None:
        for read in reads:
            sentinel.record_lineage(reads=read)

    return asset


def test_declared_reads_pass_by_table_by_path_and_by_key(run):
    reads = ["silver.orders", ["s3a://key:hunter2@vendor/fx/2024.csv?token=hunter2"], dg.AssetKey("rates")]
    done = run([*SOURCES, reader(*reads, deps=["silver/orders", "rates"])])

    assert done.check("reader", "lineage").description == "The step read rates and silver/orders, and wrote none."
    assert "hunter2" not in str(done.instance.all_logs(done.result.run_id))
    assert observed_edges(done.instance) == []


@pytest.mark.parametrize(
    ("read", "rule", "severity", "words"),
    [
        ("s3://vendor/fx", "undeclared_read", "MEDIUM", "rates (as s3://vendor/fx), which isn't a declared dependency"),
        ("bronze.orders", "undeclared_read", "LOW", "which is only an indirect dependency"),
        ("crm.leads", "unknown_read", "LOW", "crm.leads, which the asset graph doesn't know of"),
    ],
)
def test_another_read_warns_and_does_not_block(run, read, rule, severity, words):
    done = run([*SOURCES, reader(read, deps=["silver/orders"])], overrides={"reader": Policy(blocking=True)})
    finding = done.findings("reader", "lineage")[rule]

    assert done.result.success
    assert (finding.status, finding.severity) == ("fail", severity)
    assert words in finding.message


def test_an_undeclared_read_blocks_where_the_policy_names_the_check(run):
    assert not run([*SOURCES, reader("rates")], overrides={"reader": Policy(blocking=["lineage"])}).result.success


def test_an_observed_edge_stays_while_nothing_is_known_and_goes_when_the_read_does(run, memory):
    run([*SOURCES, reader("rates")])
    silent = run([*SOURCES, reader()])
    assert "record_lineage()" in silent.check("reader", "lineage").description
    assert observed_edges(memory) == [("rates", "reader")]

    run([*SOURCES, reader("silver.orders", deps=["silver/orders"])])
    assert observed_edges(memory) == []


def test_a_path_belongs_to_the_asset_that_was_seen_to_write_it(run):
    @dg.asset(metadata=LINEAGE)
    def export() -> None:
        sentinel.record_lineage(writes=Path("/mnt/x7/day=2024-01-01"))

    run([export])

    assert observed_edges(run([export, reader("/mnt/x7")], selection=["reader"]).instance) == [("export", "reader")]


def test_a_dependency_is_found_where_its_materialization_says_it_is(run):
    @dg.asset
    def export():
        return dg.MaterializeResult(metadata={"path": dg.MetadataValue.path("/mnt/x7")})

    assert run([export, reader("file:/mnt/x7", deps=["export"])]).check("reader", "lineage").passed


def test_the_assets_of_one_step_share_their_dependencies(run):
    specs = [dg.AssetSpec("left", deps=["rates"], metadata=LINEAGE), dg.AssetSpec("right", metadata=LINEAGE)]

    @dg.multi_asset(specs=specs)
    def both():
        sentinel.record_lineage(reads=["rates", "left"])
        yield from (dg.MaterializeResult(asset_key=spec.key) for spec in specs)

    done = run([*SOURCES, both])

    assert done.check("left", "lineage").passed
    assert done.check("right", "lineage").passed


def test_recording_does_nothing_outside_a_run_and_refuses_what_is_no_name():
    assert reader("rates")() is None
    with pytest.raises(TypeError, match="not int"):
        sentinel.record_lineage(reads=7)


def test_recording_for_no_check_says_so_and_harms_nothing(run):
    done = run([reader("rates")], overrides={"reader": Policy(lineage=False)})

    assert done.result.success
    assert any("set Policy(lineage=True)" in entry.user_message for entry in done.instance.all_logs(done.result.run_id))


def test_snapshots_keep_reading_short_and_lose_no_change_made_meanwhile(any_instance, monkeypatch):
    monkeypatch.setattr(observed, "SNAPSHOT_AFTER", 4)

    def store(known, asset):
        for event in known.change(asset, ObservedAsset(parents=("source",))):
            any_instance.report_runless_asset_event(event)

    for pair in range(9):  # Two checks that read before either writes.
        known = observed_lineage(any_instance)
        store(known, f"a{pair}")
        store(known, f"b{pair}")

    assert len(observed_edges(any_instance)) == 18
    assert observed_lineage(any_instance).changes_read <= 6


def test_the_first_stored_formats_still_open():
    note = StepNote.unpack(json.loads((FIXTURES / "spark_note_v1.json").read_text()))
    change = LineageChange.unpack(json.loads((FIXTURES / "lineage_change_v1.json").read_text()))

    assert (note.scope.app_id, note.work.measures["skew"], note.work.measures["spill_gb"]) == ("app-1", 20, 2)
    assert note.work.reads == (Dataset("bronze.orders", "/warehouse/elsewhere"),)
    assert change.assets == {"revenue": ObservedAsset(parents=("bronze/orders",), writes=(Dataset(path="/mnt/x7"),))}
