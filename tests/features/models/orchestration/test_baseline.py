"""What moves a model's baseline, and what doesn't."""

import json
from pathlib import Path

import dagster as dg
import pandas as pd
import pytest

import sentinel_dagster as sentinel
from sentinel_dagster.features.models.orchestration.staleness import LastVerdict
from tests.features.models.cases import retyped, sales
from tests.features.models.orchestration.shop import Runner, Shop


@pytest.fixture
def shop(memory):
    shop = Shop(memory)
    shop.train()
    return shop


def paths(verdict):
    return [risk.path for risk in verdict.risks]


def test_a_retype_two_hops_up_blocks_through_a_stale_table_until_a_real_retrain(any_instance):
    shop = Shop(any_instance)
    shop.train()
    assert shop.verdict().level == "PASS"

    shop.deliver(retyped(sales(1)))
    assert shop.verdict().level == "BLOCK"
    assert paths(shop.verdict()) == ["raw/sales.holiday_flag → features → forecast"]

    shop.run("forecast")
    assert shop.verdict().level == "BLOCK", "the features that it was retrained on are still the old ones"

    shop.run("features", "forecast")
    assert shop.verdict().level == "PASS"


def test_rerunning_the_tables_does_not_clear_a_block(shop):
    shop.source = retyped(sales(1))
    for _ in range(2):
        shop.run("raw/sales", "features")
    assert paths(shop.verdict()) == ["raw/sales.holiday_flag → features → forecast", "features.holiday_flag → forecast"]


def test_restoring_the_column_clears_a_block(shop):
    shop.deliver(retyped(sales(1)))
    shop.deliver(sales(2))
    assert shop.verdict().level == "PASS"


@pytest.mark.parametrize(
    "nothing", [sales().head(0), pd.DataFrame(), "no table"], ids=["no rows", "no columns", "text"]
)
def test_a_batch_that_shows_nothing_does_not_clear_a_block(shop, nothing):
    shop.deliver(retyped(sales(1)))
    shop.deliver(nothing)
    verdict = shop.verdict()
    assert verdict.level == "BLOCK"
    assert verdict.unverified == ("The latest raw/sales is empty or unmeasured: an earlier one was compared.",)


def test_an_added_column_passes(shop):
    shop.source = sales(1).assign(coupon="none")
    shop.run("raw/sales", "features")
    assert shop.verdict().level == "PASS"


def test_a_change_to_an_unused_column_does_not_block(memory):
    shop = Shop(memory, policy={"features": ["price", "region"]})
    shop.train()
    shop.source = retyped(sales(1))
    shop.run("raw/sales", "features")
    assert [(risk.level, risk.link) for risk in shop.verdict().changes] == [("WARN", "possible"), ("PASS", "none")]


def test_column_lineage_in_a_materialization_settles_the_link(memory):
    lineage = dg.TableColumnLineage({"price": [dg.TableColumnDep(dg.AssetKey(["raw", "sales"]), "price")]})
    shop = Shop(memory, policy={"features": ["price"]}, lineage=lineage)
    shop.train()
    shop.deliver(retyped(sales(1)))
    assert shop.verdict().level == "PASS"
    shop.deliver(sales(1).drop(columns="price"))
    assert [(risk.level, risk.link) for risk in shop.verdict().risks] == [("BLOCK", "lineage")]


def test_a_model_that_was_never_trained_says_so(memory):
    shop = Shop(memory)
    shop.run("raw/sales", "features")
    verdict = shop.verdict()
    assert verdict.summary == "WARN: forecast was never trained, so it has no baseline to compare with."
    assert (verdict.trained_at, shop.requests()) == (None, [])


def test_accepting_the_model_moves_its_baseline_though_no_check_has_run(shop):
    shop.deliver(retyped(sales(1)))
    sentinel.accept(shop.instance, "raw/sales", by="bob")
    assert shop.verdict().level == "BLOCK", "the table's owner can't speak for the model"

    sentinel.accept(shop.instance, "forecast", by="ada", reason="features casts it")
    shop.deliver(retyped(sales(2)))
    assert (shop.verdict().level, shop.verdict().accepted) == ("PASS", "ada (features casts it)")

    shop.deliver(retyped(sales(3)).drop(columns="price"))
    assert paths(shop.verdict()) == ["raw/sales.price → features → forecast"]


