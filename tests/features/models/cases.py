"""A demand forecast two hops below its raw table, as plain values."""

from datetime import UTC, datetime

import numpy as np
import pandas as pd

import sentinel_dagster as sentinel
from sentinel_dagster.features.models.inputs import Comparison, ModelInputs
from sentinel_dagster.features.models.verdict import verdict_of
from sentinel_dagster.records.alerts.graph import Graph

NOW = datetime(2024, 3, 1, tzinfo=UTC)
GRAPH = Graph(
    parents={"raw/sales": [], "features": ["raw/sales"], "forecast": ["features"], "orders": ["forecast"]},
    owners={"raw/sales": ["team:ingest"], "orders": ["team:supply"]},
)


def sales(seed=0, rows=600):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "holiday_flag": random.integers(0, 2, rows),
            "price": random.lognormal(3, 0.3, rows),
            "region": random.choice(["north", "south", "east"], rows),
            "note": random.choice(["a", "b"], rows),
        }
    )


def retyped(table):
    return table.assign(holiday_flag=table.holiday_flag.map({0: "no", 1: "yes"}))


def compare(asset, reader, trained, current, **fields):
    """`trained` is a table, or a list of them."""
    tables = trained if isinstance(trained, list) else [trained]
    profiles = [sentinel.profile(table) for table in tables]
    return Comparison(asset=asset, reader=reader, trained=profiles, current=sentinel.profile(current), **fields)


def case(*, raw=None, features=None, policy=None, **fields):
    """Both tables were `sales()` at training. Those not given still are."""
    comparisons = [
        compare("features", "forecast", sales(), sales() if features is None else features),
        compare("raw/sales", "features", sales(), sales() if raw is None else raw),
    ]
    policies = {"forecast": sentinel.Policy(model=True, **(policy or {}))}
    defaults = {"graph": GRAPH, "policies": policies, "trained_at": NOW, "comparisons": comparisons}
    return ModelInputs(model="forecast", **{**defaults, **fields})


def verdict(at=NOW, **fields):
    return verdict_of(case(**fields), at=at)
