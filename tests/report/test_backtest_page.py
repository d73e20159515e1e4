"""The backtest's page in Chromium."""

import random
import re
from datetime import date, timedelta
from itertools import product

import pytest

import sentinel_dagster as sentinel
from sentinel_dagster.backtest.replay import replay
from sentinel_dagster.records.backtest import Step
from sentinel_dagster.records.batch import Batch
from sentinel_dagster.report.pages import backtest_page
from tests.report.samples import HOSTILE, NOW, histories
from tests.support.cli import sentinel as command
from tests.support.projects import orders


def page_of(batches):
    return backtest_page(replay(list(map(Step, batches)), sentinel.Policy(), source=HOSTILE, period="day"))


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


def sales(tmp_path, rows_by_day):
    """A CSV file from 1 January 2024, a Monday."""
    days = (date(2024, 1, 1) + timedelta(days=n) for n, rows in enumerate(rows_by_day) for _ in range(rows))
    (tmp_path / "sales.csv").write_text("day,id\n" + "".join(f"{day},{n}\n" for n, day in enumerate(days)))
    return tmp_path / "sales.csv"


@pytest.fixture
def backtest(visit, tmp_path):
    """The page that the command writes."""

    def backtest(*arguments):
        done = command("backtest", *arguments, "--html", tmp_path / "backtest.html")
        assert done.status == 0, done.stderr
        return visit((tmp_path / "backtest.html").read_text(encoding="utf-8"))

    return backtest


def test_the_count_for_another_sensitivity_is_what_a_run_with_it_gives(backtest, tmp_path):
    """A drop that one sensitivity flags doesn't teach it, while the others learn to expect such drops."""
    file = sales(tmp_path, [rows for drop in (60, 120, 120, 180, 180, 240) for rows in [1000] * 4 + [1000 - drop]])
    counts = {}
    for name in ("medium", "high"):
        page = backtest(file, "--sensitivity", name)
        counts[name] = page.locator(".choice b").all_inner_texts()
        assert page.locator("h1").inner_text().split()[0] == page.locator(".chosen b").inner_text()
    assert counts["medium"] == counts["high"]
    assert counts["high"][1] != counts["high"][2]


def test_until_inside_a_gap_judges_the_empty_days_up_to_it(backtest, tmp_path):
    page = backtest(sales(tmp_path, [50] * 14 + [0] * 10 + [50] * 3), "--until", "2024-01-17")
    assert "Mon 1 Jan 2024 to Wed 17 Jan 2024" in page.locator("h1 + p").inner_text()
    days = [text.splitlines()[0] for text in page.locator(".alerts time").all_inner_texts()]
    assert days == ["Mon 15 Jan 2024", "Tue 16 Jan 2024", "Wed 17 Jan 2024"]


@pytest.mark.parametrize(
    ("period", "span", "caveat", "flagged"),
    [
        ("week", "1 Jan 2024 to Sun 4 Aug 2024", "week of 2024-08-05: the table covers 2 days", "1 Jul to 7 Jul 2024"),
        ("month", "1 Jan 2024 to Wed 31 Jul 2024", "month of 2024-08-01: the table covers 6 days", "July 2024"),
    ],
)
def test_weeks_and_months_have_their_true_ends_and_what_was_left_out(backtest, tmp_path, period, span, caveat, flagged):
    page = backtest(sales(tmp_path, [20] * 182 + [2] * 31 + [20] * 6), "--period", period)
    assert span in page.locator("h1 + p").inner_text()
    assert caveat in page.locator(".caveats").inner_text()
    assert page.locator(".alerts time").first.inner_text().startswith(flagged)


def test_a_files_alert_names_its_slice_and_gives_its_sql(backtest, tmp_path):
    rows = [(day, shop, n) for day in range(1, 9) for shop in ("north", "O'Hare", "south") for n in range(40)]
    lines = (f"2024-01-0{day},{shop},{'' if day == 8 and shop[0] == 'O' else n}\n" for day, shop, n in rows)
    (tmp_path / "sales.csv").write_text("day,shop,price\n" + "".join(lines))
    alerts = backtest(tmp_path / "sales.csv").locator(".alerts")
    assert "price is 33% null: all of it where shop = 'O''Hare' (40 rows)" in alerts.inner_text()
    assert alerts.locator("code").first.inner_text() == """WHERE "shop" = 'O''Hare' AND "price" IS NULL"""


