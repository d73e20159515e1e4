"""A branch deployment has production's secrets, and must not reach production's channels."""

import dagster as dg
import pandas as pd
import pytest

import sentinel_dagster as sentinel
from sentinel_dagster.orchestration.alerts.status import open_incidents
from sentinel_dagster.orchestration.store.notices import Notice, post_notice
from tests.orchestration.alerts.sites import QUIET, Inbox, Site, chat
from tests.support.receivers import Receiver


@pytest.mark.parametrize("on_branch", [True, False])
def test_on_a_branch_the_incident_is_listed_and_only_channels_with_on_branches_hear(
    memory, monkeypatch, tmp_path, on_branch
):
    monkeypatch.setenv("DAGSTER_CLOUD_IS_BRANCH_DEPLOYMENT", str(int(on_branch)))
    orders = dg.asset(name="orders")(lambda: pd.DataFrame({"id": []}))
    people, own, own_on_branches = Inbox(), Inbox(summaries=True), Inbox(on_branches=True, summaries=True)
    with Receiver() as production, Receiver() as preview:
        channels = [
            chat(people),
            own,
            own_on_branches,
            sentinel.Webhook(url=production.url),
            sentinel.Webhook(url=preview.url, on_branches=True),
            sentinel.DeltaLog(uri=tmp_path / "production"),
            sentinel.DeltaLog(uri=tmp_path / "preview", on_branches=True),
        ]
        site = Site(memory, [orders], channels=channels, summary="0 9 * * *")
        assert not all(each.passed for each in site.run().get_asset_check_evaluations())
        post_notice(memory, Notice(key="limit", asset="orders", title="Limit", text="Raise it."))
        assert "1 open incident: orders (CRITICAL)." in site.tick()
        for job in ("sentinel_summary", "sentinel_test_alert"):
            site.defs.resolve_job_def(job).execute_in_process(QUIET, instance=memory)

    assert [incident.asset for incident in open_incidents(memory, site.project)] == ["orders"]
    assert [each.event for each in own_on_branches] == ["opened", "summary", "summary", "test"]
    assert preview.received[0]["event"] == "opened" and (tmp_path / "preview").exists()
    heard = [people, own, production.attempts, (tmp_path / "production").exists()]
    assert list(map(bool, heard)) == [not on_branch] * 4
