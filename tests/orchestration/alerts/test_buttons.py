"""Dagster's buttons, pressed in Chromium under the real daemon. Only the wait between ticks is shortened."""

import json
from urllib.parse import quote

import requests

import sentinel_dagster as sentinel
from sentinel_dagster.orchestration.store.reserved import INCIDENTS
from tests.support.daemon import dagster_dev
from tests.support.machine import wait_for
from tests.support.receivers import Receiver

WORKSPACE = "load_from: [{python_file: {relative_path: shop.py, location_name: shop}}]"
SHOP = """
import dagster as dg
import pandas as pd
import sentinel_dagster as sentinel
from sentinel_dagster.orchestration import alerts

alerts.TICK_SECONDS = 1
days = dg.DailyPartitionsDefinition("2024-01-01", end_date="2024-01-04")

@dg.asset(partitions_def=days)
def orders(context):
    is_good = context.partition_key == "2024-01-03"
    return pd.DataFrame({"id": range(20) if is_good else [1] * 20, "price": [9.5, 9.5 if is_good else None] * 10})

@dg.asset(partitions_def=days)
def revenue(orders):
    return orders

defs = sentinel.monitor(
    dg.Definitions([orders, revenue], executor=dg.in_process_executor),
    policy={"key": "id", "max_null_rate": 0.1, "skip": ["duration"]},
    channels=[sentinel.Webhook(url=dg.EnvVar("HOOK"))],
)
"""
BAD_DAYS = ("2024-01-01", "2024-01-02")


def is_up(url):
    try:
        return requests.get(f"{url}/server_info", timeout=60).ok
    except requests.ConnectionError:
        return False


def test_an_incident_its_checks_and_its_messages_agree_after_every_button(browser, instance, tmp_path):
    (tmp_path / "workspace.yaml").write_text(WORKSPACE)
    (tmp_path / "shop.py").write_text(SHOP)

    def press(button, runs=1):
        """Presses a button, and waits for the runs that it launches."""
        wanted = instance.get_runs_count() + runs
        page.get_by_role("button", name=button).click()
        wait_for(lambda: sum(run.is_success for run in instance.get_runs()) == wanted, 240)

    def launch(job, op, **config):
        setup = quote(json.dumps({"ops": {op: {"config": config}}}))
        page.goto(f"{url}/locations/shop/jobs/{job}/playground/setup?config={setup}")
        press("Launch Run")

    def open_incidents(saying):
        def newest():
            return [each.asset_observation for each in instance.fetch_observations(INCIDENTS, limit=1).records]

        wait_for(lambda: any(each.description.startswith(saying) for each in newest()))
        page.goto(f"{url}/assets/sentinel/incidents?view=events")
        page.get_by_text(saying).first.wait_for()

    def flagged(asset):
        return [day for day in BAD_DAYS if sentinel.history(instance, asset, partition=day)[0].anomalies]

    def told():
        return [message["event"] for message in receiver.received]

    home = {"DAGSTER_HOME": instance.root_directory}
    with Receiver() as receiver, dagster_dev(tmp_path, tmp_path, HOOK=receiver.url, **home) as url:
        wait_for(lambda: is_up(url), 240)
        page = browser.new_page(viewport={"width": 1400, "height": 900})
        page.set_default_timeout(90_000)
        page.add_locator_handler(page.get_by_role("button", name="Skip"), lambda button: button.click())

        page.goto(f"{url}/assets/orders?view=lineage&lineageScope=downstream")
        page.get_by_role("button", name="Materialize all").click()
        page.get_by_role("dialog").get_by_role("button", name="All", exact=True).click()
        press("Launch backfill", runs=3)
        page.goto(f"{url}/assets/orders?view=checks")
        press("Execute all")
        page.get_by_text("Failed").first.wait_for()
        page.screenshot(path=tmp_path / "checks.png")

        open_incidents("1 open incident.")
        assert told() == ["opened"]
        page.get_by_text("[Show Markdown]").click()
        page.get_by_role("link", name="the whole incident").click()
        press("Launch Run")
        press("Re-execute all")
        page.get_by_text("so it changes nothing").wait_for()
        open_incidents("0 open incidents.")
        assert (told(), receiver.received[-1]["ending"]) == (["opened", "resolved"], "accepted")
        assert flagged("orders") == flagged("revenue") == [BAD_DAYS[0]]

        launch("sentinel_accept", "sentinel_accept_change", asset="orders", undo=True)
        wait_for(lambda: len(told()) == 3)
        assert flagged("orders") == flagged("revenue") == list(BAD_DAYS)

        launch("sentinel_silence", "sentinel_silence_asset", asset="orders", reason="The vendor knows.")
        open_incidents("1 open incident, 1 silenced.")
        page.get_by_text("[Show Markdown]").click()
        page.get_by_text("by the Dagster UI: The vendor knows.").wait_for()
        page.screenshot(path=tmp_path / "silenced.png")
        assert told() == ["opened", "resolved", "opened"]
        assert {message["asset"] for message in receiver.received} == {"orders"}
