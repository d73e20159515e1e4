"""The demo, as a newcomer meets it."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.daemon import dagster_dev
from tests.support.machine import wait_for
from tests.support.projects import failed
from tests.support.receivers import Receiver

ROOT = Path(__file__).parent.parent
BELOW_BRONZE = {"silver/departures", "silver/rejected", "gold/carrier_miles", "gold/route_delays"}


def test_dagster_dev_shows_the_blizzard_alerts_once_and_then_recovers(browser, instance, tmp_path):
    environment = {"DAGSTER_HOME": instance.root_directory, "DEMO_STORAGE": str(tmp_path / "delta")}
    with Receiver() as receiver, dagster_dev(ROOT, tmp_path, DEMO_WEBHOOK_URL=receiver.url, **environment) as url:
        alert = wait_for(lambda: receiver.received, 300)[0]
        assert (alert["event"], alert["asset"]) == ("opened", "bronze/flights")
        assert set(alert["at_risk"]) == BELOW_BRONZE
        assert alert["findings"][0]["where"] == {"half_day": "PM"}

        page = browser.new_page(viewport={"width": 1400, "height": 900})
        page.set_default_timeout(90_000)
        page.add_locator_handler(page.get_by_role("button", name="Skip"), lambda button: button.click())
        page.goto(url)
        page.get_by_role("link", name="Catalog").click()
        page.get_by_role("link", name="sentinel / incidents").click()
        page.get_by_role("tab", name="Events").click()
        page.get_by_text("where half_day = 'PM'").wait_for()
        page.screenshot(path=tmp_path / "incidents.png")
        page.get_by_text("[Show Markdown]").click()
        page.get_by_text(alert["commands"][0]).wait_for()
        page.screenshot(path=tmp_path / "in_full.png")
        check = page.get_by_role("link", name="HIGH: bronze/flights").evaluate("link => link.href")
        page.get_by_role("link", name="nulls on dep_time").click()
        page.get_by_text("column: dep_time").wait_for()
        page.get_by_role("button", name="Launch Run").click(trial=True)
        page.screenshot(path=tmp_path / "accept.png")

        page.goto(check)
        page.get_by_text("is 51% null").first.wait_for()
        page.locator("canvas").first.wait_for()  # Its plots.
        page.screenshot(path=tmp_path / "check.png")
        assert len(receiver.received) == 1

        page.goto(f"{url}/locations/flights/jobs/pipeline/playground")
        page.get_by_text("provider").first.wait_for()
        page.get_by_text("No errors").wait_for()

        start = [Path(sys.executable).parent / "dagster", "sensor", "start", "days_after", "-w", "workspace.yaml"]
        subprocess.run(start, cwd=ROOT, env={**os.environ, **environment}, check=True)
        wait_for(lambda: receiver.received[-1]["event"] == "resolved", 240)
        assert {message["incident"] for message in receiver.received} == {alert["incident"]}
        assert any(command.endswith("--partition 2013-02-08") for command in receiver.received[-1]["commands"])


def test_the_terminal_story_ends_on_one_alert():
    played = subprocess.run([sys.executable, "definitions.py"], cwd=ROOT, capture_output=True, text=True, check=True)
    story, alert = played.stdout.split("The alert:")
    assert "2013-02-07: the run succeeded, and 0 of" in story
    assert "is 51% null" in story
    assert alert.count("is 51% null") >= 1
    assert "gold/carrier_miles" in alert


@pytest.fixture(scope="module")
def demo():
    spec = importlib.util.spec_from_file_location("definitions", ROOT / "definitions.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def test_each_injected_fault_fails_its_check_and_a_clean_rerun_passes(demo, memory, tmp_path):
    job = demo.project(str(tmp_path)).resolve_job_def("pipeline")
    demo.load_history(memory)
    for fault in ("volume", "nulls", "duplicates", "schema", "none"):
        config = {"ops": {"bronze__flights": {"config": {"fault": fault}}}}
        result = job.execute_in_process(config, instance=memory, partition_key="2013-02-07")
        assert (fault in failed(result, "bronze/flights")) if fault != "none" else not failed(result)