def test_a_model_trained_before_monitoring_began_gets_its_baseline_from_an_acceptance(memory):
    shop = Shop(memory)
    dg.materialize(shop.defs.assets, selection="*forecast", instance=memory)
    shop.run("raw/sales", "features")
    assert shop.verdict().summary.endswith("not yet monitored. Once it has one, retrain or accept the model.")

    sentinel.accept(memory, "forecast", by="ada")
    assert shop.verdict().level == "PASS"
    shop.deliver(retyped(sales(1)))
    assert shop.verdict().level == "BLOCK"


def test_the_first_stored_bookmark_still_opens():
    packed = json.loads((Path(__file__).parents[3] / "fixtures" / "model_bookmark_v1.json").read_text())
    stored = LastVerdict.unpack(packed)
    assert (stored.training, stored.read_until, stored.accepted_at, stored.acceptance.by) == (41, 97, 80, "ada")


def test_an_unmonitored_asset_is_unverified_and_those_above_it_are_still_compared(memory):
    shop = Shop(memory, selection=["raw/sales", "forecast"], policy={"features": ["holiday_flag"]})
    shop.train()
    shop.deliver(retyped(sales(1)))
    verdict = shop.verdict()
    assert (verdict.level, verdict.unverified) == ("BLOCK", ("features isn't monitored, so it has no profile.",))


def test_a_model_registered_outside_a_run_takes_the_tables_before_it_and_says_so(memory):
    shop = Shop(memory)
    shop.run("raw/sales", "features")
    memory.report_runless_asset_event(dg.AssetMaterialization("forecast"))
    shop.deliver(retyped(sales(1)))
    verdict = shop.verdict()
    assert verdict.level == "BLOCK"
    assert verdict.unverified == (
        "Nothing records which features went into forecast: the latest before it is assumed.",
    )


def test_a_deleted_run_is_named_as_a_gap(memory):
    shop = Shop(memory)
    shop.deliver(sales(1))
    consumed = shop.deliver(sales(2))
    shop.run("features", "forecast")
    memory.delete_run(consumed.run_id)
    assert "was deleted" in shop.verdict().unverified[0]


def test_each_branch_is_compared_with_the_version_that_it_read(memory):
    source = [sales()]
    raw = dg.asset(name="raw")(lambda: source[-1])
    left, right = (dg.asset(name=name)(lambda raw: raw) for name in ("left", "right"))
    forecast = dg.asset(name="forecast", metadata={"sentinel": {"model": True}})(lambda left, right: 1)
    project = Runner(memory, [raw, left, right, forecast])
    project.run("raw", "left", "right")
    source.append(retyped(sales()))
    project.run("raw", "left", "forecast")
    assert paths(project.verdict()) == ["raw.holiday_flag → right → forecast"]


@pytest.mark.parametrize("external", [False, True], ids=["writes its own", "external"])
def test_a_table_that_its_check_measures_is_a_baseline_too(memory, tmp_path, external):
    path = tmp_path / "sales.parquet"
    metadata = {"sentinel": {"source": str(path)}}
    raw = dg.AssetSpec("raw", metadata=metadata) if external else dg.asset(name="raw", metadata=metadata)(lambda: None)
    forecast = dg.asset(name="forecast", deps=["raw"], metadata={"sentinel": {"model": True}})(lambda: 1)
    project = Runner(memory, [raw, forecast])

    def measure():
        job = dg.define_asset_job("measure", dg.AssetSelection.checks_for_assets("raw"))
        defs = dg.Definitions.merge(project.defs, dg.Definitions(jobs=[job]))
        defs.resolve_job_def("measure").execute_in_process(instance=memory)

    sales().to_parquet(path)
    if external:
        measure()
        project.run("forecast")
    else:
        project.run("raw", "forecast")
        measure()
    assert (project.verdict().level, project.verdict().compared) == ("PASS", ("raw",))

    retyped(sales()).to_parquet(path)
    measure()
    assert paths(project.verdict()) == ["raw.holiday_flag → forecast"]
    assert [evaluation.passed for evaluation in project.tick()] == [False]


def test_an_asset_that_only_reports_its_schema_can_block(memory):
    types = ["bigint"]

    @dg.asset
    def raw():
        schema = dg.TableSchema([dg.TableColumn("holiday_flag", types[-1])])
        return dg.MaterializeResult(metadata={"dagster/column_schema": schema})

    forecast = dg.asset(name="forecast", deps=["raw"], metadata={"sentinel": {"model": True}})(lambda: 1)
    project = Runner(memory, [raw, forecast])
    project.run("raw", "forecast")
    types.append("varchar")
    project.run("raw")
    verdict = project.verdict()
    assert verdict.level == "BLOCK"
    assert "no summary of its values" in verdict.unverified[0]
