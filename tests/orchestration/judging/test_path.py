"""Acquire, settle and publish, with no run: in any order, repeated and cut short."""

import logging
from itertools import islice

import dagster as dg
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import sentinel_dagster as sentinel
from sentinel_dagster.orchestration.check_step.runless import RunlessWriter
from sentinel_dagster.orchestration.judging.acquire import Acquired, Measurement, acquire
from sentinel_dagster.orchestration.judging.publish import publish
from sentinel_dagster.orchestration.judging.settle import settle
from tests.orchestration.alerts.sites import Site, blank
from tests.support.projects import orders

CHECKS = ("volume", "nulls")
POLICY = {"min_rows": 500, "skip": ["duplicates", "schema", "distribution", "duration"]}
BATCHES = [("raw", 1000), ("raw", 100), ("clean", 100), ("other", 100), ("other", 1000)]
PROFILES = {rows: sentinel.profile(orders(rows)) for rows in (100, 1000)}
ALL = 99


def play(steps):
    """Leads each numbered batch down the path, and is killed after writing so many of its events."""
    with dg.DagsterInstance.ephemeral() as instance:
        site = Site(instance, [blank("raw"), blank("clean", deps=["raw"]), blank("other")], policy=POLICY)
        events = []
        for asset, _ in BATCHES:
            instance.report_runless_asset_event(dg.AssetMaterialization(asset))
            events += instance.fetch_materializations(dg.AssetKey(asset), limit=1).records
        for number, written in steps:
            asset, rows = BATCHES[number]
            stored = acquire(instance, site.project, asset, None, events[number]).stored
            acquired = Acquired(stored, events[number], Measurement(PROFILES[rows]))
            settled = settle(instance, logging.getLogger(), site.project, asset, [acquired], CHECKS)
            RunlessWriter(instance).write(islice(publish(instance, dg.AssetKey(asset), settled), written))
        site.tick(minutes=5)
        site.tick(minutes=10)
        return outcome(site)


def outcome(site):
    keys = [dg.AssetCheckKey(dg.AssetKey(asset), f"sentinel_{check}") for asset, _ in BATCHES for check in CHECKS]
    results = {key: site.instance.get_latest_asset_check_evaluation_record(key).status.value for key in keys}
    history = {
        asset: [
            (batch.profile.rows, [f.check for f in batch.anomalies]) for batch in sentinel.history(site.instance, asset)
        ]
        for asset, _ in BATCHES
    }
    messages = [(each.event, each.asset, [symptom.asset for symptom in each.symptoms]) for each in site.inbox]
    return results, history, sorted(messages)


def test_in_order_a_bad_table_and_its_child_make_one_message():
    results, history, messages = play([(number, ALL) for number in range(len(BATCHES))])
    assert history["raw"] == [(100, ["volume"]), (1000, [])]
    assert {key.asset_key.path[0] for key, status in results.items() if status == "FAILED"} == {"raw", "clean"}
    assert ("opened", "raw", ["clean"]) in messages


def test_any_order_with_repeats_and_kills_ends_with_the_same_results_and_messages():
    whole = [(number, ALL) for number in range(len(BATCHES))]
    results, history, messages = play(whole)
    extra = st.lists(st.tuples(st.integers(0, len(BATCHES) - 1), st.sampled_from([0, 1, 2, 3, ALL])), max_size=4)

    @settings(max_examples=12, phases=[Phase.generate])
    @given(extra.flatmap(lambda more: st.permutations(whole + more)))
    def check(steps):
        assert play(steps) == (results, history, messages)

    check()
