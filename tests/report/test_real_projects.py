"""The report in Chromium, of projects that ran on a real instance."""

import dagster as dg
import pytest

import sentinel_dagster as sentinel
from sentinel_dagster.orchestration.actions.report_job import write_report
from sentinel_dagster.orchestration.definitions.registry import project_of
from tests.support.machine import chromium
from tests.support.projects import DAYS, Source, day, monitored, orders, report_usual, run


@pytest.fixture
def browser():
    """One for each test, since Playwright holds the thread's event loop, and Dagster wants its own."""
    with chromium() as browser:
        yield browser


@pytest.fixture
def report_of(request, instance, tmp_path):
    def report_of(defs, **options):
        write_report(instance, project_of(defs), tmp_path / "report.html", **options)
        visit = request.getfixturevalue("visit")
        return visit((tmp_path / "report.html").read_text(encoding="utf-8"))

    return report_of


def table_asset(name, **options):
    return dg.asset(name=name, **options)(lambda: orders())


def states(page):
    names, words = (page.locator(f".asset > summary {part}").all_inner_texts() for part in ("b", "em"))
    return dict(zip(names, words, strict=True))


def test_assets_that_never_ran_are_learning_or_whose_checks_crashed_are_counted_apart(instance, report_of):
    def killed():
        raise dg.DagsterExecutionInterruptedError

    crashed = dg.asset(name="crashed", metadata={"sentinel": {"source": killed, "blocking": True}})(lambda: None)
    email = dg.asset(name="email")(lambda: None)
    defs = monitored(*map(table_asset, ["good", "new", "idle", "unused"]), crashed, email)
    report_usual(instance, "good")
    assert run(defs, instance, asset_selection=list(map(dg.AssetKey, ["good", "new", "email"]))).success
    assert not run(defs, instance, asset_selection=[crashed.key]).success

    page = report_of(defs)
    assert page.locator("h1").inner_text().splitlines() == [
        "1 of 6 assets healthy",
        "1 could not be checked, 1 not measured, 2 never ran and 1 still learning",
    ]
    unchecked = dict.fromkeys(["crashed", "email", "idle", "unused"], "Not checked")
    assert states(page) == {**unchecked, "new": "Learning", "good": "Healthy"}
    assert "1 of 6 assets fully checked" in page.locator("#coverage").inner_text()
    assert "Add Policy(table=" in page.locator(".gaps > li", has_text="not measured").inner_text()


def test_a_rerun_of_an_old_partition_is_charted_among_the_days_before_it(instance, report_of):
    source = Source(partitions_def=DAYS)
    defs = monitored(source.asset)
    report_usual(instance, "orders", partitions=[day(n) for n in range(40)])
    source.table = orders(100)
    run(defs, instance, partition_key=day(12))

    page = report_of(defs, batches=10)
    assert page.locator("h1").inner_text() == "1 open incident; 1 asset failing"
    chart = page.locator(".incident figure")
    assert chart.locator(".reading").inner_text().startswith("Sat 13 Jan 2024: 100, expected ")
    assert chart.locator("figcaption b").inner_text() == "100"
    chart.locator(".plot").press("ArrowLeft")
    assert chart.locator(".reading").inner_text().startswith("Fri 12 Jan 2024: 1,002")


def test_each_static_partition_has_its_chart_however_long_ago_it_ran(instance, report_of):
    source = Source(partitions_def=dg.StaticPartitionsDefinition(["north", "south", "west"]))
    defs = monitored(source.asset)
    report_usual(instance, "orders", partitions=["west"] + ["north"] * 6 + ["south"] * 12)
    source.table = orders(100)
    run(defs, instance, partition_key="north")

    page = report_of(defs, batches=10)
    titles = page.locator(".asset figcaption span").all_inner_texts()
    assert titles == ["Rows · north", "Rows · south", "Rows · west"]
    assert page.locator(".incident figcaption").inner_text().splitlines() == ["Rows · north", "100"]


def test_a_custom_metric_is_charted_and_the_slice_is_shown_with_its_sql(instance, report_of):
    source = Source(metadata={"sentinel": {"metrics": {"revenue": "sum(amount)"}}})
    defs = monitored(source.asset)
    policy = sentinel.Policy(metrics={"revenue": "sum(amount)"})
    sentinel.seed(instance, "orders", {day(n): orders(seed=n) for n in range(10)}, policy=policy)
    source.table.loc[source.table["country"] == "FR", "amount"] = None
    run(defs, instance)

    page = report_of(defs)
    revenue = page.locator(".asset figure", has_text="revenue")
    assert (revenue.locator(".band").count(), revenue.locator("use").count()) == (1, 1)
    where = page.locator(".incident .slice").first
    assert "country: FR" in where.inner_text()
    assert "'FR'" in where.locator("code").inner_text()


def test_a_partition_that_no_check_judged_is_not_hidden_by_a_later_one_that_passed(instance, report_of):
    source = Source(partitions_def=dg.StaticPartitionsDefinition(["north", "south"]))
    defs = monitored(source.asset)
    report_usual(instance, "orders", partitions=["south"] * 4)
    run(defs, instance, partition_key="south")
    dg.materialize([source.asset], instance=instance, partition_key="north")
    run(defs, instance, partition_key="south")

    page = report_of(defs)
    assert states(page) == {"orders": "Not checked"}
    assert "Partition north: Its newest batch was never judged" in page.locator("#coverage").inner_text()


def test_counts_or_a_schema_alone_are_no_full_check(instance, report_of):
    def reporting(name, metadata):
        return dg.asset(name=name)(lambda: dg.MaterializeResult(metadata=metadata))

    schema = dg.TableSchema([dg.TableColumn("id", "int")])
    defs = monitored(
        reporting("counted", {"dagster/row_count": 1000}), reporting("described", {"dagster/column_schema": schema})
    )
    report_usual(instance, "counted")
    for _ in range(2):
        run(defs, instance)

    page = report_of(defs)
    assert page.locator("h1 a").inner_text() == "1 measured by schema only and 1 measured by counts only"
    assert states(page) == {"described": "Not checked", "counted": "Healthy"}
    assert page.locator("#asset-1 > summary span").inner_text().endswith("It is measured by counts only.")
    assert "0 of 2 assets fully checked" in page.locator("#coverage").inner_text()
