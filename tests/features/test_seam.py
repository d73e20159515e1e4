"""A feature plugs in through `Check` and `Feature` alone, and the core knows none by name."""

import ast
import re
from pathlib import Path

import pytest

import sentinel_dagster as sentinel
from sentinel_dagster.orchestration.actions.report_job import write_report
from sentinel_dagster.orchestration.definitions.feature import Feature
from sentinel_dagster.orchestration.judging.subject import Evaluation
from sentinel_dagster.records.settings.checks import CHECKS, Check, register
from sentinel_dagster.report.asset import Section
from tests.orchestration.alerts.sites import QUIET, Site
from tests.support.projects import Source, checks

TOY = Check(
    "toy",
    "Fails when a shelf has no toys.",
    feature=f"{__name__}:Toys",
    accepted_as=lambda finding: finding.segment,
    charts={"toys": ("Toys on the shelf", "count")},
)


class Toys(Feature):
    checks = ("toy",)

    def evaluate(self, subject):
        empty = {"check": "toy", "rule": "empty", "status": "fail", "severity": "HIGH", "metric": "toys", "value": 0}
        return Evaluation(
            [sentinel.Finding(**empty, segment=s, message=f"The {s} is empty.") for s in ("top", "floor")]
        )

    def summary_lines(self, judgements, period):
        return [f"{sum(f.check == 'toy' for each in judgements for f in each.findings)} shelves were searched."]

    def page_section(self, instance, project, asset):
        return Section(check="toy", title="Toy shelves", badge="OPEN", tone="healthy", summary="The shop is open.")


@pytest.fixture
def toy():
    register(TOY)
    yield
    del CHECKS["toy"]


def test_a_new_feature_is_judged_alerted_summed_up_shown_and_accepted_in_its_own_way(toy, memory, tmp_path):
    site = Site(memory, [Source().asset], summary="0 9 * * *")
    site.inbox.summaries = True
    assert not checks(site.run())["toy"].passed

    site.tick(minutes=10)
    assert site.inbox[0].commands == tuple(f"sentinel accept orders --check toy --column {s}" for s in ("top", "floor"))

    site.defs.resolve_job_def("sentinel_summary").execute_in_process(QUIET, instance=memory)
    assert site.inbox[-1].notes[-1] == "2 shelves were searched."

    write_report(memory, site.project, tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "<h4>Toy shelves</h4>" in page and "Toys on the shelf · top" in page

    batch = sentinel.accept(memory, "orders", check="toy", column="top", by="ana")
    assert [finding.segment for finding in batch.anomalies] == ["floor"]


def test_blocking_true_means_the_checks_that_it_always_did_and_a_later_one_blocks_only_by_name(toy):
    always = "volume nulls duplicates schema distribution duration metrics quarantine spark lineage model"
    assert [name for name in CHECKS if sentinel.Policy(blocking=True).blocks(name)] == always.split()
    assert sentinel.Policy(blocking=["toy"]).blocks("toy")


def test_a_name_is_registered_once():
    with pytest.raises(ValueError, match="already is a check 'volume'"):
        register(Check("volume", "Another."))


# Settings are named after what users ask for, and the outer layers may know the features.
OUTSIDE_THE_CORE = (
    "features/",
    "cli/",
    "__init__.py",
    "records/settings/policy.py",
    "records/settings/spark_budget.py",
)
# Spark is also an engine that profiles tables, and a catalog also knows of "models".
OTHER_MEANINGS = {
    "spark": ("profiling/", "slices/source.py", "sql_lineage/", "orchestration/capture/read_back.py"),
    "model": (
        "records/alerts/consumers.py",
        *("relations/", "orchestration/actions/scan/", "orchestration/capture/stored/dbt.py"),  # dbt's models
        "orchestration/judging/code.py",
    ),
}


def feature_names_in(source):
    """Their checks' names as strings, their policy fields, and any name or import that is made from theirs."""
    names = {name for name, check in CHECKS.items() if check.feature}
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield from names & {node.value.removeprefix("sentinel_")}
        if isinstance(node, ast.Attribute) and "polic" in ast.unparse(node.value):
            yield from {node.attr} & {*names, "rejected", "features"}
        for field in ("id", "attr", "name", "arg", "module"):
            words = re.sub("(?<=[a-z])(?=[A-Z])", "_", getattr(node, field, None) or "").lower()
            yield from {"quarantine", "spark", "verdict"}.intersection(re.split("[._]", words))


def test_the_core_names_no_feature():
    assert set(feature_names_in('policy.model or check == "lineage" or SparkRun')) == {"model", "lineage", "spark"}
    package = Path(sentinel.__file__).parent
    found = {
        (file, name)
        for path in package.rglob("*.py")
        if not (file := path.relative_to(package).as_posix()).startswith(OUTSIDE_THE_CORE)
        for name in feature_names_in(path.read_text())
        if not file.startswith(OTHER_MEANINGS.get(name, ()))
    }
    assert found == set()
    templates = "".join(path.read_text() for path in package.rglob("*.html"))
    assert not re.search(r'verdict|quarantine|Spark|"model"', templates)
