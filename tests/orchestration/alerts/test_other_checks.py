"""dbt tests, pandera and hand-written checks."""

import dagster as dg
import pandas as pd

from tests.orchestration.alerts.sites import Site, blank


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
