"""The check step on 300 Postgres tables at 200 ms a round trip: python benchmarks/slow_warehouse.py

It should take at most 3 minutes, and at most 4 round trips a table. The ratio is to the same trips one after another.
"""

import argparse
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import sentinel_dagster as sentinel

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.support.instances import postgres_server, sqlite_instance
from tests.support.projects import monitored, run
from tests.support.proxy import Postgres, Proxy, step_of_tables

QUIET = {"loggers": {"console": {"config": {"log_level": "ERROR"}}}}
MOST_SECONDS_A_TABLE, MOST_TRIPS = 180 / 300, 4


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=300)
    parser.add_argument("--delay", type=float, default=0.2, help="The seconds that each round trip takes.")
    options = parser.parse_args()
    with (
        postgres_server() as server,
        closing(Proxy(f"{server}/postgres", options.delay)) as proxy,
        tempfile.TemporaryDirectory() as home,
        sqlite_instance(Path(home)) as instance,
    ):
        tables = step_of_tables(f"{server}/postgres", options.tables, "shop", rows=1000)
        cpu = time.process_time()
        result = run(monitored(tables, resources={"warehouse": Postgres(url=proxy.url)}), instance, run_config=QUIET)
        cpu = time.process_time() - cpu
        assert all(sentinel.history(instance, key, limit=1)[0].profile.rows == 1000 for key in tables.keys)
        ours = [step for step in instance.get_run_step_stats(result.run_id) if step.step_key != "tables"]
    seconds, trips = sum(step.end_time - step.start_time for step in ours), len(proxy.statements)
    print(f"{options.tables} tables on {proxy.connections} connections: {trips / options.tables:.1f} round trips each")
    print(f"{seconds:.0f} s with judging, {seconds / (trips * options.delay):.2f} times the trips one after another")
    print(f"The whole run took {cpu:.0f} s of CPU.")
    raise SystemExit(seconds > MOST_SECONDS_A_TABLE * options.tables or trips > MOST_TRIPS * options.tables)


if __name__ == "__main__":
    main()
