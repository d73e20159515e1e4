"""Builds a small dbt project on three usual days and a bad one, on which every dbt test still passes.

    pip install sentinel-dagster dagster-dbt dbt-duckdb
    python examples/dbt_shop/demo.py

To look around afterwards, in this folder: export DAGSTER_HOME=$PWD/.demo, and then `sentinel coverage`,
`sentinel report` or `dagster dev -f definitions.py`.
"""

import contextlib
import io
import shutil
import subprocess
from pathlib import Path

import dagster as dg
import numpy as np
import pandas as pd

import sentinel_dagster as sentinel

HERE = Path(__file__).parent
CUSTOMERS = 90


def usual_orders(day):
    random = np.random.default_rng(day)
    rows = random.integers(590, 610)
    return pd.DataFrame(
        {
            "order_id": 1000 * day + np.arange(rows),
            "customer_id": random.integers(CUSTOMERS, size=rows),
            "channel": random.choice(["web", "app", "phone"], rows),
            "amount": random.lognormal(3.5, 0.4, rows).round(2),
        }
    )


def bad_orders(day):
    """Half of the rows are lost, a third of the rest have no channel, and amounts come in cents."""
    orders = usual_orders(day).iloc[::2]
    return orders.assign(channel=orders.channel.mask(orders.order_id % 3 == 0), amount=(orders.amount * 100).round())


def deliver(orders, folder=HERE):
    customers = pd.DataFrame({"customer_id": range(CUSTOMERS), "country": ["DE", "FR", "NL"] * (CUSTOMERS // 3)})
    (folder / "seeds").mkdir(exist_ok=True)
    customers.to_csv(folder / "seeds/raw_customers.csv", index=False)
    orders.to_csv(folder / "seeds/raw_orders.csv", index=False)


def main():
    home = HERE / ".demo"
    shutil.rmtree(home, ignore_errors=True)
    home.mkdir()
    (home / "dagster.yaml").write_text("telemetry: {enabled: false}\n")
    deliver(usual_orders(1))
    subprocess.run(["dbt", "parse", "--quiet"], cwd=HERE, check=True)

    from definitions import defs

    job = defs.resolve_implicit_global_asset_job_def()
    quiet = {"loggers": {"console": {"config": {"log_level": "ERROR"}}}}
    with dg.DagsterInstance.from_config(str(home)) as instance:
        for day in (1, 2, 3, 4):
            deliver(bad_orders(day) if day == 4 else usual_orders(day))
            with contextlib.redirect_stdout(io.StringIO()):
                job.execute_in_process(quiet, instance=instance)
            print(f"Day {day}: dbt build passed.")
            for asset in ("raw_customers", "raw_orders", "orders", "revenue", "customer_history"):
                for finding in sentinel.history(instance, asset, limit=1)[0].anomalies:
                    print(f"  {finding.severity.value:8} {asset}: {finding.message}")


if __name__ == "__main__":
    main()
