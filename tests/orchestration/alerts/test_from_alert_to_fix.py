"""Who is named as the origin, where the alert is found, and what accepting it does."""

import re
import shlex
from datetime import timedelta
from urllib.parse import unquote

import dagster as dg
import pytest
import yaml

import sentinel_dagster as sentinel
from sentinel_dagster.orchestration.store.reserved import INCIDENTS
from tests.orchestration.alerts.sites import Site, blank
from tests.support import cli
from tests.support.incidents import failed
from tests.support.projects import Source, catch_up, orders, report_usual


@pytest.fixture
def failed_build(memory):
    """One step writes a tenth of `seed`, and fails on a test of `model` below it."""
    test = dg.AssetCheckSpec("unique_id", asset="model")

    @dg.multi_asset(specs=[dg.AssetSpec("seed"), dg.AssetSpec("model", deps=["seed"])], check_specs=[test])
    def build():
        yield dg.MaterializeResult(asset_key="seed", metadata={"dagster/row_count": 100})
        yield dg.MaterializeResult(asset_key="model")
        yield dg.AssetCheckResult(passed=False, asset_key="model", check_name="unique_id")
        raise RuntimeError("a test failed")

    site = Site(memory, [build])
    report_usual(memory, "seed")
    site.run()
    site.tick()
    assert site.inbox == []
    return site


def test_the_origin_is_the_first_bad_asset_and_not_the_one_whose_test_failed(failed_build):
    catch_up(failed_build.defs, failed_build.instance)
    failed_build.tick()
    (alert,) = failed_build.inbox
    assert (alert.asset, [each.finding.check for each in alert.symptoms]) == ("seed", ["unique_id"])


def test_without_the_catch_up_the_failed_test_is_told_after_two_minutes_and_the_origin_follows(failed_build):
    failed_build.tick(minutes=2)
    catch_up(failed_build.defs, failed_build.instance)
    failed_build.tick(minutes=3)
    assert failed_build.inbox.events == [("opened", "model"), ("updated", "seed")]


def test_each_command_accepts_one_finding_and_a_withdrawal_reopens(instance):
    source = Source()
    site = Site(instance, [source.asset], policy={"skip": ["duration"]})
    report_usual(instance, "orders")
    source.table = orders().assign(**{"it's new": 1}).drop(columns="country")
    site.run()
    site.tick()
    said = []
    for command in reversed(site.inbox[0].commands):
        assert cli.sentinel(*shlex.split(command)[1:], home=instance.root_directory, cwd="/").status == 0
        said.append(site.tick())
    assert said == ["1 open incident: orders (HIGH).", "Sent 1 message. No open incident."]
    sentinel.accept(instance, "orders", undo=True)
    site.tick()
    first, accepted, again = site.inbox
    assert (accepted.ending, again.event, again.commands) == ("accepted", "opened", first.commands[:1])


def test_the_incidents_asset_shows_them_in_full_worst_first_with_links(memory):
    site = Site(memory, [blank("mild"), blank("bad"), blank("below", deps=["bad"])])
    site.judge("mild", failed(severity="MEDIUM", message="[x](http://y) is <b>off</b>."))
    site.judge("bad", failed("nulls", column="price", predicate="shop = '```'"))
    site.tick_in("shop")
    (event,) = memory.fetch_observations(INCIDENTS, limit=9).records
    bad, mild = event.asset_observation.metadata["in full"].value.split("\n---\n")
    assert bad.startswith("### [HIGH: bad (nulls)](<../bad?view=checks&checkDetail=sentinel_nulls>)")
    assert "- [below](<../below>): 1 step below" in bad
    assert "\n    WHERE shop = '```'\n" in bad
    assert "\n    sentinel accept bad --check nulls --column price\n" in bad
    assert r"\[x\]" in mild and r"\<b\>" in mild
    (config,) = re.findall(r"\.\./\.\./locations/r@shop/jobs/sentinel_accept/playground/setup\?config=(\S+)>", bad)
    assert dg.validate_run_config(site.defs.resolve_job_def("sentinel_accept"), yaml.safe_load(unquote(config)))


def test_the_incidents_asset_gives_the_likely_cause(memory):
    for version, rows in (("1", 100), ("2", 0)):
        source = Source(code_version=version)
        source.table = orders(rows)
        site = Site(memory, [source.asset])
        site.run()
    site.tick()
    (event,) = memory.fetch_observations(INCIDENTS, limit=1).records
    assert "changed with this batch, from 1 to 2" in event.asset_observation.metadata["in full"].value


def test_a_healthy_code_location_does_not_hide_the_incidents_of_another(memory):
    failing = Site(memory, [blank("a")])
    failing.judge("a", failed())
    failing.tick_in("shop")
    for name in ("web", "science"):
        Site(memory, [blank(name)]).tick_in(name)
    (newest,) = memory.fetch_observations(INCIDENTS, limit=1).records
    assert newest.asset_observation.description.startswith("0 open incidents. Other code locations have 1:")


def test_all_that_we_add_says_what_it_is_for(memory):
    site = Site(memory, [Source().asset], report_path="report.html")
    site.run()
    sentinel.silence(memory, "orders", until=timedelta(hours=1))
    site.judge("orders", failed())
    site.tick()
    ours = [key for key in memory.get_asset_keys() if key.path[0] == "sentinel"]
    firsts = [memory.fetch_observations(key, 1, ascending=True).records[0].asset_observation for key in ours]
    assert len(firsts) == 5
    assert all(each.description for each in (*firsts, *site.defs.jobs, *site.defs.sensors))
