"""Keys, references and totals in a warehouse that real dbt builds, on DuckDB and on Postgres.

Each case has tables of its own, so that one bad build shows them all.
"""

import json
import subprocess
from contextlib import closing
from types import SimpleNamespace
from urllib.parse import urlsplit

import duckdb
import psycopg2
import pytest
from dagster_dbt import DbtCliResource, dbt_assets

import sentinel_dagster as sentinel
from sentinel_dagster.orchestration.actions.explain import explain
from sentinel_dagster.orchestration.actions.export_tests import learned_tests, write_tests
from tests.orchestration.alerts.sites import Site
from tests.support.dbt import parse, write_project
from tests.support.instances import sqlite_instance

ROWS = "from generate_series({}, {}) as t(n)"
SOURCES = {
    "products": f"select n as id, 'SKU-' || n as sku, 'kind ' || n % 9 as kind {ROWS.format(1, 2000)}",
    "parts": f"select 'P' || n as part_no, n % 5 as size {ROWS.format(1, 2000)}",
    "plans": f"select n * 2 as id, n % 3 as tier {ROWS.format(1, 500)}",
    "shops": f"select n as id, n % 4 as floors {ROWS.format(1, 300)}",
    "people": f"select n as id, n % 6 as level {ROWS.format(1, 400)}",
    "rates": "select 1.0 as rate",
}
LOADS = {
    "orders": "select n as order_id, 'SKU-' || (1 + n * 7 % 2000) as sku, (n % 89 - 9) * 1.25 as amount {rows}",
    "repairs": "select n as repair_id, 'P' || (1 + n * 13 % 2000) as part_no {rows}",
    "signups": "select n as signup_id, 2 + 2 * (n * 3 % 500) as tariff {rows}",
    "customers": "select n as customer_id, n % 3 as segment {rows}",
    # One visit in a hundred comes before its customer does.
    "visits": "select 1 + n % 20 as quantity, timestamp '2001-01-01' + n * interval '61 seconds' as seen, "
    "case when n % 100 = 0 then n + 100000 else n - n % 2 end as customer_id {rows}",
    "payments": "select n % 60 as till, (n % 89 - 9) * 1.25 as amount {rows}",
}
FILES = {
    "models/sources.yml": json.dumps(
        {"sources": [{"name": "raw", "schema": "related_raw", "tables": [{"name": n} for n in SOURCES | LOADS]}]}
    ),
    "models/stg_plans.sql": "{{ config(materialized='view') }} "
    "select id as plan_id, tier from {{ source('raw', 'plans') }}",
    "models/sales.sql": "select o.*, p.kind from {{ source('raw', 'orders') }} o "
    "join {{ source('raw', 'products') }} p using (sku)",
    "models/tiers.sql": "select s.signup_id, p.tier from {{ source('raw', 'signups') }} s "
    "left join {{ ref('stg_plans') }} p on s.tariff = p.plan_id",
    "models/sizes.sql": " union all ".join(
        f"select '{name}' as source, count(*) > 0 as is_filled from {{{{ source('raw', '{name}') }}}}"
        for name in ("parts", "repairs", "shops", "customers", "visits")
    ),
    "models/takings.sql": "select till, sum(amount) * (select rate from {{ source('raw', 'rates') }}) as total "
    "from {{ source('raw', 'payments') }} group by 1",
    "snapshots/staff.yml": "snapshots: [{name: staff, relation: \"source('raw', 'people')\", "
    "config: {unique_key: id, strategy: check, check_cols: all}}]",
}
FAULTS = (
    "insert into related_raw.products select id + 5000, sku, 'kind 0' from related_raw.products where id <= 15",
    "delete from related_raw.parts where size = 0 and part_no like '%00' or part_no like '%17' or part_no like '%33'",
    "update related_raw.signups set tariff = tariff + 1 where signup_id > 5300 and signup_id % 3 = 0",
    "update related_raw.rates set rate = 0.9",
    "insert into related.staff select id, level, dbt_scd_id || 'x', dbt_updated_at, dbt_valid_from, dbt_valid_to "
    "from related.staff where dbt_valid_to is null and id between 201 and 204",
)


