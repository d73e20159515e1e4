"""The extra peak memory and the CPU time of profiling tables whose values are large. Linux only.

Each table is built and profiled in a process of its own. Give parts of their names to run only some.
"""

import subprocess
import sys
import tempfile
import time

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from profiling_support import against, extra_memory_mb

from sentinel_dagster import Policy, profile

ROWS = 200_000


def labels():
    return pd.DataFrame({"label": pd.Categorical.from_codes(np.arange(ROWS) % 5, [c * 10_000 for c in "abcde"])})


def with_ids(values, distinct=None):
    return pd.DataFrame({"id": [f"id{n % (distinct or len(values))}" for n in range(len(values))], "value": values})


def texts(rows=ROWS):
    return with_ids([f"{n:010}" * 1_000 for n in range(rows)])


def vectors():
    return list(np.random.default_rng(0).normal(size=(20_000, 768)).astype(np.float32))


def as_parquet(table):
    table.to_parquet(path := f"{FOLDER.name}/table.parquet", row_group_size=5_000)
    return path


FOLDER = tempfile.TemporaryDirectory()
METRICS = Policy(metrics={"median": "median(n)", "distinct": "count(distinct n)"}, skip="duplicates")
TABLES = {
    "five 10 kB labels, Categorical": labels,
    "five 10 kB labels, Arrow dictionary": lambda: pa.table(labels()),
    "five 10 kB labels, Polars Categorical": lambda: pl.from_pandas(labels()),
    "200,000 texts of 10 kB": texts,
    "50,000 bytes of 10 kB": lambda: with_ids([b"%010d" % n * 1_000 for n in range(50_000)]),
    "50,000 texts of 10 kB, no id": lambda: texts(50_000)[["value"]],
    "50,000 texts of 10 kB, Arrow": lambda: pa.table(texts(50_000)),
    "50,000 texts of 10 kB, Polars": lambda: pl.from_pandas(texts(50_000)),
    "50,000 texts of 10 kB, Parquet": lambda: as_parquet(texts(50_000)),
    "50,000 texts of 10 kB, DuckDB": lambda: duckdb.sql(
        "select repeat(lpad(range::text, 10, '0'), 1000) from range(50000)"
    ),
    "50,000 structs of 10 kB, dicts": lambda: with_ids([{"text": text} for text in texts(50_000)["value"]]),
    "50,000 structs of 10 kB, DuckDB": lambda: duckdb.sql(
        "select {'text': repeat(lpad(range::text, 10, '0'), 1000)} from range(50000)"
    ),
    "20,000 embeddings": lambda: with_ids(vectors()),
    "20,000 embeddings, each twice": lambda: with_ids(vectors()[:10_000] * 2, 10_000),
    "20,000 embeddings, as lists": lambda: with_ids([vector.tolist() for vector in vectors()]),
    "20,000 embeddings, Arrow": lambda: pa.table(with_ids(vectors())),
    "metrics of 10 million rows": lambda: pl.DataFrame({"n": np.arange(10_000_000)}),
}


def measure(name):
    table, policy = TABLES[name](), METRICS if name.startswith("metrics") else Policy()
    profile(pd.DataFrame({"n": [1], "text": ["a"]}), policy=policy)  # Imports.
    started, found = time.process_time(), []
    extra = extra_memory_mb(lambda: found.append(profile(table, policy=policy)))
    seconds = time.process_time() - started
    cpu = against(seconds * 1000, 2_000, " ms") if "embeddings" in name else f"{seconds * 1000:,.0f} ms"
    most = 1_000 if policy.metrics else 300  # An exact median holds all its values.
    print(f"{name:40} {against(extra, most, ' MB')}; CPU {cpu}", *found[0].metric_problems.values(), flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--one"]:
        measure(sys.argv[2])
    else:
        for name in TABLES:
            if not sys.argv[1:] or any(part in name for part in sys.argv[1:]):
                subprocess.run([sys.executable, __file__, "--one", name], check=True)
