"""The example project, built by dbt-trino on a real server."""

import json
import shutil

import dagster as dg
from dagster_dbt import DbtCliResource

import sentinel_dagster as sentinel
from tests.support.dbt import copy_of_example, imported, parse
from tests.support.projects import run


def test_the_examples_bad_day_is_caught_on_trino(trino_port, dbt_on_path, instance, tmp_path):
    folder = copy_of_example(tmp_path)
    shutil.rmtree(folder / "snapshots")  # The memory connector has no MERGE.
    target = {"type": "trino", "host": "127.0.0.1", "port": trino_port, "user": "dbt", "threads": 2}
    target |= {"database": "memory", "schema": "shop"}
    (folder / "profiles.yml").write_text(json.dumps({"shop": {"target": "a", "outputs": {"a": target}}}))
    demo = imported(folder / "demo.py")
    demo.deliver(demo.usual_orders(1))
    parse(folder)
    project = imported(folder / "definitions.py")
    defs = sentinel.monitor(dg.Definitions([project.shop_assets], resources={"dbt": DbtCliResource(project.shop)}))
    for orders in (*map(demo.usual_orders, (1, 2, 3)), demo.bad_orders(4)):
        demo.deliver(orders)
        assert run(defs, instance).success
    bad, *usual = sentinel.history(instance, "orders")
    assert [(each.profile.scan, each.anomalies) for each in usual] == [("full", [])] * 3
    found = {(anomaly.check, anomaly.column) for anomaly in bad.anomalies}
    assert found == {("nulls", "channel"), ("distribution", "amount"), ("volume", None)}
    assert sentinel.history(instance, "stg_orders")[0].profile.scan == "schema"
