"""Real dbt projects in temporary folders."""

import importlib.util
import os
import shutil
import subprocess
import sysconfig
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples/dbt_shop"
_BAD_DAY = {("nulls", "channel"), ("distribution", "amount")}
FOUND_IN_EXAMPLE = {
    "raw/orders": {*_BAD_DAY, ("references", "customer_id")},
    "orders": {*_BAD_DAY, ("restatement", None), ("references", "amount"), ("references", "rows")},
    "raw/refunds": {("restatement", "amount")},
    "daily_refunds": {("restatement", "refunded")},
    "customers": set(),
    "revenue": set(),
}
"""The check and the column of each anomaly in the example's third build."""


@contextmanager
def offline_dbt(folder):
    """Puts dbt on the PATH. dagster-dbt runs `dbt --version` before each command, which would ask PyPI for news."""
    script = Path(folder, "dbt")
    real = Path(sysconfig.get_path("scripts"), "dbt")
    script.write_text(f'#!/bin/sh\n[ "$1" = --version ] && exec echo {version("dbt-core")}\nexec "{real}" "$@"\n')
    script.chmod(0o755)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(folder), prepend=os.pathsep)
        yield


def copy_of_example(folder):
    left_by_a_run = shutil.ignore_patterns(".demo", "target", "logs", "seeds", "shop.duckdb*")
    return Path(shutil.copytree(EXAMPLE, folder / "shop", ignore=left_by_a_run))


def load_by_sql(tables, execute, *, is_postgres=False):
    """Does what the example's loader does, in Trino or Postgres. Trino would take minutes to plan a list of values."""
    split, cascade = ("string_to_array", "cascade") if is_postgres else ("split", "")
    types = {"day": "date", "amount": "double precision", "channel": "varchar"}
    execute("create schema if not exists raw")
    for name, table in tables.items():
        columns = ", ".join(f"cast(nullif({each}, '') as {types.get(each, 'bigint')}) as {each}" for each in table)
        arrays = ", ".join(f"{split}('{','.join(map(str, table[each].fillna('')))}', ',')" for each in table)
        execute(f"drop table if exists raw.{name} {cascade}")
        execute(f"create table raw.{name} as select {columns} from unnest({arrays}) as t({', '.join(table)})")


def write_project(folder, files):
    """A project named `shop` on DuckDB, with these files."""
    settings = {name: (EXAMPLE / name).read_text() for name in ("dbt_project.yml", "profiles.yml")}
    for name, text in (settings | files).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def parse(folder):
    subprocess.run(["dbt", "parse", "--quiet"], cwd=folder, check=True)


def imported(path):
    spec = importlib.util.spec_from_file_location(f"shop_{path.stem}", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def large_project(folder, models, rows, files=None):
    """Tables `m0`, `m1` and so on, each of five columns."""
    columns = "n as id, n % 97 * 1.5 as amount, 'shop' || n % 7 as shop, n % 2 = 0 as paid, md5(n::text) as note"
    sql = f"select {columns} from range({rows}) as t(n)"
    return write_project(folder, {f"models/m{n}.sql": sql for n in range(models)} | (files or {}))
