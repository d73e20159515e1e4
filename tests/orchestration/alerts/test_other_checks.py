"""dbt tests, pandera and hand-written checks."""

from pathlib import Path

import dagster as dg
import pandas as pd
import pytest

from tests.orchestration.alerts.sites import Site, blank
from tests.support.dbt import offline_dbt


def check_on(asset, results, name="unique_id", **options):
    return dg.asset_check(asset=asset, name=name, **options)(lambda: results.pop(0))


def test_a_failed_check_on_an_unmonitored_asset_alerts_and_recovers_though_both_runs_end_between_two_ticks(
    any_instance,
):
    results = [dg.AssetCheckResult(passed=False, description="3 ids repeat\n1, Ana"), dg.AssetCheckResult(passed=True)]
    check = check_on("a", results, blocking=True)
    site = Site(any_instance, [blank("a"), blank("b", deps=["a"])], checks=[check], selection="b")
    assert not site.run().success
    site.run("a")
    site.tick()
    alert, recovery = site.inbox
    assert (alert.severity, alert.findings[0].finding.message) == ("HIGH", "The check unique_id failed: 3 ids repeat")
    assert (alert.at_risk[0].consumed, recovery.ending) == (False, "recovered")


def test_a_check_inside_an_asset_as_dbt_has_them_joins_the_incident_above_it(memory):
    @dg.asset
    def source():
        return pd.DataFrame({"id": []})

    @dg.multi_asset(
        specs=[dg.AssetSpec("model", deps=["source"])], check_specs=[dg.AssetCheckSpec("rows", asset="model")]
    )
    def dbt():
        yield dg.MaterializeResult(asset_key="model")
        yield dg.AssetCheckResult(passed=False, severity=dg.AssetCheckSeverity.WARN)

    site = Site(memory, [source, dbt], selection="source")
    site.run()
    site.tick()
    (alert,) = site.inbox
    assert [(each.asset, each.finding.check, each.finding.severity) for each in alert.symptoms] == [
        ("model", "rows", "MEDIUM")
    ]


def test_they_can_be_left_out(memory):
    check = check_on("a", [dg.AssetCheckResult(passed=False)])
    site = Site(memory, [blank("a"), blank("b")], checks=[check], selection="b", other_checks=False)
    site.run("a")
    assert site.tick() == "No open incident."


def test_a_result_reported_outside_a_run_alerts_and_recovers(any_instance):
    site = Site(any_instance, [blank("a")])
    site.tick()
    for asset, passes in [("a", False), ("elsewhere", False), ("a", True)]:
        any_instance.report_runless_asset_event(dg.AssetCheckEvaluation(dg.AssetKey(asset), "soda", passed=passes))
        site.tick()
    assert site.inbox.events == [("opened", "a"), ("resolved", "a")]
    assert site.inbox[-1].ending == "recovered"


@pytest.mark.parametrize("asset", ["people", "unmonitored"])
def test_a_description_is_not_passed_on_where_columns_are_private(memory, asset):
    check = check_on(asset, [dg.AssetCheckResult(passed=False, description="ana@example.com repeats")])
    assets = [blank("people"), blank("unmonitored")]
    site = Site(memory, assets, checks=[check], selection="people", policy={"private": "email"})
    site.run(asset)
    site.tick()
    (alert,) = site.inbox
    assert "ana@" not in repr(alert)


SOURCES = """
sources:
  - name: shop
    schema: main
    tables: [{name: orders, columns: [{name: id, data_tests: [unique]}]}]
models: [{name: refunds, columns: [{name: id, data_tests: [not_null]}]}]
"""


@pytest.fixture
def dbt_on_path(tmp_path_factory):
    with offline_dbt(tmp_path_factory.mktemp("bin")):
        yield


@pytest.mark.usefixtures("dbt_on_path")
def test_dbt_tests_of_a_source_and_a_model_alert_with_their_row_counts_and_recover(memory, tmp_path):
    import duckdb
    from dagster_dbt import DbtCliResource, dbt_assets

    (tmp_path / "models").mkdir()
    files = {
        "dbt_project.yml": "{name: shop, profile: shop}",
        "profiles.yml": f"shop: {{target: a, outputs: {{a: {{type: duckdb, path: '{tmp_path}/shop.duckdb'}}}}}}",
        "models/sources.yml": SOURCES,
        "models/refunds.sql": "select nullif(ids, 1) as id from (select max(id) as ids from main.orders), range(1200)",
        "models/sales.sql": "select * from {{ source('shop', 'orders') }}",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    resource = DbtCliResource(str(tmp_path))

    @dbt_assets(manifest=resource.cli(["parse"], target_path=Path("target")).wait().target_path / "manifest.json")
    def models(context: dg.AssetExecutionContext, dbt: DbtCliResource):
        yield from dbt.cli(["build"], context=context).stream()

    site = Site(memory, [models, blank("other")], resources={"dbt": resource}, selection="other")
    for second in (1, 2):
        with duckdb.connect(tmp_path / "shop.duckdb") as database:
            database.execute(f"create or replace table orders as select unnest([1, {second}]) as id")
        site.run("sales", "refunds")
        site.tick()
    assert {(each.asset, each.findings[0].finding.message) for each in site.inbox[:2]} == {
        ("shop/orders", "The check source_unique_shop_orders_id failed on 1 row."),
        ("refunds", "The check not_null_refunds_id failed on 1,200 rows."),
    }
    assert [(each.severity, each.ending) for each in site.inbox] == [("HIGH", None)] * 2 + [("HIGH", "recovered")] * 2
