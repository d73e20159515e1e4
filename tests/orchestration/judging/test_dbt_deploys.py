"""One deploy of a real dbt project, on DuckDB and on Postgres. Each branch of the project changes in its own way."""

import json
from contextlib import closing
from urllib.parse import urlsplit

import dagster as dg
import duckdb
import pytest
from dagster_dbt import DbtCliResource, dbt_assets
from dbt.cli.main import dbtRunner

import sentinel_dagster as sentinel
from sentinel_dagster.channels.wording import plain_text
from tests.orchestration.alerts.sites import Site
from tests.support.dbt import offline_dbt, write_project

VIEW, EPHEMERAL = "{{ config(materialized='view') }} ", "{{ config(materialized='ephemeral') }} "
ORDERS, SOME = "{{ source('raw', 'orders') }}", "id % 20 > 0"


def of(model, columns="*"):
    return f"select {columns} from {{{{ ref('{model}') }}}}"


MODELS = {
    # A filter is added to a view, to a macro that a view's macro calls, and to an ephemeral model.
    "staged": VIEW + f"select * from {ORDERS} where [true|{SOME}]",
    "facts": of("staged"),
    "slim": of("staged", "id, day"),
    "paid": of("facts", "id, day, amount") + " where amount > 0",
    "daily": of("facts", "day, count(*) as lines, sum(amount) as total") + " group by 1",
    "by_macro": VIEW + f"select * from {ORDERS} where {{{{ is_valid() }}}}",
    "below_macro": of("by_macro"),
    "base": EPHEMERAL + f"select * from {ORDERS} where [true|{SOME}]",
    "left_half": of("base"),
    "right_half": of("base"),
    # A formula changes, a column is added, and a source gains one.
    "priced": f"select id, day, fee, amount[| * 0.9] as net from {ORDERS}",
    "fees": of("priced", "id, day, fee"),
    "widened": f"select id, day, amount[|, amount * 2 as gross] from {ORDERS}",
    "below_widened": of("widened"),
    "growing": "select * from {{ source('raw', 'grown') }}",
    # The code changes while the data goes wrong for another reason.
    "unlucky": "select * from {{ source('raw', 'broken') }} where [true|id >= 0]",
    "untouched": "select id, day, amount, ['old'|'new'] as version from {{ source('raw', 'unread') }}",
    "tidied": "[select *|-- Don't ask.\nSELECT\n  *] from {{ source('raw', 'unread') }}",
}
FILES = {
    **{f"models/{name}.sql": sql for name, sql in MODELS.items()},
    "macros/valid.sql": "{% macro is_valid() %} {{ is_real() }} {% endmacro %}"
    f"{{% macro is_real() %}} [true|{SOME}] {{% endmacro %}}",
    "models/sources.yml": """
sources:
  - name: raw
    tables:
      - name: orders
      - name: grown
      - name: broken
      - {name: unread, config: {meta: {sentinel: false}}}
""",
}
ROWS = """select n::int as id, current_date - 1 - (n % 61)::int as day, 10.5 + n % 13 as amount, 1.5 + n % 7 as fee
    from generate_series(0, 6099) as t(n)"""
POSTGRES = """shop: {{target: test, outputs: {{test: {{type: postgres, host: 127.0.0.1, port: {port}, user: postgres,
    password: "", dbname: deploys, schema: shop}}}}}}"""


def version(text, deployed):
    """Picks one side of each [before|after]."""
    first, *rest = text.split("[")
    return first + "".join(part.split("]")[0].split("|")[deployed] + part.split("]")[1] for part in rest)


