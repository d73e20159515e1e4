"""The report in Chromium. `visit` holds every page to no request, no console message and no dialog."""

import re
from dataclasses import replace
from datetime import timedelta
from functools import partial
from itertools import groupby

import pytest

from sentinel_dagster.records.alerts.graph import Graph
from sentinel_dagster.records.alerts.incident import Silence
from sentinel_dagster.records.finding import Finding
from sentinel_dagster.report.asset import Asset, Section
from sentinel_dagster.report.pages import health_page
from sentinel_dagster.report.series import Point, Series
from tests.report.samples import FULL, HOSTILE, NOW, histories, snapshot, warehouse

SHOP = {"raw/orders": [], "raw/users": [], "revenue": ["raw/orders", "raw/users"]}
FITS = "document.documentElement.scrollWidth <= innerWidth"


@pytest.fixture(scope="module")
def shop():
    return health_page(snapshot(SHOP, ["raw/orders"], owners={"raw/users": ["team:Growth"]}))


def listed(page, which=".asset"):
    return page.locator(f"{which}:visible > summary b").all_inner_texts()


def test_incidents_come_first_then_lineage_then_assets_with_the_healthy_ones_folded(visit, shop):
    page = visit(shop)
    assert page.locator("h1").inner_text() == "1 open incident; 1 asset failing and 1 at risk"
    assert page.locator("h2").all_inner_texts() == ["Open incidents", "Lineage", "Coverage", "Assets"]
    assert "note is 100% null" in page.locator(".incident .lead").inner_text()
    assert (listed(page), listed(page, ".asset[open]")) == (["raw/orders", "revenue", "raw/users"], ["raw/orders"])


def test_a_metric_is_drawn_over_its_band_with_the_anomaly_outside_it(visit, shop):
    rows = visit(shop).locator("#asset-0 figure", has_text="Rows")
    band, mark = (rows.locator(part).bounding_box() for part in (".band", "use.error"))
    assert mark["y"] + mark["height"] / 2 > band["y"] + band["height"]
    plot = rows.locator(".plot")
    plot.hover(position={"x": plot.bounding_box()["width"] - 12, "y": 50})
    assert "May 2024: " in rows.locator(".reading").inner_text()
    assert "expected " in rows.locator(".reading").inner_text()


def test_each_state_has_its_own_word_and_shape_besides_its_colour(visit, shop):
    page = visit(shop)
    assert set(page.locator(".map text + text").all_text_contents()) == {"Failing · raw", "At risk", "Healthy · raw"}
    assert len({symbol.get_attribute("href") for symbol in page.locator(".map use").all()}) == 3


def test_the_filter_takes_words_and_health_and_a_link_opens_what_it_hid(visit, shop):
    page = visit(shop)
    page.get_by_role("searchbox", name="Filter").fill("RAW growth")
    assert listed(page) == ["raw/users"]
    page.get_by_role("searchbox", name="Filter").fill("nothing like it")
    assert page.get_by_text("No asset matches.").is_visible()
    page.locator(".tile", has_text="Failing").click()
    assert listed(page) == ["raw/orders"]
    page.locator(".map a", has_text="revenue").click()
    assert listed(page, ".asset[open]") == ["raw/orders", "revenue"]


def test_it_reads_without_scripts_and_then_offers_no_filter(visit, shop):
    page = visit(shop, java_script_enabled=False)
    page.locator("#asset-2 > summary").click()
    assert page.locator("#asset-2 figure").first.is_visible()
    assert not page.locator(".filter").is_visible()


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_it_follows_the_colour_scheme_with_readable_text_and_fits_a_phone(visit, shop, scheme):
    page = visit(shop, width=360, color_scheme=scheme)

    def luminance(name):
        style = f"getComputedStyle(document.documentElement).getPropertyValue('--{name}')"
        digits = page.evaluate(style).removeprefix("#")
        channels = bytes.fromhex(digits if len(digits) == 6 else "".join(2 * digit for digit in digits))
        return sum(w * (c / 255) ** 2.2 for w, c in zip((0.2126, 0.7152, 0.0722), channels, strict=True)) + 0.05

    assert (luminance("card") > 0.5) == (scheme == "light")
    pairs = [("soft", "page"), *((tone, f"{tone}-wash") for tone in ("error", "warning", "risk", "healthy"))]
    for dim, bright in (sorted(map(luminance, pair)) for pair in pairs):
        assert bright / dim >= 4.5
    assert page.evaluate(FITS)


def test_hostile_names_stay_text_wherever_they_appear(visit):
    state = snapshot(
        {HOSTILE: [], "w" * 5000: [HOSTILE]},
        [HOSTILE],
        owners={HOSTILE: [HOSTILE]},
        history=partial(histories, HOSTILE, 8),
        group=HOSTILE,
        url=f"http://127.0.0.1/{HOSTILE}",
        silence=Silence(asset=HOSTILE, until=NOW, reason=HOSTILE, by=HOSTILE, at=NOW),
        sections=[
            Section(check="model", title=HOSTILE, badge="BLOCK", tone="error", summary=HOSTILE, notes=[[HOSTILE]])
        ],
    )
    page = visit(health_page(state), width=360)
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 1)
    assert page.locator(".incident h3").inner_text() == HOSTILE
    assert f"Nulls in {HOSTILE}" in page.locator("figcaption span").all_inner_texts()
    assert page.evaluate(FITS)


