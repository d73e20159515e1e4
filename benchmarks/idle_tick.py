"""What the sensors cost while nothing happens: the time of one tick, and the calls to the instance in a day.

The tick is timed in a project of 10 assets and in one of 2,000. Every asset has ten batches behind it, and one in ten
has an open incident. Each tick opens the instance anew, as under the daemon. A full tick also loads the state.

The calls are counted at the instance's storage, where each is a request on Dagster+. Every sensor ticks at its own
interval under a moved clock. Two hours are run and scaled to a day, and the daily reminders are then added.

An alert waits at worst a whole interval at each sensor on its way: catch-up, then models, then alerts.
"""

import inspect
import logging
import sys
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path
from statistics import median

import dagster as dg
import time_machine

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.orchestration.alerts.sites import Site, insert, judged, many
from tests.orchestration.alerts.test_late import DAY, HOUR, arrived
from tests.support.incidents import failed, passed
from tests.support.instances import sqlite_instance

SIZES = (10, 2000)
ROUNDS = 60
FULL_TICKS = 5
TARGET = 1.25
MAX_CALLS = 25_000
HOURS = 2
EARLIER_INTERVALS = {"sentinel_catch_up": 15, "sentinel_models": 30, "sentinel_alerts": 5}
MAX_LATER = 30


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


def counted_calls(instance: dg.DagsterInstance) -> list[str]:
    """Gives a list that gets an entry for each call of the run storage or the event log, but not their own calls."""
    calls, inside = [], threading.local()

    def counting(name, method):
        def call(*arguments, **options):
            if getattr(inside, "is_busy", False):
                return method(*arguments, **options)
            calls.append(name)
            inside.is_busy = True
            try:
                return method(*arguments, **options)
            finally:
                inside.is_busy = False

        return call

    for storage in (instance.run_storage, instance.event_log_storage):
        for name, _ in inspect.getmembers(type(storage), inspect.isfunction):
            if not name.startswith("_"):
                setattr(storage, name, counting(name, getattr(storage, name)))
    return calls


def seconds_later() -> int:
    """Gives how much later than with the earlier intervals an alert can come, on the worst way through the sensors."""
    model = dg.asset(name="model", metadata={"sentinel": {"model": True}})(lambda: None)
    sensors = Site(None, [model]).defs.sensors
    later = {each.name: each.minimum_interval_seconds - EARLIER_INTERVALS[each.name] for each in sensors}
    return later.pop("sentinel_alerts") + sum(max(seconds, 0) for seconds in later.values())


def calls_in_a_day(is_troubled: bool) -> Counter:
    """Counts each sensor's calls for 200 weekly assets and a model. In trouble, 20 assets fail and 20 more are late."""
    names = [f"asset_{n}" for n in range(200)]
    model = dg.asset(name="model", deps=names[:3], metadata={"sentinel": {"model": True}})(lambda: None)
    with dg.DagsterInstance.ephemeral() as instance, time_machine.travel(time.time()) as clock:
        site = Site(instance, [many(map(dg.AssetSpec, names)), model])
        arrived(site, names[20:], every=7 * DAY, last=2 * HOUR)
        arrived(site, names[:20], every=DAY if is_troubled else 7 * DAY, last=30 * HOUR)
        insert(instance, [judged(name, failed() if is_troubled else passed()) for name in names[20:40]])
        sensors, cursors, calls = site.defs.sensors, {}, counted_calls(instance)

        def run(seconds: int) -> Counter:
            counts = Counter()
            for second in range(0, seconds, 5):
                clock.shift(5)
                for sensor in (each for each in sensors if second % each.minimum_interval_seconds == 0):
                    context = dg.build_sensor_context(instance, cursors.get(sensor.name), definitions=site.defs)
                    calls.clear()
                    cursors[sensor.name] = sensor.evaluate_tick(context).cursor
                    counts[sensor.name] += len(calls)
            return counts

        run(600)
        assert len(site.inbox) == 40 * is_troubled
        day = Counter({name: count * 24 // HOURS for name, count in run(HOURS * HOUR).items()})
        clock.shift(DAY - HOURS * HOUR)
        day += run(5)
        assert len(site.inbox) == 80 * is_troubled
    return day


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
    print(f"an alert comes at worst {seconds_later()} s later than before (target: at most {MAX_LATER})")
    for name, is_troubled in {"healthy": False, "40 open incidents": True}.items():
        day = calls_in_a_day(is_troubled)
        each = ", ".join(f"{sensor} {count:,}" for sensor, count in sorted(day.items()))
        print(f"calls in an idle day, {name}: {day.total():,} (target: at most {MAX_CALLS:,}); {each}")


if __name__ == "__main__":
    main()
