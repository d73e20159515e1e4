"""The manual's code runs, and its links lead somewhere."""

import re
import subprocess
import sys
from pathlib import Path

import dagster as dg
import pandas as pd
import pytest

import sentinel_dagster as sentinel
from sentinel_dagster.records.settings.policy import Policy
from tests import reference_tables
from tests.support.dbt import EXAMPLE
from tests.support.projects import report

ROOT = Path(__file__).parent.parent
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]
DBT = ROOT / "docs" / "dbt.md"


def samples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), flags=re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if samples(page) and page != DBT], ids=lambda page: page.name)
def test_a_pages_samples_run_in_order_and_print_what_it_shows(page, instance, tmp_path, monkeypatch):
    monkeypatch.setenv("DAGSTER_HOME", instance.root_directory)
    script = tmp_path / "samples.py"
    script.write_text("\n".join(samples(page)))
    ran = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr[-3000:]
    for shown in re.findall(r"^```\n\n```text\n(.*?)^```", page.read_text(), flags=re.MULTILINE | re.DOTALL):
        assert shown in ran.stdout


def test_the_dbt_sample_is_part_of_the_example_that_the_dbt_tests_run():
    (sample,) = samples(DBT)
    assert sample in (EXAMPLE / "definitions.py").read_text()


def test_the_reference_tables_agree_with_the_code():
    assert [path.name for path, text in reference_tables.pages().items() if text != path.read_text()] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), flags=re.MULTILINE)
            assert anchor in [re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-") for text in headings]


def test_every_public_name_and_policy_field_is_documented():
    manual = "\n".join(page.read_text() for page in PAGES)
    assert [
        name for name in sentinel.__all__ if not (getattr(sentinel, name) and re.search(rf"[`.]{name}\b", manual))
    ] == []
    policies = (ROOT / "docs" / "policies.md").read_text()
    assert [field for field in reference_tables.defaults() if f"`{field}`" not in policies] == []


def test_the_documented_asset_sensor_launches_for_a_clean_batch_and_not_for_a_flagged_one(instance):
    page = samples(ROOT / "docs" / "python.md")
    project = {}
    exec(page[0] + next(sample for sample in page if "@dg.asset_sensor" in sample), project)
    sensor, cursor, launched = project["publish_clean_orders"], None, []
    for table in (pd.DataFrame({"order_id": [1, 2]}), pd.DataFrame({"order_id": [1, 1]})):
        report(instance, "orders", table, policy=Policy(key=["order_id"]))
        with dg.build_sensor_context(instance=instance, definitions=project["defs"], cursor=cursor) as context:
            tick = sensor.evaluate_tick(context)
        cursor = tick.cursor
        launched.append(len(tick.run_requests))
    assert launched == [1, 0]
    assert "repeats the key order_id" in tick.skip_message