def test_a_project_with_no_assets_or_no_batches_says_so(visit):
    for state in (snapshot({}), snapshot(SHOP)):
        unrun = replace(state, assets={name: Asset(name=name, coverage=FULL) for name in state.assets})
        assert visit(health_page(unrun)).locator("h1").inner_text().startswith("Nothing has been checked yet")


def test_500_assets_stay_under_5_mb_and_one_is_found_in_a_few_steps(visit):
    assets, two_months = warehouse(500), partial(histories, days=60)
    assert len(health_page(snapshot(assets, list(assets), history=two_months)).encode()) < 5_000_000

    html = health_page(snapshot(assets, ["raw/customer_order_lines_50"], history=two_months))
    assert len(html.encode()) < 5_000_000
    page = visit(html)
    assert page.locator("#lineage > .map a").count() == 25
    assert page.locator("#lineage > .map a.error text").first.text_content() == "customer_order_lines_50"
    page.get_by_role("searchbox", name="Filter").fill("marts lines_77")
    assert listed(page) == ["marts/customer_order_lines_77"]
    page.locator(".asset:visible > summary").click()
    assert page.locator(".asset:visible figure .band").first.is_visible()


def test_a_tall_graph_opens_at_its_worst_asset(visit):
    page = visit(health_page(snapshot({"source": [], **{f"copy_{n}": ["source"] for n in range(60)}}, ["source"])))
    frame, worst = (page.locator(part).bounding_box() for part in (".map", ".map a.error rect"))
    assert frame["y"] < worst["y"] < frame["y"] + frame["height"] - worst["height"]


@pytest.fixture(scope="module")
def sixty():
    """Of 60 assets, one broke ten below it, and the first by name has a mere warning."""
    parents = {f"mart_{n:02}": ["source"] if n >= 30 else [] for n in range(59)} | {"source": []}
    state = snapshot(parents, ["source", *(f"mart_{n}" for n in range(45, 55)), "mart_00"])
    *together, lesser = state.incidents
    finding = Finding.unknown("volume", "The table could not be read. " * 12 + "That is all.")
    latest = lesser.failures[0].latest.model_copy(update={"findings": (finding,)})
    lesser.failures = [lesser.failures[0].model_copy(update={"latest": latest})]
    together[0].failures = [incident.failures[0] for incident in together]
    assets = state.assets | {"mart_00": replace(state.assets["mart_01"], name="mart_00")}
    return health_page(replace(state, assets=assets, incidents=[together[0], lesser]))


@pytest.mark.parametrize("width", [1280, 360])
def test_of_60_assets_the_worst_come_first_and_no_sentence_is_cut(visit, sixty, width):
    page = visit(sixty, width=width)
    assert listed(page)[:12] == ["source", *(f"mart_{n}" for n in range(45, 55)), "mart_00"]
    states = [state for state, _ in groupby(page.locator(".asset > summary em").all_inner_texts())]
    assert states == ["Failing", "Warning", "At risk", "Healthy"]
    assert page.locator("#asset-11 > summary span").inner_text().endswith("That is all.")
    whole = "all => all.every(e => e.scrollWidth <= e.clientWidth && e.scrollHeight <= e.clientHeight)"
    assert page.locator(".asset > summary > span").evaluate_all(whole)
    assert page.evaluate(FITS)


def test_an_incident_opens_to_all_its_failing_assets_and_all_those_at_risk(visit, sixty):
    page = visit(sixty)
    card = page.locator(".incident").first
    assert card.locator(".rows a:visible").count() == 5
    for more in card.get_by_text(re.compile(r"^and \d+ more$")).all():
        more.click()
    assert card.locator(".rows a:visible").all_inner_texts() == [f"mart_{n}" for n in range(45, 55)]
    assert sorted(card.locator(".names a:visible").all_inner_texts()) == [f"mart_{n}" for n in range(30, 59)]
    card.locator(".rows a").last.click()
    assert "mart_54" in listed(page, ".asset[open]")


def test_a_wide_band_stays_in_its_chart_which_keys_and_a_finger_can_read(visit):
    points = [Point(NOW + timedelta(days=n), 100 + n, -1e6 if n < 2 else 20, 1e6 if n < 2 else 900) for n in range(30)]
    state = snapshot(SHOP)
    past = replace(state.assets["revenue"].past, series=[Series("Rows", "count", points)])
    html = health_page(
        replace(
            state, assets={"revenue": Asset(name="revenue", coverage=FULL, past=past)}, graph=Graph({"revenue": []})
        )
    )
    page = visit(html, width=360, has_touch=True, anchor="#asset-0")
    plot, reading = page.get_by_role("slider"), page.locator(".reading")
    top, *_, bottom = sorted(line.bounding_box()["y"] for line in plot.locator("line:not(.cursor)").all())
    band = plot.locator(".band").bounding_box()
    assert top - 1 <= band["y"] < band["y"] + band["height"] <= bottom + 2
    assert reading.inner_text() == "Sun 30 Jun 2024: 129, expected 20 to 900"

    page.locator("#asset-0 > summary").focus()
    for key in ("Tab", "Home", "ArrowRight", "ArrowRight"):
        page.keyboard.press(key)
    assert reading.inner_text() == plot.get_attribute("aria-valuetext") == "Mon 3 Jun 2024: 102, expected 20 to 900"
    plot.tap(position={"x": plot.bounding_box()["width"] / 2, "y": 40})
    assert re.match(r"\w+ 1[3-7] Jun 2024: 11\d", reading.inner_text())
    assert page.evaluate(FITS)
