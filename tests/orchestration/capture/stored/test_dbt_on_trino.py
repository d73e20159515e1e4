"""The example project, built by dbt-trino on a real server."""

import json
import shutil
from datetime import UTC, datetime

import dagster as dg
from dagster_dbt import DbtCliResource

import sentinel_dagster as sentinel
from tests.support.dbt import FOUND_IN_EXAMPLE, copy_of_example, imported, load_by_sql, parse
from tests.support.projects import run


def test_the_examples_faults_are_caught_on_trino(trino_port, dbt_on_path, instance, tmp_path):
    import trino

    folder = copy_of_example(tmp_path)
    shutil.rmtree(folder / "snapshots")  # The memory connector has no MERGE.
    target = {"type": "trino", "host": "127.0.0.1", "port": trino_port, "user": "dbt", "threads": 2}
    target |= {"database": "memory", "schema": "shop"}
    (folder / "profiles.yml").write_text(json.dumps({"shop": {"target": "a", "outputs": {"a": target}}}))
    loader, today = imported(folder / "loader.py"), datetime.now(UTC).date()
    loader.export(loader.delivery(today, age=3)[1], folder)
    parse(folder)
    project = imported(folder / "definitions.py")
    defs = sentinel.monitor(dg.Definitions([project.shop_assets], resources={"dbt": DbtCliResource(project.shop)}))
    cursor = trino.dbapi.connect("127.0.0.1", trino_port, user="loader", catalog="memory").cursor()
    for age in (3, 2, 1):
        tables, customers = loader.delivery(today, age)
        load_by_sql(tables, lambda sql: cursor.execute(sql).fetchall())
        loader.export(customers, folder)
        assert run(defs, instance).success
    for asset, expected in FOUND_IN_EXAMPLE.items():
        bad, *usual = sentinel.history(instance, asset)
        assert [(each.profile.scan, each.anomalies) for each in usual] == [("full", [])] * 2
        assert {(anomaly.check, anomaly.column) for anomaly in bad.anomalies} == expected
    assert sentinel.history(instance, "stg_orders")[0].profile.scan == "schema"
