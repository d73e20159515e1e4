"""The pictures of a table's days, in the report and in a check's result."""

import re
from base64 import b64decode
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from xml.etree import ElementTree

import polars as pl
import pytest

from sentinel_dagster import Policy, Sentinel
from sentinel_dagster.orchestration.actions.snapshot import snapshot_of
from sentinel_dagster.orchestration.definitions.registry import project_of
from sentinel_dagster.report.chart import chart, small_image
from sentinel_dagster.report.history import HistorySummary
from sentinel_dagster.report.pages import health_page
from sentinel_dagster.report.periods import period_series, picture_of
from tests.detection.shop import ON, Builds, changed, day, morning, some, until, without
from tests.detection.test_periods import by_shop, faults
from tests.report.samples import HOSTILE
from tests.support.projects import Source, checks, monitored, report_usual, run


def marked(series):
    return [point.at.date() for point in series.points if point.severity]


def test_the_first_batch_has_its_days_inside_a_band_that_follows_the_weekends():
    [rows] = period_series(Builds().check(), Policy())
    assert (rows.title, rows.points[-1].at.date(), marked(rows)) == ("Rows by day of ordered_at", day(-1), [])
    assert all(point.low <= point.value <= point.high for point in rows.points)
    friday, _, sunday, _ = rows.points[-4:]
    assert sunday.high < friday.low


@pytest.mark.parametrize("fault", faults(0))
def test_a_bad_day_is_marked_outside_the_range_of_its_finding(fault):
    batch = Builds().check(faults(0)[fault][1])
    [anomaly] = batch.anomalies
    series = picture_of(anomaly, batch, Policy())
    last = series.points[-1]
    assert marked(series) == [last.at.date()] == [day(-1)]
    assert last.high == anomaly.high and not (last.low or 0) <= last.value <= last.high


def test_a_missing_member_and_a_missing_day_are_drawn_at_zero():
    lacking = without(ON.eq(day(-1)) & pl.col("shop").eq("east"))
    member, _ = period_series(Builds().check(lambda table: by_shop(lacking(table))), Policy())
    [rows] = period_series(Builds(count=3).check(without(ON.eq(day(2)))), Policy())
    assert (member.title, marked(member), member.points[-1].value) == ("Rows of shop east by day", [day(-1)], 0)
    assert (marked(rows), rows.points[-1].value) == ([day(2)], 0) and rows.points[-1].low > 100


def test_a_restatement_is_drawn_as_before_and_after():
    batch = Builds(count=1).check(without(ON.is_between(day(-30), day(-27)) & some(0.5)))
    series, rows = period_series(batch, Policy())
    assert marked(series) == marked(rows) == [day(n) for n in range(-30, -26)]
    assert sum(p.limit - p.value for p in series.points) == len(until(1)) - batch.profile.rows
    assert all(", before " in reading for reading in chart(series).readings)


def test_a_restatement_of_every_day_leaves_no_range_to_draw_and_pooled_days_are_drawn_by_the_day():
    series, rows = period_series(Builds(count=1).check(without(some(0.3))), Policy())
    assert all(40 < point.limit < 260 for point in series.points) and "Rows a day" in series.title
    assert rows.points[0].severity and rows.points[0].high is None


@pytest.mark.parametrize("every", ["1d", "1w", "1mo"])
def test_an_archive_of_any_grain_is_drawn_up_to_its_last_period(every):
    days = pl.date_range(day(-900).replace(day=1), day(-200), every, eager=True)
    table = pl.DataFrame({"day": days.to_list() * 20, "id": range(20 * len(days))})
    [rows] = period_series(Sentinel().check(table, at=morning(0)), Policy())
    assert {point.value for point in rows.points} == {20} and abs(rows.points[-1].at.date() - days[-1]).days < 7
    ElementTree.fromstring(small_image(chart(rows)))


def test_only_a_failed_result_has_a_small_picture_and_the_incident_shows_it_too(memory):
    source, shift = Source(), datetime.now(UTC).date() - day(0)
    table = changed("country", None, ON.eq(day(-1)) & some(0.6))(until(0)).rename({"country": HOSTILE})
    source.table = table.with_columns(pl.col("ordered_at") + timedelta(shift.days))
    defs = monitored(source.asset)
    results = checks(run(defs, memory))

    assert [name for name, each in results.items() if "picture" in each.metadata] == ["nulls"]
    markdown = results["nulls"].metadata["picture"].value
    assert len(markdown) < 2200 and not re.search(r"(?<!\\)<", markdown)
    image = ElementTree.fromstring(b64decode(markdown.partition("base64,")[2][:-1]))
    assert image[-1].get("d").count("M") == 1

    page = health_page(snapshot_of(memory, project_of(defs), batches=10, for_charts=True))
    card = page.partition('class="card incident"')[2].partition("</article>")[0]
    assert re.search(r"<figcaption><span>Nulls in .* by day</span>", card)
    assert "Rows by day of ordered_at" in page and "<img" not in page


def test_a_table_with_no_time_column_is_healthy_though_restatement_is_unchecked(memory):
    defs = monitored(Source().asset)
    report_usual(memory, "orders")
    assert checks(run(defs, memory))["restatement"].description.startswith("Not measured.")
    snapshot = snapshot_of(memory, project_of(defs), batches=10, for_charts=True)
    assert snapshot.headline == "All checks pass" and "Not checked: restatement." in health_page(snapshot)

    asset = snapshot.assets["orders"]

    def gap(keep, **fields):
        latest = asset.past.latest.model_copy(update={"findings": tuple(filter(keep, asset.past.latest.findings))})
        return replace(asset, past=HistorySummary(latest=latest), **fields).gap

    assert gap(lambda finding: finding.check != "restatement") is None  # As in a batch from before that check.
    assert gap(lambda finding: finding.check == "restatement", checks=["restatement"]).kind == "not measured"
