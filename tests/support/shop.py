"""A small project for the command line to load. Like many real ones, it prints while it loads."""

import os

import dagster as dg
import numpy as np
import pandas as pd

import sentinel_dagster as sentinel

print("loading the shop")
if "NOISY_LIBRARY" in os.environ:
    os.write(1, b"from a C library\n")

HOSTILE = "[red]\x1b[2J<b>"


class Size(dg.Config):
    rows: int = 1000


def table(rows=1000):
    return pd.DataFrame({"id": np.arange(rows), HOSTILE: None if rows < 500 else 1.5})


@dg.asset(key_prefix="raw", owners=["team:ingest"])
def orders(config: Size) -> pd.DataFrame:
    return table(config.rows)


@dg.asset(deps=[orders], owners=["ana@example.com"])
def revenue() -> pd.DataFrame:
    return table()


@dg.asset(deps=[orders, revenue])
def dashboard() -> int:
    return 1


@dg.asset(partitions_def=dg.WeeklyPartitionsDefinition("2024-03-03", timezone="America/New_York"))
def weekly(config: Size) -> pd.DataFrame:
    return pd.DataFrame({"date": pd.Timestamp("2024-03-03").date(), "id": np.arange(config.rows)})


@dg.asset(partitions_def=dg.StaticPartitionsDefinition(["north", "south"]))
def regions() -> pd.DataFrame:
    return table()


defs = sentinel.monitor(
    dg.Definitions(assets=[orders, revenue, dashboard, weekly, regions], resources={"io_manager": dg.mem_io_manager}),
    channels=[sentinel.Webhook(url=dg.EnvVar(name)) for name in ("HOOK", "OTHER_HOOK") if name in os.environ],
)
