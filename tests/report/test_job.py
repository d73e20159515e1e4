"""The Dagster job that writes the report, on a real instance with every kind of check."""

import json
from datetime import date

import dagster as dg
import pytest

import sentinel_dagster as sentinel
from tests.support.projects import Source, monitored, orders, run
from tests.support.spark_logs import skewed


def test_the_schedule_writes_schema_changes_quarantine_spark_budgets_and_verdicts(request, instance, tmp_path):
    source, file = Source(), tmp_path / "site" / "health.html"

    @dg.asset(metadata={"sentinel": {"max_quarantine_rate": 0.05}})
    def valid(orders):
        return sentinel.quarantine(orders, rules={"early": "id < 90"}).valid

    @dg.asset(metadata={"sentinel": {"spark": {"max_skew": 3}, "lineage": False}})
    def submitted():
        return dg.MaterializeResult(metadata={"sentinel/spark_log": str(skewed().write(tmp_path / "log"))})

    @dg.asset(deps=["orders"], metadata={"sentinel": {"model": True}})
    def forecast():
        return 1

    defs = monitored(source.asset, valid, submitted, forecast, report_path=str(file), report_schedule="0 7 * * *")
    sentinel.seed(instance, "orders", {date(2024, 1, day): orders(seed=day) for day in range(1, 11)})
    source.table = orders(100).drop(columns="country")
    assert run(defs, instance).success

    schedule = defs.resolve_schedule_def("sentinel_report_schedule")
    assert schedule.default_status == dg.DefaultScheduleStatus.RUNNING
    (tick,) = schedule.evaluate_tick(dg.build_schedule_context(instance=instance)).run_requests
    assert defs.resolve_job_def(schedule.job_name).execute_in_process(tick.run_config, instance=instance).success

    visit = request.getfixturevalue("visit")  # Only now: Playwright runs an event loop, and Dagster wants its own.
    page = visit(file.read_text(encoding="utf-8"))
    asset = {name: page.locator(f".asset[data-words^={name}]") for name in ("orders", "valid", "submitted", "forecast")}
    assert "country" in asset["orders"].locator("h4:text('Schema changes') + ul").inner_text()
    for name, title, latest in [("valid", "Quarantined rows", "10%"), ("submitted", "Spark skew", "20")]:
        figure = asset[name].locator("figure", has_text=title)
        assert figure.locator("figcaption b").inner_text() == latest
        assert figure.locator(".limit").bounding_box()["width"] > 200
    assert asset["forecast"].locator("h4:text('Model verdict') + ul .badge").text_content() == "PASS"

    rows = asset["orders"].locator("figure", has_text="Rows")
    readings = json.loads(rows.locator(".plot").get_attribute("data-readings"))
    assert "1,000, expected " in readings[-2], "A seeded batch has a range too."
    assert rows.locator("use").count() == 1


def test_there_is_no_job_unless_a_path_is_given():
    assert "sentinel_report" not in [job.name for job in monitored(Source().asset).jobs]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"report_schedule": "0 7 * * *"}, "needs a report_path"),
        ({"report_path": "s3://bucket/report.html"}, "not a URL"),
        ({"report_path": "report.html", "report_schedule": "daily"}, "takes a cron expression"),
    ],
)
def test_a_mistake_in_the_options_fails_at_load(options, message):
    with pytest.raises(ValueError, match=message):
        monitored(Source().asset, **options)
