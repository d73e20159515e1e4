"""How the sensor's work grows from 200 failing assets to 2,000. CPU time, as ratios within one run.

The assets fail either each on its own, or all below one source, which makes one large incident.
"""

import logging
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import median

import dagster as dg

sys.path.insert(0, str(Path(__file__).parents[1]))

from sentinel_dagster.incidents.check_event import CheckEvent
from sentinel_dagster.incidents.tracker import Tracker
from sentinel_dagster.records.alerts.graph import Graph
from sentinel_dagster.records.finding import Severity
from sentinel_dagster.records.judgement import Judgement
from tests.incidents.world import START
from tests.orchestration.alerts.sites import Site, insert, judged, many
from tests.support.incidents import failed, passed
from tests.support.instances import sqlite_instance

SIZES = (200, 2000)
ROUNDS = 9


def cpu_seconds(work) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def recovery(size: int) -> float:
    """The tracker alone, while a source and everything below it pass again."""
    graph, incidents = Graph({"source": [], **{f"asset_{n}": ["source"] for n in range(size)}}), {}

    def observe(finding) -> None:
        tracker = Tracker(incidents, graph=graph, reach=lambda *_: {}, min_severity=Severity.MEDIUM, now=START)
        for asset in graph.parents:
            tracker.observe(CheckEvent(judgement=Judgement(asset=asset, at=START, findings=[finding]), seen_at=START))
        tracker.release(running=lambda _: False)

    observe(failed())
    return cpu_seconds(lambda: observe(passed()))


def failing_site(home: Path, size: int, deps: list[str]) -> Site:
    names = [f"asset_{n}" for n in range(size)]
    specs = [dg.AssetSpec("source"), *(dg.AssetSpec(name, deps=deps) for name in names)]
    site = Site(sqlite_instance(home), [many(specs)])
    insert(site.instance, [judged(name, failed()) for name in ["source", *names]])
    while len(site.inbox) < (1 if deps else size + 1):
        site.tick()
    return site


def tick(site: Site, asset: str) -> float:
    """With one new event, a failing asset that fails again. It opens the instance anew, as under the daemon."""
    site.judge(asset, failed())
    sensor = next(each for each in site.defs.sensors if each.name == "sentinel_alerts")
    with dg.build_sensor_context(instance_ref=site.instance.get_ref(), cursor=site.cursor) as context:
        seconds = cpu_seconds(partial(sensor, context))
        site.cursor = context.cursor
    return seconds


def report(what: str, rounds: list[list[float]], target: str) -> None:
    small, large = (median(column) for column in zip(*rounds, strict=True))
    print(f"{what} | {small * 1000:.0f} ms | {large * 1000:.0f} ms | {large / small:.2f} (target: {target})")


def main() -> None:
    logging.disable()
    print(f"work | {SIZES[0]:,} assets | {SIZES[1]:,} assets | ratio")
    report("recovery below one source", [[recovery(size) for size in SIZES] for _ in range(ROUNDS)], "about 10")
    for shape, deps in {"separate incidents": [], "one incident": ["source"]}.items():
        with tempfile.TemporaryDirectory() as folder:
            sites = [failing_site(Path(folder, str(size)), size, deps) for size in SIZES]
            rounds = [[tick(site, f"asset_{n}") for site in sites] for n in range(ROUNDS)]
        report(f"a tick with one new event, {shape}", rounds, "about 1")


if __name__ == "__main__":
    main()
