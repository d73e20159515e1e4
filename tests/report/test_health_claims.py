"""Health is claimed only where it was seen: on the page, in `sentinel status`, over MCP and in the summary."""

from types import SimpleNamespace

import dagster as dg
import pytest
from rich.console import Console

import sentinel_dagster as sentinel
from sentinel_dagster.channels.wording import plain_text
from sentinel_dagster.cli.commands import status
from sentinel_dagster.cli.commands.mcp.tools import Tools
from sentinel_dagster.cli.terminal import plain_json
from sentinel_dagster.orchestration.actions import snapshot as reading
from sentinel_dagster.orchestration.actions.explain import explain
from sentinel_dagster.orchestration.actions.snapshot import snapshot_of
from sentinel_dagster.orchestration.store import failed_runs
from sentinel_dagster.report.pages import health_page
from tests.orchestration.alerts.sites import QUIET, Site
from tests.support.projects import DAYS, day, orders, report_usual

SHOPS = dg.StaticPartitionsDefinition(["north", "south", "west"])


def project(instance, partitions, deps=None):
    """Each asset returns a usual table, unless `site.next` holds another for it, or an error to raise."""

    def asset(name):
        def write():
            if isinstance(table := site.next.pop(name, orders()), Exception):
                raise table
            return table

        return dg.asset(name=name, partitions_def=partitions[name], deps=(deps or {}).get(name))(write)

    site = Site(instance, list(map(asset, partitions)), summary="0 9 * * *", webserver_url="http://127.0.0.1:3000")
    site.next = {}
    return site


def health(site, asset):
    snapshot = snapshot_of(site.instance, site.project, in_full=0)
    return snapshot.health[asset], snapshot.sentence(asset)


@pytest.fixture(scope="module", autouse=True)
def no_webserver():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("sentinel_dagster.orchestration.alerts.enrich.compose.deployment_at", lambda url: None)
        yield


@pytest.fixture(scope="module")
def told(no_webserver):
    """What each surface says of a project in which every newest batch passes, and no asset is healthy."""
    with dg.DagsterInstance.ephemeral() as instance:
        site = project(instance, {"daily": DAYS, "shops": SHOPS, "nightly": None})
        report_usual(instance, "daily", partitions=[day(n) for n in range(8)])
        site.next["daily"] = orders(100)
        for n in (8, 9):
            site.run("daily", partition_key=day(n))
            site.tick()
        site.run("shops", partition_key="south")
        report_usual(instance, "shops", partitions=["north"] * 6)
        site.run("shops", partition_key="north")
        report_usual(instance, "nightly")
        site.run("nightly")
        for _ in range(2):
            site.next["nightly"] = KeyError("a secret")
            crashed = site.run("nightly")
        site.defs.resolve_job_def("sentinel_summary").execute_in_process(QUIET, instance=instance)
        return SimpleNamespace(
            snapshot=snapshot_of(instance, site.project, for_charts=True),
            mcp=plain_json(Tools(instance, site.project).status()),
            explained={name: explain(instance, site.project, name).summary for name in site.project.specs},
            summary=plain_text(site.inbox[-1]),
            run_id=crashed.run_id,
        )


HEADLINE = "No open incident; 1 asset with a warning and 1 with old data. 1 with partitions that never ran"
SENTENCES = {
    "daily": ["Partition 2024-01-09 was flagged and never mended. 100 rows"],
    "shops": ["Partition west never ran", "Partition south is still learning"],
    "nightly": ["Its last 2 runs failed, and in the newest its step raised KeyError. Its data is that of "],
}


def test_status_explain_and_mcp_name_the_bad_partition_each_gap_and_the_crash(told, monkeypatch, capsys):
    monkeypatch.setattr("sentinel_dagster.cli.terminal._console", lambda: Console(width=400))
    status._show(told.snapshot)
    printed, assets = capsys.readouterr().out, {each["asset"]: each for each in told.mcp["assets"]}
    assert printed.splitlines()[0] == told.mcp["summary"] == HEADLINE
    assert told.mcp["counts"] == {"warning": 1, "stale": 1, "unchecked": 1}
    for name, sentences in SENTENCES.items():
        for text in (printed, str(assets[name]), told.explained[name]):
            assert all(sentence in text for sentence in sentences) and "a secret" not in text


