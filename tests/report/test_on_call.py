"""The report in Chromium, as someone on call uses it."""

import re
from dataclasses import replace
from datetime import timedelta

import dagster as dg
import pytest
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect

from sentinel_dagster.orchestration.actions.snapshot import snapshot_of
from sentinel_dagster.records.alerts.incident import Silence
from sentinel_dagster.report.history import HistorySummary
from sentinel_dagster.report.labels import distinct_labels
from sentinel_dagster.report.pages import health_page
from sentinel_dagster.report.series import Point, Series
from tests.orchestration.alerts.sites import Site
from tests.report.samples import NOW, histories, snapshot, warehouse
from tests.support.projects import orders


@pytest.fixture(scope="module")
def incident():
    """A new code version loses rows, and one of the two assets below has read them. Gives the alert and the page."""

    def site_of(version, rows):
        source = dg.asset(name="orders", owners=["team:ingest"], code_version=version)(lambda: orders(rows))
        below = [
            dg.asset(name=name, deps=["orders"], owners=["ana@example.com"])(lambda: orders())
            for name in ("revenue", "forecast")
        ]
        return Site(instance, [source, *below], webserver_url="http://127.0.0.1:3000")

    with dg.DagsterInstance.ephemeral() as instance, pytest.MonkeyPatch.context() as patch:
        patch.setattr("sentinel_dagster.orchestration.alerts.enrich.compose.deployment_at", lambda url: None)
        site_of("1", 1000).run("orders")
        (site := site_of("2", 0)).run("orders", "revenue")
        site.tick()
        return site.inbox[0], health_page(snapshot_of(instance, site.project, for_charts=True))


def test_a_card_has_all_that_its_alert_has_in_two_columns_of_like_length(incident, visit):
    alert, html = incident
    card = visit(html).locator(".incident")
    assert alert.causes and card.locator(".cause li").all_inner_texts() == list(alert.causes)
    assert card.locator(".consumed li").all_inner_texts() == ["revenue owner ana@example.com"]
    assert card.locator(".below").inner_text().splitlines() == ["NOT CONSUMED IT YET", "forecast owner ana@example.com"]
    assert card.locator(".facts > div").first.inner_text().split() == ["Owner", "team:ingest"]
    assert alert.advice in card.locator(".next").inner_text()
    assert card.locator(".next code").all_text_contents() == list(alert.commands)
    links = {link.inner_text(): link.get_attribute("href") for link in card.locator("a[rel]").all()}
    assert links == {"Open in Dagster": alert.url, alert.run_id[:8]: f"http://127.0.0.1:3000/runs/{alert.run_id}"}

    heights = {}
    for box in (block.bounding_box() for block in card.locator(".blocks > div").all()):
        heights[box["x"]] = heights.get(box["x"], 0) + box["height"]
    assert len(heights) == 2 and min(heights.values()) > 0.5 * max(heights.values())


def test_equal_severities_are_ordered_by_what_is_at_risk_and_a_silenced_one_follows(visit):
    parents = {"leaf": [], "muted": [], "hub": [], **{f"mart_{n}": ["hub", "muted"] for n in range(3)}}
    state = snapshot(parents, ["leaf", "muted", "hub"])
    silence = Silence(asset="muted", until=NOW, reason="known outage", by="ana", at=NOW)
    assets = state.assets | {"muted": replace(state.assets["muted"], silence=silence)}
    page = visit(health_page(replace(state, assets=assets)))
    assert page.locator(".incident h3").all_inner_texts() == ["hub", "leaf", "muted"]
    assert "Silenced by ana" in page.locator(".incident").last.inner_text()


def test_the_headline_the_tiles_and_the_filter_count_the_same_assets(visit):
    """An asset that fails below another, and one at risk that never ran, are each counted once."""
    state = snapshot({"a": [], "b": ["a"], "c": ["b"], "d": ["b"], "e": [], "f": []}, ["a", "b"])
    unrun = {name: replace(state.assets[name], past=HistorySummary()) for name in "de"}
    page = visit(health_page(replace(state, assets=state.assets | unrun)))
    headline = ["2 open incidents; 2 assets failing and 2 at risk", "1 never ran"]
    assert page.locator("h1").inner_text().splitlines() == headline
    counts = {}
    for tile in page.locator(".tile").all():
        tile.click()
        label, count = tile.inner_text().splitlines()
        counts[label] = page.locator(".asset:visible").count()
        assert count == str(counts[label])
    assert counts == {"Failing": 2, "Warning": 0, "At risk": 2, "Not checked": 1, "Learning": 0, "Healthy": 1}


