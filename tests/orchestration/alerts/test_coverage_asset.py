"""Coverage in Dagster's UI, on the asset sentinel/coverage."""

import dagster as dg
import pandas as pd

from sentinel_dagster.orchestration.alerts.deliver import coverage_asset
from sentinel_dagster.orchestration.store.reserved import COVERAGE
from sentinel_dagster.orchestration.store.spending import SpendingLog, today
from sentinel_dagster.records.spending import GIB, Spending
from tests.orchestration.alerts.sites import Site, blank, many
from tests.support.incidents import failed, passed
from tests.support.projects import Source, orders


def shown(instance):
    """Its events, newest first."""
    return [event.asset_observation for event in instance.fetch_observations(COVERAGE, 100).records]


def test_it_shows_what_is_measured_what_is_not_what_was_learned_and_the_cost_with_no_run_of_its_own(memory):
    source = Source()
    source.table = orders().assign(ordered_at=pd.date_range(end=today(), periods=1000, freq="h"))
    site = Site(memory, [source.asset, blank("email"), dg.AssetSpec("*crm*")])
    site.tick()
    site.run()
    spent = Spending(day=today(), bytes={"orders": 3 * GIB}, seconds={"orders": 4})
    SpendingLog(memory, site.project, today()).add(spent)
    site.tick(minutes=3)

    after, before = shown(memory)
    assert before.description.startswith("0 of 3 assets measured in full")
    assert after.description.startswith("1 of 3 assets measured in full; 1 not measured and 1 not monitored.")
    why = {row.data["assets"]: row.data["why"] for row in after.metadata["not in full"].records}
    assert why["email"].startswith("No table of it is known. Add Policy(table=")
    listing = after.metadata["every asset"].value
    assert listing.startswith("**orders**: in full.") and r"**\*crm\***: not monitored." in listing
    assert "- Time column: ordered_at, by day" in listing and "To overrule it: Policy(time_column=" in listing
    assert after.metadata["cost"].value.startswith(f"Our queries used 3.00 GiB in 4 s on {today()}")
    assert memory.get_runs_count() == 1


def test_an_idle_project_is_never_read_again_and_a_busy_one_ever_more_rarely(memory, monkeypatch):
    site, reads = Site(memory, [blank("a")]), []
    real = coverage_asset._row
    monkeypatch.setattr(coverage_asset, "_row", lambda *arguments: reads.append(1) or real(*arguments))
    for hours in (0, 1, 10):
        site.tick(hours=hours)
    assert len(reads) == 1
    for step in range(48):
        site.judge("a", passed())
        site.tick(hours=11, minutes=30 * step)
    assert 8 <= len(reads) <= 12
    assert len(shown(memory)) == 1, "nothing changed, so nothing more was written"


def test_a_large_project_is_read_over_several_ticks_into_one_event_of_bounded_size(memory, monkeypatch):
    clock = iter(range(10**6))
    monkeypatch.setattr(coverage_asset, "monotonic", lambda: next(clock) / 50)
    site = Site(memory, [many(dg.AssetSpec(f"warehouse/{'long_name_' * 8}{n}".split("/")) for n in range(600))])
    site.tick()
    assert shown(memory) == []
    site.tick(), site.tick()
    (event,) = shown(memory)
    assert event.description.startswith("0 of 600 assets")
    assert event.metadata["every asset"].value.endswith("more assets, which the report lists.")
    assert len(dg.serialize_value(event)) < 100_000


def test_a_failure_to_read_coverage_is_logged_once_and_costs_no_alert(memory, monkeypatch, capsys):
    monkeypatch.setattr(coverage_asset, "coverage_of", None)
    site = Site(memory, [blank("a")])
    site.judge("a", failed())
    site.tick(), site.tick()
    assert site.inbox.events == [("opened", "a")]
    assert capsys.readouterr().err.count("sentinel/coverage could not be brought up to date") == 1
