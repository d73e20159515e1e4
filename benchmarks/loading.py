"""How the time to load a project grows with its SQL assets, as ratios in one run: python benchmarks/loading.py

Every step of a run pays for this. A tenth of the assets use no database, and each asset has one parent.
"""

import argparse
import gc
import time

import dagster as dg
from dagster_duckdb import DuckDBResource

import sentinel_dagster as sentinel

MOST_GROWTH = 2
"""How much more an asset may cost in the largest project than in the smallest. Quadratic growth would give ten."""


def project(size: int) -> dg.Definitions:
    def asset(n: int) -> dg.AssetsDefinition:
        sql = {"required_resource_keys": {"duckdb"}, "metadata": {"dagster/table_name": f"t{n}"}} if n % 10 else {}
        return dg.asset(name=f"t{n}", deps=[f"t{n // 2}"] if n else [], **sql)(lambda: None)

    return dg.Definitions(list(map(asset, range(size))), resources={"duckdb": DuckDBResource(database="unused.duckdb")})


def seconds_to_load(size: int, monitored: bool) -> float:
    """Gives the CPU time to define the assets and build the job that runs them."""
    gc.collect()
    started, defs = time.process_time(), project(size)
    (sentinel.monitor(defs) if monitored else defs).resolve_implicit_global_asset_job_def()
    return time.process_time() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", type=int, nargs="*", default=[200, 800, 2000])
    sizes, each = parser.parse_args().sizes, []
    seconds_to_load(10, monitored=True)
    for size in sizes:
        plain, ours = seconds_to_load(size, monitored=False), seconds_to_load(size, monitored=True)
        each.append(ours / size)
        print(f"{size:5,} assets: {plain:5.2f} s plain, {ours:5.2f} s monitored, {1000 * each[-1]:.2f} ms an asset")
    growth = each[-1] / each[0]
    print(f"An asset costs {growth:.2f} times as much among {sizes[-1]:,} as among {sizes[0]:,}.")
    raise SystemExit(growth > MOST_GROWTH)


if __name__ == "__main__":
    main()