def test_since_inside_a_gap_lists_its_empty_days(backtest, tmp_path):
    page = backtest(sales(tmp_path, [50] * 7 + [0] * 4 + [50] * 7), "--since", "2024-01-10")
    assert "Wed 10 Jan 2024 to Thu 18 Jan 2024" in page.locator("h1 + p").inner_text()
    assert page.locator("#alerts time").first.inner_text().startswith("Wed 10 Jan 2024")


def test_the_headline_the_list_the_terminal_and_the_json_agree_over_a_weekend(visit, tmp_path):
    """A weekend with no rows can't end Friday's incident, so it has reminders and no anomaly of its own."""
    days = [day for n in range(29) if (day := date(2024, 1, 1) + timedelta(days=n)).weekday() < 5]
    lines = (f"{day},{'' if day == date(2024, 1, 26) else n}\n" for day in days for n in range(60))
    (file := tmp_path / "sales.csv").write_text("day,price\n" + "".join(lines))
    printed = command("backtest", file, "--html", tmp_path / "page.html").stdout
    found, page = command("backtest", file, "--json").json, visit((tmp_path / "page.html").read_text("utf-8"))

    count = found["sensitivities"]["medium"]["alerts"]
    rows = re.findall(r"^\w{3} (2024-\S+) +([A-Z]+) ", printed, re.MULTILINE)
    assert rows == [(alert["at"][:10], alert["severity"]) for alert in found["alerts"]]
    assert count == len(rows) == page.locator("#alerts time").count()
    assert page.locator("h1").inner_text() == f"{count} alerts in 29 days"
    assert printed.count("Still open from Fri 2024-01-26: price is 100% null") == 2
    sunday = page.locator("#alerts .alerts > li").last.inner_text()
    assert "Sun 28 Jan 2024\nReminder" in sunday and "Still open from Fri 26 Jan 2024: price is 100% null" in sunday


def test_only_an_alert_whose_severity_rose_got_worse(visit):
    def outcomes(*faults):
        tables = [orders(seed=n) for n in range(8)] + [fault(orders(seed=9)) for fault in faults]
        at = (NOW + timedelta(weeks=n) for n in range(len(tables)))
        steps = [Step(Batch(at=next(at), profile=sentinel.profile(table))) for table in tables]
        page = visit(backtest_page(replay(steps, sentinel.Policy(), period="week")))
        badges = page.locator("#alerts .rows > li:first-child .badge").all_inner_texts()
        return list(zip(page.locator("#alerts time small").all_inner_texts(), badges, strict=True))

    def emptied(table):
        return table.head(0)

    def widened(table):
        return table.assign(note="new")

    assert outcomes(emptied, widened) == [("New incident", "CRITICAL"), ("New finding", "MEDIUM")]
    assert outcomes(widened, emptied)[1] == ("Got worse", "CRITICAL")


def test_one_shops_change_of_unit_is_shown_with_its_own_factor(visit, tmp_path):
    rng, lines = random.Random(0), ["day,shop,amount"]
    for day, shop, _ in product(range(1, 13), ["north", "east", "south", "west"], range(100)):
        factor = 100 if (day, shop) == (12, "east") else 1
        lines.append(f"2024-01-{day:02},{shop},{factor * rng.lognormvariate(3, 0.5):.2f}")
    (tmp_path / "sales.csv").write_text("\n".join(lines))
    printed = command("backtest", tmp_path / "sales.csv", "--html", tmp_path / "page.html").stdout
    listed = visit((tmp_path / "page.html").read_text("utf-8")).locator("#alerts").inner_text()
    for text in (printed, listed):
        assert re.search(r"HIGH[\s\w]*amount is about 100 times its usual size.*shop = 'east'", text)
