"""The report in Chromium. `visit` holds every page to no request, no console message and no dialog."""

from dataclasses import replace
from functools import partial

import pytest

from sentinel_dagster.records.incident import Silence
from sentinel_dagster.records.verdict import Risk, Verdict
from sentinel_dagster.report.health_page import health_page
from sentinel_dagster.report.snapshot import Asset
from tests.report.samples import HOSTILE, NOW, histories, snapshot, warehouse

SHOP = {"raw/orders": [], "raw/users": [], "revenue": ["raw/orders", "raw/users"]}
FITS = "document.documentElement.scrollWidth <= innerWidth"


@pytest.fixture(scope="module")
def shop():
    return health_page(snapshot(SHOP, ["raw/orders"], owners={"raw/users": ["team:Growth"]}))


def listed(page, which=".asset"):
    return page.locator(f"{which}:visible > summary b").all_inner_texts()


def test_incidents_come_first_then_lineage_then_assets_with_the_healthy_ones_folded(visit, shop):
    page = visit(shop)
    assert page.locator("h1").inner_text() == "1 open incident, 1 asset at risk"
    assert page.locator("h2").all_inner_texts() == ["Open incidents", "Lineage", "Assets"]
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
    page.get_by_role("searchbox").fill("RAW growth")
    assert listed(page) == ["raw/users"]
    page.get_by_role("searchbox").fill("nothing like it")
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
    risk = Risk(
        level="BLOCK", kind="dropped", asset=HOSTILE, column=HOSTILE, link="direct", path=HOSTILE, evidence=HOSTILE
    )
    state = snapshot(
        {HOSTILE: [], "w" * 5000: [HOSTILE]},
        [HOSTILE],
        owners={HOSTILE: [HOSTILE]},
        history=partial(histories, HOSTILE, 8),
        group=HOSTILE,
        url=f"http://127.0.0.1/{HOSTILE}",
        silence=Silence(asset=HOSTILE, until=NOW, reason=HOSTILE, by=HOSTILE, at=NOW),
        verdict=Verdict(model=HOSTILE, level="BLOCK", summary=HOSTILE, at=NOW, risks=(risk,), unverified=(HOSTILE,)),
    )
    page = visit(health_page(state), width=360)
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 1)
    assert page.locator(".incident h3").inner_text() == HOSTILE
    assert f"Nulls in {HOSTILE}" in page.locator("figcaption span").all_inner_texts()
    assert page.evaluate(FITS)


def test_a_project_with_no_assets_or_no_batches_says_so(visit):
    for state in (snapshot({}), snapshot(SHOP)):
        unrun = replace(state, assets={name: Asset(name=name) for name in state.assets})
        assert visit(health_page(unrun)).locator("h1").inner_text() == "Nothing has been checked yet"


def test_500_assets_stay_under_5_mb_and_one_is_found_in_a_few_steps(visit):
    assets, two_months = warehouse(500), partial(histories, days=60)
    assert len(health_page(snapshot(assets, list(assets), history=two_months)).encode()) < 5_000_000

    html = health_page(snapshot(assets, ["raw/customer_order_lines_50"], history=two_months))
    assert len(html.encode()) < 5_000_000
    page = visit(html)
    assert page.locator("#lineage > .map a").count() == 25
    assert page.locator("#lineage > .map a.error text").first.text_content() == "customer_o…r_lines_50"
    page.get_by_role("searchbox").fill("marts lines_77")
    assert listed(page) == ["marts/customer_order_lines_77"]
    page.locator(".asset:visible > summary").click()
    assert page.locator(".asset:visible figure .band").first.is_visible()


def test_a_tall_graph_opens_at_its_worst_asset(visit):
    page = visit(health_page(snapshot({"source": [], **{f"copy_{n}": ["source"] for n in range(60)}}, ["source"])))
    frame, worst = (page.locator(part).bounding_box() for part in (".map", ".map a.error rect"))
    assert frame["y"] < worst["y"] < frame["y"] + frame["height"] - worst["height"]
