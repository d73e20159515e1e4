"""`sentinel model` and `sentinel preflight`. The example's test covers the panel and the exit status of a BLOCK."""

import runpy
from functools import partial

import pytest

from tests.support.cli import sentinel
from tests.support.instances import sqlite_instance

DEFINITIONS = """
import dagster as dg
import sentinel_dagster as sentinel

def table():
    import pandas as pd

    return pd.DataFrame({"flag": [0, 1] * 50, "[red]price\\x1b": [9.5, 20] * 50, "postcode": "10115"})

raw = dg.asset(name="raw")(table)
forecast = dg.asset(name="forecast", metadata={"sentinel": {"model": True}})(lambda raw: None)
orders = dg.AssetSpec("orders", deps=["forecast"], owners=["team:supply"])
defs = sentinel.monitor(dg.Definitions(assets=[raw, forecast, orders]), policy={"skip": ["distribution", "duration"]})
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A project whose model was just trained, and the same table as sample.csv."""
    folder = tmp_path_factory.mktemp("forecast")
    (folder / "definitions.py").write_text(DEFINITIONS)
    module = runpy.run_path(str(folder / "definitions.py"))
    module["table"]().to_csv(folder / "sample.csv", index=False)
    with sqlite_instance(folder / "home") as instance:
        module["defs"].resolve_implicit_global_asset_job_def().execute_in_process(instance=instance)
    return folder


@pytest.fixture
def run(folder):
    return partial(sentinel, home=folder / "home", cwd=folder)


def test_a_valid_model_exits_0_with_its_verdict_as_json(run):
    outcome = run("model", "forecast", "-f", "definitions.py", "--json")
    assert (outcome.status, outcome.json["level"], outcome.json["compared"]) == (0, "PASS", ["raw"])
    assert outcome.json["consumers"] == [{"asset": "orders", "owners": ["team:supply"]}]


def test_an_asset_that_is_no_model_exits_1_and_names_the_models(run):
    outcome = run("model", "raw")
    assert outcome.status == 1
    assert "'raw' isn't marked as a model: give it Policy(model=True). The models are forecast." in outcome.stderr


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        (["model", "forecast"], "DAGSTER_HOME is not set"),
        (["preflight", "raw", "--drop", "flag"], "DAGSTER_HOME is not set"),
        (["preflight", "raw"], "Describe the change with --drop, --retype or --sample."),
        (["preflight", "raw", "--sample", "missing.csv"], "'missing.csv' does not exist"),
    ],
)
def test_a_mistake_exits_1_and_not_as_a_block(run, arguments, error):
    outcome = run(*arguments, home=None)
    assert (outcome.status, outcome.stdout) == (1, "")
    assert error in outcome.stderr


def test_an_unknown_type_exits_1_and_lists_the_types(run):
    outcome = run("preflight", "raw", "--retype", "flag=words")
    assert outcome.status == 1
    assert "TYPE is number, text, boolean" in outcome.stderr


def test_a_change_that_would_invalidate_a_model_exits_2_and_names_the_owners(run):
    outcome = run("preflight", "raw", "--retype", "flag=varchar", "--drop", "[red]price\x1b")
    assert outcome.status == 2
    assert outcome.stdout.startswith("BLOCK: this change to raw would invalidate forecast.\n")
    assert "flag changed type from number to text" in outcome.stdout
    assert r"BLOCK  raw.[red]price\x1b → forecast" in outcome.stdout
    assert outcome.stdout.split()[-3:] == ["orders", "2", "team:supply"]


def test_the_same_table_as_csv_exits_0_and_says_what_it_cannot_show(run):
    outcome = run("preflight", "raw", "--sample", "sample.csv", "--json")
    assert (outcome.status, outcome.json["level"], outcome.json["changes"]) == (0, "PASS", [])
    assert "whether postcode keeps the type text" in outcome.json["unverified"][0]
