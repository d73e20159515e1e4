"""The real daemon, killed at random moments. Only its waits are shortened: between ticks, and before a retry."""

import random
from collections import defaultdict

from tests.orchestration.alerts.sites import insert, judged
from tests.support.daemon import daemon
from tests.support.incidents import failed
from tests.support.machine import wait_for
from tests.support.receivers import Receiver, Reply

ASSETS = [f"asset_{n}" for n in range(200)]
PROJECT = """
import dagster as dg
import sentinel_dagster as sentinel
from sentinel_dagster.incidents import backoff
from sentinel_dagster.orchestration import alerts

alerts.TICK_SECONDS = 1
backoff.FIRST_WAIT /= 50
assets = dg.multi_asset(name="assets", specs=[dg.AssetSpec(f"asset_{n}") for n in range(200)])(lambda: None)
defs = sentinel.monitor(dg.Definitions([assets]), channels=[sentinel.Webhook(url=dg.EnvVar("HOOK"))])
"""


def test_200_incidents_all_arrive_through_kills_and_a_flaky_receiver_and_repeats_keep_their_ids(instance, tmp_path):
    project = tmp_path / "project.py"
    project.write_text(PROJECT)
    rng = random.Random(0)

    def fault(body):
        if len(receiver.attempts) == fatal_attempt:
            kill()
        return Reply(503) if rng.random() < 1 / 3 else None

    with Receiver(fault) as receiver:
        for life, assets in enumerate([ASSETS[:100], ASSETS[100:150], ASSETS[150:]]):
            insert(instance, [judged(asset, failed()) for asset in assets])
            # The second life outlasts its first tick, so that it is killed with some of its work saved.
            fatal_attempt = len(receiver.attempts) + rng.randrange(5, 45) + (150 if life == 1 else 0)
            with daemon(project, instance.root_directory, receiver.url) as kill:
                wait_for(lambda fatal=fatal_attempt: len(receiver.attempts) >= fatal)
        fatal_attempt = None
        with daemon(project, instance.root_directory, receiver.url):
            wait_for(lambda: {body["asset"] for body in receiver.received} == set(ASSETS), seconds=240)

    ids = defaultdict(set)
    for body in receiver.attempts:
        ids[body["asset"]].add((body["incident"], body["id"], body["event"]))
    assert len(receiver.received) > 200, "no kill came between a delivery and its record"
    assert {len(each) for each in ids.values()} == {1}
    assert len(set.union(*ids.values())) == 200
