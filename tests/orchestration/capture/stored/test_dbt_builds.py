"""The example project, built by real dbt on DuckDB and on Postgres, with the one line."""

import re
import subprocess
import sys
from types import SimpleNamespace
from urllib.parse import urlsplit

import dagster as dg
import pandas as pd
import pytest
from dagster_dbt import DbtCliResource

import sentinel_dagster as sentinel
from sentinel_dagster.orchestration.capture.stored import dbt_adapter
from tests.orchestration.alerts.sites import Site
from tests.support import cli
from tests.support.dbt import copy_of_example, imported, parse
from tests.support.instances import sqlite_instance
from tests.support.projects import catch_up, checks, run

TABLES = ["customer_history", "orders", "raw_customers", "raw_orders", "revenue"]
PASSWORD = "correct-horse"
PROFILE = """
shop:
  target: parsed
  outputs:
    parsed: &postgres
      {{type: postgres, host: 127.0.0.1, port: {port}, user: postgres, password: {password}, dbname: postgres,
       schema: shop_parsed}}
    built: {{<<: *postgres, schema: shop_built}}
    broken: {{<<: *postgres, dbname: {password}}}
"""


def opened(folder, instance, **resource):
    definitions = imported(folder / "definitions.py")
    resources = {"dbt": DbtCliResource(definitions.shop, **resource)}
    site = Site(instance, [definitions.shop_assets], resources=resources)
    return SimpleNamespace(folder=folder, instance=instance, site=site, demo=imported(folder / "demo.py"))


@pytest.fixture(scope="module")
def duckdb(dbt_on_path, tmp_path_factory):
    """As the example's script leaves it."""
    folder = copy_of_example(tmp_path_factory.mktemp("duckdb"))
    ran = subprocess.run([sys.executable, folder / "demo.py"], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    with dg.DagsterInstance.from_config(str(folder / ".demo")) as instance:
        shop = opened(folder, instance)
        shop.printed = ran.stdout
        yield shop


@pytest.fixture(scope="module")
def postgres(dbt_on_path, postgres_server, tmp_path_factory):
    """The same four days. The manifest is of another target than the runs, as where it is made for an image."""
    folder = copy_of_example(tmp_path_factory.mktemp("postgres"))
    (folder / "profiles.yml").write_text(PROFILE.format(port=urlsplit(postgres_server).port, password=PASSWORD))
    demo = imported(folder / "demo.py")
    demo.deliver(demo.usual_orders(1))
    parse(folder)
    with sqlite_instance(folder / ".demo") as instance:
        shop = opened(folder, instance, target="built")
        for orders in (*map(demo.usual_orders, (1, 2, 3)), demo.bad_orders(4)):
            demo.deliver(orders)
            assert run(shop.site.defs, instance).success
        yield shop


@pytest.fixture(params=["duckdb", "postgres"])
def shop(request):
    return request.getfixturevalue(request.param)


def day(shop, asset, number):
    return sentinel.history(shop.instance, asset)[-number]


def check_again(shop):
    return shop.site.defs.resolve_job_def("sentinel_catch_up_job").execute_in_process(instance=shop.instance)


def test_the_example_prints_findings_on_the_bad_day_alone(duckdb):
    usual, _, bad = duckdb.printed.partition("Day 4: dbt build passed.\n")
    assert usual.splitlines() == [f"Day {number}: dbt build passed." for number in (1, 2, 3)]
    assert re.search(r"HIGH +orders: amount is about 100 times", bad)


def test_every_table_seed_and_snapshot_is_measured_in_full_and_a_view_by_its_schema(shop):
    assets = cli.sentinel("coverage", "--json", cwd=shop.folder, home=shop.folder / ".demo").json["assets"]
    expected = dict.fromkeys(TABLES, ("full", None)) | {"stg_orders": ("schema", 'Policy(scan="full")')}
    assert {each["asset"]: (each["measured"], each["advice"]) for each in assets} == expected
    orders = day(shop, "orders", 1).profile
    assert (orders.rows, orders.key) == (len(shop.demo.usual_orders(1)), ("order_id",))
    built = shop.instance.fetch_materializations(dg.AssetKey("orders"), 1, ascending=True).records[0]
    assert orders.seconds == built.asset_materialization.metadata["Execution Duration"].value


def test_nulls_a_changed_unit_and_lost_rows_that_no_dbt_test_sees_are_caught(shop):
    assert not any(day(shop, asset, number).anomalies for asset in TABLES for number in (1, 2, 3))
    found = {(anomaly.check, anomaly.column) for anomaly in day(shop, "orders", 4).anomalies}
    assert found == {("nulls", "channel"), ("distribution", "amount"), ("volume", None)}
    assert not day(shop, "raw_customers", 4).anomalies


def test_a_doubled_seed_that_fails_a_test_downstream_alerts_with_the_seed_as_origin(shop):
    site = shop.site
    shop.instance.delete_run(day(shop, "orders", 4).run_id)
    site.tick()
    shop.demo.deliver(pd.concat([shop.demo.usual_orders(5)] * 2))
    assert not run(site.defs, shop.instance).success
    site.tick()
    assert not site.inbox
    assert [each.success for each in catch_up(site.defs, shop.instance)] == [True]
    site.tick()
    assert site.inbox.events == [("opened", "raw_orders")]
    below = [each.finding.message for each in site.inbox[0].symptoms if each.asset == "orders"]
    assert f"The check unique_orders_order_id failed on {len(shop.demo.usual_orders(5)):,} rows." in below
    assert {anomaly.check for anomaly in day(shop, "raw_orders", 5).anomalies} == {"volume", "duplicates"}


def test_any_other_adapter_is_read_through_its_cursor(postgres, monkeypatch):
    direct = sentinel.history(postgres.instance, "orders", limit=1)[0].profile
    monkeypatch.setattr(dbt_adapter, "_PLAIN_HANDLES", ())
    statements = []
    execute = dbt_adapter.AdapterConnection.execute
    monkeypatch.setattr(
        dbt_adapter.AdapterConnection, "execute", lambda self, sql: (statements.append(sql), execute(self, sql))
    )
    check_again(postgres)
    assert statements and sentinel.history(postgres.instance, "orders", limit=1)[0].profile == direct


def test_a_connection_that_fails_is_a_warning_without_the_password(postgres, memory, capfd):
    shop = opened(postgres.folder, memory, target="broken")
    memory.report_runless_asset_event(dg.AssetMaterialization("orders"))
    result = check_again(shop)
    volume = checks(result, "orders")["volume"]
    assert result.success and not volume.passed and "does not exist" in volume.description
    assert PASSWORD not in repr(memory.all_logs(result.run_id)) + "".join(capfd.readouterr())
