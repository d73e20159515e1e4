"""The cost of a tick with nothing new, in a project of 10 assets and in one of 2,000.

Every asset has ten batches behind it, and one in ten has an open incident. Each tick opens the instance anew,
as under the daemon. The full tick, which comes every five minutes, also goes through the open incidents.
"""

import logging
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import dagster as dg

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.orchestration.alerts.sites import Site, insert, judged, many
from tests.support.incidents import failed, passed
from tests.support.instances import sqlite_instance

SIZES = (10, 2000)
ROUNDS = 60
FULL_TICKS = 5
TARGET = 1.25


def settled_site(home: Path, size: int) -> Site:
    names = [f"asset_{n}" for n in range(size)]
    site = Site(sqlite_instance(home), [many(map(dg.AssetSpec, names))])
    batches = [(name, passed()) for name in names * 10] + [(name, failed()) for name in names[::10]]
    insert(site.instance, [judged(name, finding, at=time.time() - 3600) for name, finding in batches])
    while len(site.inbox) < size // 10:
        site.tick()
    site.tick()
    return site


def idle_tick(site: Site) -> float:
    sensor = next(each for each in site.defs.sensors if each.name == "sentinel_alerts")
    start = time.perf_counter()
    with dg.build_sensor_context(instance_ref=site.instance.get_ref(), cursor=site.cursor) as context:
        site.cursor = sensor.evaluate_tick(context).cursor
    return time.perf_counter() - start


def full_tick(site: Site) -> float:
    site.cursor = None
    return idle_tick(site)


def main() -> None:
    logging.disable()
    with tempfile.TemporaryDirectory() as folder:
        sites = [settled_site(Path(folder, str(size)), size) for size in SIZES]
        rounds = [[idle_tick(site) for site in sites] for _ in range(ROUNDS)]
        full = [median(full_tick(site) for _ in range(FULL_TICKS)) for site in sites]
    seconds = [median(column) for column in zip(*rounds, strict=True)]
    print("assets | idle tick | full tick | cursor")
    for size, site, idle, whole in zip(SIZES, sites, seconds, full, strict=True):
        print(f"{size:,} | {idle * 1000:.0f} ms | {whole * 1000:.0f} ms | {len(site.cursor)} characters")
    print(f"idle ratio {seconds[1] / seconds[0]:.2f} (target: at most {TARGET})")


if __name__ == "__main__":
    main()
