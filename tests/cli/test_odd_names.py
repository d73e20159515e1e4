"""A NUL, a lone surrogate or a spreadsheet's formula in a name stays text in every command, export and page."""

import os
import runpy

import polars as pl
import pytest

from tests.support.cli import sentinel
from tests.support.instances import sqlite_instance

NOT_UTF8 = os.fsdecode(b"caf\xe9")
PROJECT = r"""
import dagster as dg
import pandas as pd
import sentinel_dagster as sentinel

NAMES = ["a\0b", "c\ud800d", "=1+1"]

@dg.asset(metadata={"sentinel": {"segment_by": "shop", "max_null_rate": 0.1}})
def orders():
    return pd.DataFrame({"shop": NAMES * 10, **dict.fromkeys(NAMES)}, columns=pd.Index(["shop", *NAMES], dtype=object))

below = dg.AssetSpec(dg.AssetKey(["x\0y", "z\ud800"]), deps=[orders])
plain = dg.Definitions(assets=[orders, below], resources={"io_manager": dg.mem_io_manager})
defs = sentinel.monitor(plain, selection="orders")
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("odd")
    (folder / "definitions.py").write_text(PROJECT)
    job = runpy.run_path(str(folder / "definitions.py"))["defs"].resolve_implicit_global_asset_job_def()
    with sqlite_instance(folder / "home") as instance:
        job.execute_in_process(instance=instance)
    return lambda *arguments: sentinel(*arguments, home=folder / "home", cwd=folder)


def test_commands_and_the_page_spell_them_out(run, tmp_path):
    assert "x\0y/z\ud800" in [asset["asset"] for asset in run("status", "--json").json["assets"]]
    assert r"x\x00y/z\ud800" in run("impact", "orders").stdout
    assert run("report", "-o", tmp_path / "page.html").status == 0
    page = (tmp_path / "page.html").read_text()
    assert r"a\x00b is 100% null" in page
    assert r"x\x00y/z\ud800" in page
    assert "\0" not in page


def test_an_export_holds_them_as_plain_text(run, tmp_path):
    assert run("export", "-o", tmp_path).status == 0
    names = pl.read_parquet(tmp_path / "columns.parquet")["column_name"]
    assert names.n_unique() == 4
    assert {"a\0b", "=1+1"} < set(names)


def test_arguments_that_are_not_utf8_are_kept_as_escapes(run, tmp_path):
    (silence,) = run("silence", "orders", "--for", "1h", "--reason", NOT_UTF8, "--json").json["silences"]
    assert silence["reason"] == r"caf\udce9"
    assert run("accept", "orders", "--by", NOT_UTF8, "--json").json["acceptance"]["by"] == r"caf\udce9"

    file = tmp_path / f"{NOT_UTF8}.csv"
    file.write_text("day,a\0b\n2024-03-01,1\n")
    assert sentinel("backtest", file, "--json", "--html", tmp_path / "page.html").json["source"] == file.name
    assert r"caf\udce9.csv" in (tmp_path / "page.html").read_text()