def test_the_summary_names_them_too(told):
    for line in (
        "Flagged and never mended: daily (2024-01-09).",
        "Old data, since a run failed: nightly.",
        "Never ran: shops (west).",
        "Still learning: shops (south).",
    ):
        assert line in told.summary


@pytest.mark.parametrize("mend", ["rerun", "accept"])
def test_a_flagged_partition_counts_until_it_is_mended_however_many_follow(memory, monkeypatch, mend):
    monkeypatch.setattr(reading, "RECENT_PARTITIONS", 1)
    site = project(memory, {"daily": DAYS})
    report_usual(memory, "daily", partitions=[day(n) for n in range(6)])
    site.next["daily"] = orders(100)
    for n in (6, 7):
        site.run(partition_key=day(n))
        site.tick()
    assert health(site, "daily")[0] == "warning"
    site.run(partition_key=day(6)) if mend == "rerun" else sentinel.accept(memory, "daily", partition=day(6))
    assert health(site, "daily")[0] == "healthy"


def test_a_static_partition_is_called_what_it_is_however_long_ago_it_ran(memory, monkeypatch):
    monkeypatch.setattr(reading, "RECENT_PARTITIONS", 1)
    site = project(memory, {"shops": dg.StaticPartitionsDefinition(["north", "south"])})
    site.run(partition_key="south")
    report_usual(memory, "shops", partitions=["north"] * 6)
    site.run(partition_key="north")
    assert health(site, "shops") == ("learning", "Partition south is still learning.")


def test_one_partition_with_no_table_says_nothing_of_the_others(memory):
    site = project(memory, {"shops": SHOPS})
    site.run(partition_key="north")
    site.next["shops"] = "no table"
    site.run(partition_key="south")
    gaps = snapshot_of(memory, site.project).assets["shops"].gaps
    assert {gap.partitions: gap.kind for gap in gaps} == {
        ("north",): "still learning",
        ("south",): "not measured",
        ("west",): "never ran",
    }


def test_a_failed_run_leaves_old_data_in_what_it_never_reached_until_that_is_written(memory, monkeypatch):
    site = project(memory, {"raw": None, "clean": None, "other": None, "daily": DAYS}, deps={"clean": ["raw"]})
    site.next = {"raw": OSError(), "daily": OSError()}
    site.run("raw", "clean", "other")
    site.run("daily", partition_key=day(0))
    site.run("daily", partition_key=day(1))
    assert health(site, "other")[0] == "learning"
    assert health(site, "daily")[1].startswith("Partition 2024-01-01 failed to be written.")

    monkeypatch.setattr(failed_runs, "MAX_RUNS", 1)  # It is no longer among the newest failures.
    assert health(site, "clean") == ("stale", "Its last run failed: the step raw failed before it.")
    site.run("raw")
    assert (health(site, "raw")[0], health(site, "clean")[0]) == ("learning", "stale")


def test_a_failed_run_is_known_where_the_instance_refuses_its_log(memory, monkeypatch):
    site = project(memory, {"raw": None, "other": None})
    site.next["raw"] = OSError()
    site.run()
    monkeypatch.setattr(failed_runs, "events_of_run", lambda *_: None)
    assert health(site, "raw") == ("stale", "Its last run failed: nothing was written.")
    assert health(site, "other")[0] == "learning"


def test_the_page_names_them_and_links_to_the_failed_run(told, visit):
    """It comes last, since Playwright holds the event loop that a Dagster run needs."""
    page = visit(health_page(told.snapshot))
    assert ". ".join(page.locator("h1").inner_text().splitlines()) == HEADLINE
    assert page.locator(".asset > summary em").all_inner_texts() == ["Warning", "Old data", "Not checked"]
    for name, sentences in SENTENCES.items():
        row = page.locator(f".asset[data-words^={name}] > summary").inner_text()
        assert all(sentence in row for sentence in sentences)
    run = page.locator("#concerns").get_by_role("link", name=told.run_id[:8])
    assert run.get_attribute("href") == f"http://127.0.0.1:3000/runs/{told.run_id}"