@pytest.fixture(scope="module", params=["duckdb", "postgres"])
def warehouse(request, dbt_on_path, tmp_path_factory):
    """Three sound builds, the exported tests' run, and then a build with every fault."""
    folder = tmp_path_factory.mktemp(request.param)
    output = {"type": "duckdb", "path": str(folder / "shop.duckdb")}
    if request.param == "postgres":
        url = request.getfixturevalue("postgres_server")
        output = {"type": "postgres", "host": "127.0.0.1", "port": urlsplit(url).port}
        output |= {"user": "postgres", "password": "", "dbname": "postgres"}
    profile = {"shop": {"target": "prod", "outputs": {"prod": {**output, "schema": "related"}}}}
    parse(write_project(folder, FILES | {"profiles.yml": json.dumps(profile)}))

    def sql(*statements):
        is_local = request.param == "duckdb"
        with closing(duckdb.connect(output["path"]) if is_local else psycopg2.connect(f"{url}/postgres")) as connection:
            cursor = connection.cursor()
            cursor.execute(";".join(statements))
            rows = cursor.fetchall() if cursor.description else None
            connection.commit()
            return rows

    @dbt_assets(manifest=folder / "target/manifest.json")
    def models(context, dbt: DbtCliResource):
        yield from dbt.cli(["build"], context=context).stream()

    def build(day, *faults):
        rows = ROWS.format(4901 + 100 * day, 5000 + 100 * day)
        sql(*(f"insert into related_raw.{name} {load.format(rows=rows)}" for name, load in LOADS.items()), *faults)
        assert site.run().success
        site.tick()

    tables = SOURCES | {name: load.format(rows=ROWS.format(2, 5000)) for name, load in LOADS.items()}
    sql("create schema related_raw", *(f"create table related_raw.{name} as {rows}" for name, rows in tables.items()))
    with sqlite_instance(folder / "home") as instance:
        # Builds that are seconds apart make no daily series, so only the rules between tables are judged.
        policy = sentinel.Policy(skip=["volume", "nulls", "restatement", "duration"])
        site = Site(instance, [models], resources={"dbt": DbtCliResource(project_dir=str(folder))}, policy=policy)
        for day in (1, 2, 3):
            build(day, f"update related_raw.people set level = level + 1 where id <= {20 * day}")
        early, learned = (
            list(site.inbox),
            {name: explain(instance, site.project, name).learned for name in site.project.policies},
        )
        tests = write_tests(learned_tests(instance, site.project, site.project.policies), folder / "tests")

        def failing_tests():
            subprocess.run(["dbt", "test", "--quiet"], cwd=folder, capture_output=True)
            results = json.loads((folder / "target/run_results.json").read_text())["results"]
            assert len(results) == len(tests) and {each["status"] for each in results} <= {"pass", "fail"}
            return {each["unique_id"].split(".")[-1] for each in results if each["status"] == "fail"}

        before = failing_tests()
        (folder / "tests").rename(folder / "aside")
        build(4, *FAULTS)
        (folder / "aside").rename(folder / "tests")
        yield SimpleNamespace(**locals(), after=failing_tests(), told={each.asset: each for each in site.inbox})


def lead(warehouse, asset):
    return warehouse.told[asset].findings[0].finding


def test_sound_builds_say_nothing_and_each_fault_opens_one_incident_at_its_origin(warehouse):
    assert not warehouse.early
    origins = ["raw/parts", "raw/products", "raw/signups", "staff", "takings"]
    assert sorted(warehouse.site.inbox.events) == [("opened", origin) for origin in origins]


def test_repeats_of_an_undeclared_key_fail_with_a_query_for_them(warehouse):
    """Case 82."""
    finding = lead(warehouse, "raw/products")
    assert finding.message.startswith("15 of 2,015 rows repeat the key sku; it was unique in 3 earlier")
    assert finding.severity == "MEDIUM"
    assert sorted(warehouse.sql(finding.query)) == sorted((f"SKU-{n}", 2) for n in range(1, 16))


def test_a_parent_that_loses_keys_is_blamed_though_only_a_name_links_the_tables(warehouse):
    """Case 83."""
    finding = lead(warehouse, "raw/parts")
    assert finding.message.startswith("raw/parts has lost 60 values of part_no, which 16")
    assert len(warehouse.sql(finding.query)) == 100


def test_a_child_that_gains_unknown_keys_is_blamed_through_a_renaming_view(warehouse):
    """Case 83."""
    finding = lead(warehouse, "raw/signups")
    assert finding.message.startswith(
        "34 of 5,399 rows (0.63%) have a value of tariff that raw/plans lacks; expected none"
    )
    assert len(warehouse.sql(finding.query)) == 34


def test_small_numbers_are_no_reference_a_timestamp_is_no_key_and_usual_orphans_pass(warehouse):
    """Case 84."""
    [learned] = (each for each in warehouse.learned["raw/visits"] if each.kind != "time column")
    assert learned.text.startswith("customer_id refers to customer_id of raw/customers, with 1% orphans")
    newest = sentinel.history(warehouse.instance, "raw/visits")[0]
    assert [(f.rule, f.status) for f in newest.findings if f.check == "references"] == [("orphans", "pass")]


def test_a_summary_whose_total_parts_from_its_parents_fails_with_the_ratio(warehouse):
    """Case 85."""
    assert lead(warehouse, "takings").message.startswith(
        "sum(total) is 10% below sum(amount) of raw/payments, a ratio of 0.9;"
    )


def test_a_snapshot_with_two_current_rows_for_a_key_fails(warehouse):
    """Case 88."""
    finding = lead(warehouse, "staff")
    assert "repeat the key id among the current rows" in finding.message
    assert sorted(warehouse.sql(finding.query)) == [(n, 2) for n in range(201, 205)]


def test_the_exported_tests_pass_under_dbt_until_the_faults_come(warehouse):
    assert not warehouse.before
    assert warehouse.after == {
        "sentinel_key_raw_products_sku",
        "sentinel_key_sales_order_id",
        "sentinel_key_staff_id",
        "sentinel_reference_raw_repairs_part_no",
        "sentinel_reference_raw_signups_tariff",
        "sentinel_total_takings_total",
    }


def test_no_value_of_a_key_is_stored(warehouse):
    stored = [batch.as_json() for name in warehouse.learned for batch in sentinel.history(warehouse.instance, name)]
    assert "SKU-" not in "".join(stored) and "exact_sums" not in "".join(stored)