def test_an_origin_with_no_failure_of_its_own_says_where_it_was_seen(visit):
    state = snapshot({"view": [], "mart": ["view"]}, ["mart"])
    (failure,) = state.incidents[0].failures
    findings = tuple(finding.replace(origin="view") for finding in failure.latest.findings)
    blaming = {"origin": "view", "latest": failure.latest.model_copy(update={"findings": findings})}
    state.incidents[0].asset, state.incidents[0].failures = "view", [failure.model_copy(update=blaming)]
    page = visit(health_page(state))
    assert page.locator(".incident h3").inner_text() == "view"
    assert page.locator(".incident .lead").inner_text().startswith("Seen in mart: ")
    assert page.locator(".incident figcaption span").inner_text().endswith(" · mart")
    assert "Failing · Seen in mart: " in page.locator(".asset[data-words^=view] > summary").inner_text()


def test_a_finding_that_is_being_watched_is_neither_healthy_nor_an_incident(visit):
    usual, broken = histories()
    last = broken[-1].model_copy(update={"findings": tuple(f.watch() if f.failed else f for f in broken[-1].findings)})
    page = visit(health_page(snapshot({"a": []}, history=lambda: ([*usual[:-1], last], broken))))
    assert page.locator("h1").inner_text() == "No open incident; 1 asset being watched"
    assert page.locator(".asset > summary span").inner_text().startswith("Watching · Unusual, watching. ")
    assert page.locator(".tile", has_text="Watching").locator("b").inner_text() == "1"


@pytest.fixture(scope="module")
def large():
    return health_page(snapshot(warehouse(100), ["raw/customer_order_lines_5"]))


def is_in_view(node, frame):
    box, frame = node.bounding_box(), frame.bounding_box()
    return all(
        frame[at] <= box[at] <= frame[at] + frame[size] - box[size] for at, size in [("x", "width"), ("y", "height")]
    )


@pytest.mark.parametrize("width", [1280, 360])
def test_the_lineage_says_what_is_out_of_view_and_a_search_finds_it(visit, large, width):
    page = visit(large, width=width)
    expect(page.locator(".beyond").first).to_have_text(re.compile(r"^Scroll for more: \d+ to the right"))
    search = page.get_by_role("searchbox", name="Find in the lineage")
    search.fill("EXPORTS lines_1")
    whole = page.locator("details .map")
    for place in range(2):
        assert page.locator(".find small").inner_text() == f"{place + 1} of 11"
        assert is_in_view(whole.locator(".found rect").nth(place), whole)
        search.press("Enter")
    expect(page.locator(".beyond").last).to_have_text(re.compile(r"\d+ to the left"))
    search.fill("nothing like it")
    assert page.locator(".find small").inner_text() == "No match"


def test_long_names_stay_distinct_and_inside_their_boxes(visit):
    names = [
        f"analytics_{place}_production/int_customer_orders_{kind}_joined_to_payments_daily"
        for place in ("eu", "us")
        for kind in ("gross", "net")
    ]
    page = visit(health_page(snapshot(dict.fromkeys(names, ()))))
    assert len({tuple(node.locator("text").all_text_contents()) for node in page.locator(".map a").all()}) == 4
    assert "gross" in page.locator(".map text").first.text_content()
    fits = "all => all.every(text => text.getBBox().x + text.getBBox().width <= text.parentNode.width.baseVal.value)"
    assert page.locator(".map text").evaluate_all(fits)


@given(
    st.sets(st.lists(st.sampled_from(["customer_", "orders_", "a", "b"]), max_size=12).map("".join)), st.integers(9, 30)
)
def test_any_names_get_distinct_labels_that_fit(names, most):
    labels = distinct_labels(names, most)
    assert len(set(labels.values())) == len(names)
    assert all(len(label) <= most and (label == name or len(name) > most) for name, label in labels.items())


def test_shift_tab_never_hides_the_focused_row_under_the_filter(visit, large):
    page = visit(large)
    page.locator(".asset > summary").last.focus()
    for _ in range(25):
        page.keyboard.press("Shift+Tab")
        bar = page.locator(".filter").bounding_box()
        assert page.locator(":focus").bounding_box()["y"] >= bar["y"] + bar["height"]


def test_an_axis_over_many_months_or_a_new_year_has_years(visit):
    def daily(days):
        return Series("Rows", "count", [Point(NOW - timedelta(days=n), 100) for n in days])

    state = snapshot({"a": []})
    past = replace(state.assets["a"].past, series=[daily(range(365, -1, -1)), daily(range(167, 136, -1))])
    page = visit(health_page(replace(state, assets={"a": replace(state.assets["a"], past=past)})), anchor="#asset-0")
    assert [axis.locator("text").all_text_contents() for axis in page.locator(".dates").all()] == [
        ["Jun 2023", "Dec 2023", "Jun 2024"],
        ["17 Dec 2023", "1 Jan", "16 Jan 2024"],
    ]