@pytest.fixture(scope="module", params=["duckdb", "postgres"])
def site(request, tmp_path_factory):
    folder, profile = tmp_path_factory.mktemp("shop"), {}

    def execute(sql, database="deploys"):
        if request.param == "duckdb":
            with duckdb.connect(folder / "shop.duckdb") as connection:
                connection.execute(sql)
            return
        import psycopg2

        with closing(psycopg2.connect(f"{url}/{database}")) as connection:
            connection.autocommit = True
            connection.cursor().execute(sql)

    def build(deployed):
        write_project(folder, {name: version(text, deployed) for name, text in FILES.items()} | profile)
        # In this process, parsing costs half as much.
        parsed = dbtRunner().invoke(["parse", "--quiet", "--project-dir", str(folder), "--profiles-dir", str(folder)])
        assert parsed.success, parsed.exception

        @dbt_assets(manifest=json.loads((folder / "target/manifest.json").read_text()))
        def shop(context, dbt: DbtCliResource):
            yield from dbt.cli(["run"], context=context).stream()

        site = Site(instance, [shop], resources={"dbt": DbtCliResource(folder)})
        assert site.run().success
        return site

    if request.param == "postgres":
        url = request.getfixturevalue("postgres_server")
        execute("create database deploys", "postgres")
        profile = {"profiles.yml": POSTGRES.format(port=urlsplit(url).port)}
    tables = (f"create table raw.{name} as {ROWS}" for name in ("orders", "grown", "broken", "unread"))
    execute("; ".join(["create schema raw", *tables]))
    with offline_dbt(tmp_path_factory.mktemp("bin")), dg.DagsterInstance.ephemeral() as instance:
        before = build(deployed=False)
        before.tick()
        assert not before.inbox
        execute("alter table raw.grown add column coupon int default 3; delete from raw.broken where id % 20 = 0")
        execute("update raw.unread set amount = amount * 1.2")
        after = build(deployed=True)
        after.cursor = before.cursor
        after.tick()
        yield after


def alert(site, asset):
    (found,) = (each for each in site.inbox if each.asset == asset)
    return found


def failing(notification):
    return {each.asset for each in (*notification.findings, *notification.symptoms)}


def findings(site, asset, check=None):
    newest = sentinel.history(site.instance, asset)[0]
    return [each for each in newest.findings if each.check == check] if check else newest.anomalies


def test_each_shift_is_one_incident_and_nothing_else_is(site):
    origins = ["by_macro", "left_half", "priced", "raw/broken", "staged", "tidied", "untouched"]
    assert sorted(site.inbox.events) == [("opened", asset) for asset in origins]


def test_a_filter_in_a_view_is_reported_at_the_view_with_what_moved_below(site):
    opened = alert(site, "staged")
    assert failing(opened) == {"facts", "slim", "paid", "daily"}
    assert opened.causes == (
        "The code of staged changed, and so did the data in daily, facts, paid and slim below it.",
        "If that was meant, do nothing: it is adopted after 3 batches, with no reminders.",
    )
    assert {each.origin for each in findings(site, "daily")} == {"staged"}


def test_a_macro_that_is_called_indirectly_is_part_of_the_code(site):
    assert "It began when the code of by_macro changed." in plain_text(alert(site, "by_macro"))


def test_an_ephemeral_model_is_named_in_one_incident_for_all_that_include_it(site):
    opened = alert(site, "left_half")
    assert failing(opened) == {"left_half", "right_half"}
    assert opened.causes[0].startswith("The code of base changed")


def test_a_changed_formula_spares_the_tables_that_do_not_use_it(site):
    opened = alert(site, "priced")
    assert opened.causes[0] == "The code of priced changed, and its own data moved."
    assert (opened.unaffected, opened.at_risk) == (("fees",), ())


@pytest.mark.parametrize("asset", ["unlucky", "untouched", "tidied"])
def test_a_deploy_is_not_blamed_for_what_it_cannot_explain(site, asset):
    assert {(each.origin, each.deploy) for each in findings(site, asset)} == {(None, None)}
    assert not any("code" in cause for each in site.inbox if asset in failing(each) for cause in each.causes)


@pytest.mark.parametrize("asset", ["widened", "below_widened"])
def test_a_column_that_a_deploy_added_is_a_note(site, asset):
    (note,) = findings(site, asset, "schema")
    assert note.status == "pass"
    assert note.message == "gross (number) was added. It began when the code of widened changed."


def test_a_column_that_a_source_gained_is_low_there_and_a_note_below(site):
    assert [(each.rule, each.severity) for each in findings(site, "raw/grown")] == [("added", "LOW")]
    assert [(each.rule, each.status) for each in findings(site, "growing", "schema")] == [("added", "pass")]
