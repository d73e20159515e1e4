"""The backtest's page in Chromium."""

import pytest

import sentinel_dagster as sentinel
from sentinel_dagster.backtest.replay import replay
from sentinel_dagster.records.backtest import Step
from sentinel_dagster.report.backtest_page import backtest_page
from tests.report.samples import HOSTILE, histories


def page_of(batches):
    return backtest_page(replay(map(Step, batches), sentinel.Policy(), source=HOSTILE, period="day"))


def test_it_compares_the_sensitivities_lists_the_alert_as_text_and_fits_a_phone(visit):
    page = visit(page_of(histories(HOSTILE, 5)[1]), width=360)
    assert page.locator("h1").inner_text() == "1 alert in 5 days"
    assert page.locator(".choice b").all_inner_texts() == ["1", "1", "1"]
    assert f"{HOSTILE} is 100% null" in page.locator(".alerts").inner_text()
    assert page.locator("img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


@pytest.mark.parametrize("days", [1, 5])
def test_a_quiet_history_says_so_however_short(visit, days):
    page = visit(page_of(histories(HOSTILE, 5)[0][:days]))
    assert page.get_by_text("No batch would have been flagged.").is_visible()
    assert page.locator("figcaption span").first.inner_text() == "Rows"
