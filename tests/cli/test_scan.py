"""`sentinel scan` on a real dbt project, whose source has one bad day of each kind."""

import json
from datetime import date, timedelta

import duckdb
import pytest

from sentinel_dagster.cli.commands import scan as scan_command
from sentinel_dagster.orchestration.actions.scan.survey import Allowance
from tests.support import cli
from tests.support.dbt import write_project

FILES = {
    "models/sources.yml": "sources: [{name: raw, tables: [{name: orders}, {name: shops}]}]",
    "models/stg_orders.sql": "{{ config(materialized='view') }} select * from {{ source('raw', 'orders') }}",
    "models/sales.sql": "select o.*, s.city from {{ ref('stg_orders') }} o "
    "left join {{ source('raw', 'shops') }} s on o.shop = s.code",
    "models/never_built.sql": "select 1 as one",
    "profiles.yml": "shop: {target: dev, outputs: {dev: {type: duckdb, path: gone.duckdb}, "
    "prod: {type: duckdb, path: shop.duckdb}}}",
}
CUT, NULLS, CENTS, TWICE, ORPHANS, JOIN = (date.today() - timedelta(days=age) for age in (200, 150, 90, 60, 30, 20))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = write_project(tmp_path_factory.mktemp("scan"), FILES)
    with duckdb.connect(folder / "shop.duckdb") as connection:
        connection.execute(f"""
            create schema raw;
            create table raw.shops as select 'S' || n as code, 'city ' || n % 9 as city from range(200) t(n);
            create table raw.orders as
            select n as id, date '{date.today()}' - (n // 300)::int + to_seconds(n % 300 * 280) as placed,
                'S' || hash(n) % 200 as shop, 5 + hash(n, 1) % 9000 / 100 as amount, 'web' as "<b>channel"
            from range(300, 300 * 250) t(n) where hash(n, 2) % 10 < (case when n // 300 % 7 = 3 then 3 else 9 end);
            delete from raw.orders where placed::date = '{CUT}' and id % 5 > 0;
            update raw.orders set "<b>channel" = null where placed::date = '{NULLS}' and id % 2 = 0;
            update raw.orders set amount = 100 * amount where placed::date = '{CENTS}';
            insert into raw.orders from raw.orders where placed::date = '{TWICE}';
            update raw.orders set shop = 'X' where placed::date = '{ORPHANS}' and id % 3 = 0;
            create table sales as select o.*, case when placed::date <> '{JOIN}' then city end as city
            from raw.orders o left join raw.shops s on o.shop = s.code
        """)
    return folder


@pytest.fixture(scope="module")
def scanned(folder, tmp_path_factory):
    page, before = tmp_path_factory.mktemp("page") / "scan.html", set(folder.rglob("*"))
    ran = cli.sentinel("scan", "--target", "prod", "--json", "--html", page, cwd=folder)
    assert set(folder.rglob("*")) == before
    return ran.json, page


def test_each_bad_day_is_named_once_at_its_origin(scanned):
    found = {(each["table"], *each["days"], *each["symptoms"]) for each in scanned[0]["bad_days"]}
    in_source = {("raw.orders", str(day), str(day), "sales") for day in (CUT, NULLS, CENTS, TWICE, ORPHANS)}
    assert found == in_source | {("sales", str(JOIN), str(JOIN))}
    assert f"amount is about 100 times its usual size in {CENTS}." in json.dumps(scanned[0])


def test_keys_and_references_that_hold_or_nearly_hold_are_listed_with_a_query_for_the_rest(scanned, folder):
    rules = {(each["table"], each["text"]): each for each in scanned[0]["rules"]}
    assert rules["raw.shops", "code is a key"]["exceptions"] == ""
    with duckdb.connect(folder / "shop.duckdb", read_only=True) as connection:
        for text in ("id is a key", "shop refers to code of raw.shops"):
            assert rules["raw.orders", text]["exceptions"]
            assert connection.sql(rules["raw.orders", text]["query"]).fetchall()


def test_a_table_that_was_not_read_is_named_with_the_reason(scanned):
    reasons = {table: each["reason"] for each in scanned[0]["left_out"] for table in each["tables"]}
    assert "no such table in this target" in reasons["never_built"] and "No days" in reasons["raw.shops"]


@pytest.mark.parametrize("width", [1200, 390])
def test_the_page_draws_each_fault_and_keeps_names_as_text(scanned, browser, width):
    page = browser.new_page(viewport={"width": width, "height": 900})
    page.goto(scanned[1].as_uri())
    assert page.locator("h1").inner_text() == "6 faults in the past of 3 tables"
    assert page.locator("article figure").count() == 6 and "<b>channel is" in page.locator("main").inner_text()
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_select_takes_a_model_with_its_sources_and_the_limit_on_cost_holds(folder):
    ran = cli.sentinel("scan", "-t", "prod", "-s", "stg_orders", "--max-gb", "0.001", cwd=folder)
    assert "Reading 1 table" in ran.stderr and "sales" not in ran.stdout + ran.stderr
    assert "raw.orders: Only the table's schema and row count were read, since the scan would pass" in ran.stderr


def test_what_is_missing_is_named(folder, tmp_path):
    assert "There is no dbt_project.yml in" in cli.sentinel("scan", cwd=tmp_path).stderr
    assert "There is no connection to the warehouse" in cli.sentinel("scan", cwd=folder).stderr
    assert not (folder / "gone.duckdb").exists()
    write_project(tmp_path, {"profiles.yml": "shop:\n  password: correct-horse\n   target: [\n"})
    error = cli.sentinel("scan", cwd=tmp_path).stderr
    assert "dbt could not read the project" in error and "correct-horse" not in error


def test_a_costly_scan_says_what_it_will_read_and_waits_for_consent(capsys):
    sizes = {"small": 2**20, "events": 3 * 2**30}
    with pytest.raises(ValueError, match="Nothing was read"):
        scan_command._announce(100 * 2**30, False, sizes)
    assert "Reading 2 tables, about 3.0 GiB.\nThe largest: events (3.0 GiB)" in capsys.readouterr().err
    scan_command._announce(100 * 2**30, True, sizes)


def test_the_allowance_counts_what_earlier_tables_have_spent():
    allowance = Allowance(gigabytes=1, minutes=1)
    allowance.charge(2**29, 30)
    assert allowance.reserve(2**27) is None and "1 GiB" in allowance.reserve(2**29).reason
    allowance.charge(0, 30)
    assert "minutes" in allowance.reserve(0).reason
