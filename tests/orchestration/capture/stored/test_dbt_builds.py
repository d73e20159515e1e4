"""The example project, built by real dbt on DuckDB and on Postgres, with the one line."""

import re
import subprocess
import sys
from contextlib import closing
from datetime import UTC, date, datetime, timedelta
from types import SimpleNamespace
from urllib.parse import urlsplit

import dagster as dg
import pandas as pd
import psycopg2
import pytest
from dagster_dbt import DbtCliResource

import sentinel_dagster as sentinel
from sentinel_dagster.orchestration.capture.stored import dbt_adapter
from sentinel_dagster.orchestration.store.reserved import STATE
from tests.orchestration.alerts.sites import Site
from tests.support import cli
from tests.support.dbt import EXAMPLE, FOUND_IN_EXAMPLE, copy_of_example, imported, load_by_sql, parse
from tests.support.instances import sqlite_instance
from tests.support.projects import catch_up, checks, run

TABLES = [*FOUND_IN_EXAMPLE, "customer_history"]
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
    return SimpleNamespace(folder=folder, instance=instance, site=site, loader=imported(folder / "loader.py"))


@pytest.fixture(scope="module")
def duckdb(dbt_on_path, tmp_path_factory):
    """As the example's script leaves it."""
    folder = copy_of_example(tmp_path_factory.mktemp("duckdb"))
    ran = subprocess.run([sys.executable, folder / "demo.py"], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    with dg.DagsterInstance.from_config(str(folder / ".demo")) as instance:
        instance.wipe_assets([STATE])  # The tests' sensor starts afresh.
        shop = opened(folder, instance)
        shop.printed = ran.stdout
        shop.today = date.fromisoformat(re.search(r"up to ([\d-]+)", ran.stdout)[1]) + timedelta(3)
        yield shop


@pytest.fixture(scope="module")
def postgres(dbt_on_path, postgres_server, tmp_path_factory):
    """The same three loads. The manifest is of another target than the runs, as where it is made for an image."""
    folder = copy_of_example(tmp_path_factory.mktemp("postgres"))
    (folder / "profiles.yml").write_text(PROFILE.format(port=urlsplit(postgres_server).port, password=PASSWORD))
    loader, today = imported(folder / "loader.py"), datetime.now(UTC).date()
    loader.export(loader.delivery(today, age=3)[1], folder)
    parse(folder)
    with sqlite_instance(folder / ".demo") as instance:
        shop = opened(folder, instance, target="built")
        shop.today = today
        for age in (3, 2, 1):
            tables, customers = loader.delivery(today, age)
            with closing(psycopg2.connect(f"{postgres_server}/postgres")) as connection, connection:
                load_by_sql(tables, connection.cursor().execute, is_postgres=True)
            loader.export(customers, folder)
            assert run(shop.site.defs, instance).success
        yield shop


@pytest.fixture(params=["duckdb", "postgres"])
def shop(request):
    return request.getfixturevalue(request.param)


def build(shop, asset, number):
    return sentinel.history(shop.instance, asset)[-number]


def check_again(shop):
    return shop.site.defs.resolve_job_def("sentinel_catch_up_job").execute_in_process(instance=shop.instance)


def test_the_example_prints_that_dbts_tests_pass_and_an_alert_at_each_origin_with_its_days(duckdb):
    builds, *alerts = duckdb.printed.split("-" * 80 + "\n")
    assert re.findall(r"4 of dbt's 4 tests pass, and (\w+) of", builds) == ["none", "none", "5"]
    alerts = {alert.splitlines()[0]: alert for alert in alerts}
    bad_day = alerts.pop("HIGH: raw/orders (nulls, distribution)")
    join, restated = alerts.pop("HIGH: customers (references)"), alerts.pop("MEDIUM: raw/refunds (restatement)")
    assert not alerts
    assert f"amount is about 100 times its usual size in {duckdb.today - timedelta(1)}" in bad_day
    assert f"{duckdb.today - timedelta(36)} to {duckdb.today - timedelta(30)} is 20% higher" in restated
    assert "customers has lost 20 values of customer_id" in join and "null" not in join
    assert f" to {duckdb.today - timedelta(2)} lost 970 rows" in join


def test_a_scan_of_the_example_names_the_old_bad_day_and_its_source(duckdb):
    found = cli.sentinel("scan", "--json", cwd=duckdb.folder).json["bad_days"]
    assert {each["table"] for each in found} == {"raw.orders"}
    assert [str(duckdb.today - timedelta(45))] * 2 in [each["days"] for each in found]


@pytest.mark.parametrize("start", ["2024-03-01T00:00:01", "2024-06-30T12:00", "2024-12-31T23:59:45"])
def test_the_examples_sources_fail_alike_on_any_date_and_across_midnight(start):
    loader, start = imported(EXAMPLE / "loader.py"), datetime.fromisoformat(start).replace(tzinfo=UTC)
    for name in ("orders", "refunds"):
        watch, found = sentinel.Sentinel(), []
        for number, age in enumerate((3, 2, 1)):
            table = loader.delivery(start.date(), age)[0][name]
            batch = watch.record(table, at=start + timedelta(seconds=10 * number))
            found.append({(anomaly.check, anomaly.column) for anomaly in batch.anomalies})
        assert found == [set(), set(), FOUND_IN_EXAMPLE[f"raw/{name}"] - {("references", "customer_id")}]


def test_every_source_table_seed_and_snapshot_is_measured_in_full_and_a_view_by_its_schema(shop):
    assets = cli.sentinel("coverage", "--json", cwd=shop.folder, home=shop.folder / ".demo").json["assets"]
    expected = dict.fromkeys(TABLES, ("full", None)) | {"stg_orders": ("schema", 'Policy(scan="full")')}
    assert {each["asset"]: (each["measured"], each["advice"]) for each in assets} == expected
    orders = build(shop, "orders", 1).profile
    assert (orders.rows, orders.key) == (len(shop.loader.delivery(shop.today, 3)[0]["orders"]), ("order_id",))
    built = shop.instance.fetch_materializations(dg.AssetKey("orders"), 1, ascending=True).records[0]
    assert orders.seconds == built.asset_materialization.metadata["Execution Duration"].value


def test_nulls_a_changed_unit_a_restatement_and_lost_rows_that_no_dbt_test_sees_are_caught(shop):
    assert not any(build(shop, asset, number).anomalies for asset in TABLES for number in (1, 2))
    found = {asset: {(f.check, f.column) for f in build(shop, asset, 3).anomalies} for asset in FOUND_IN_EXAMPLE}
    assert found == FOUND_IN_EXAMPLE


def test_a_doubled_seed_that_fails_a_test_downstream_alerts_with_the_seed_as_origin(shop):
    site = shop.site
    shop.instance.delete_run(build(shop, "orders", 3).run_id)
    site.tick()
    customers = shop.loader.delivery(shop.today, age=2)[1]
    shop.loader.export(pd.concat([customers] * 2), shop.folder)
    assert not run(site.defs, shop.instance).success
    site.tick()
    assert not site.inbox
    assert [each.success for each in catch_up(site.defs, shop.instance)] == [True]
    site.tick()
    # The faults in the sources are still there.
    assert sorted(site.inbox.events) == [("opened", asset) for asset in ("customers", "raw/orders", "raw/refunds")]
    (alert,) = (each for each in site.inbox if each.asset == "customers")
    below = [each.finding.message for each in alert.symptoms if each.asset == "orders"]
    assert f"The check unique_orders_order_id failed on {build(shop, 'raw/orders', 3).profile.rows:,} rows." in below
    assert {anomaly.check for anomaly in build(shop, "customers", 4).anomalies} == {"volume", "duplicates"}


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
