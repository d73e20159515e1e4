"""What an alert says of the assets below, and of the cause."""

import dagster as dg
import pandas as pd

from sentinel_dagster.orchestration.alerts.enrich import compose
from tests.orchestration.alerts.sites import Site, blank, entry, many
from tests.support.incidents import failed
from tests.support.machine import free_port
from tests.support.receivers import Receiver, Reply

DAILY = dg.DailyPartitionsDefinition("2024-01-01")
MONTHLY = dg.MonthlyPartitionsDefinition("2024-01-01")


def materialized(site, asset, partition=None, **content):
    """Its storage id."""
    site.instance.store_event(entry(dg.AssetMaterialization(asset, partition=partition, **content)))
    return site.instance.fetch_materializations(dg.AssetKey(asset), limit=1).records[0].storage_id


def alert_of(site, asset, *findings, **more):
    site.judge(asset, *findings, **more)
    site.tick()
    return site.inbox[-1]


def made_from(**columns):
    deps = {name: [dg.TableColumnDep(*source.split("."))] for name, source in columns.items()}
    return {"dagster/column_lineage": dg.TableColumnLineage(deps)}


def test_each_asset_has_the_partitions_concerned_and_whether_it_consumed_them(memory):
    yesterday = dg.AssetDep("days", partition_mapping=dg.TimeWindowPartitionMapping(start_offset=-1, end_offset=-1))
    assets = [
        blank("days", partitions_def=DAILY),
        blank("same", partitions_def=DAILY, deps=["days"]),
        blank("lagged", partitions_def=DAILY, deps=[yesterday]),
        blank("months", partitions_def=MONTHLY, deps=["lagged"]),
        blank("whole", deps=["same"]),
    ]
    site = Site(memory, assets)
    bad = materialized(site, "days", "2024-01-31")
    for asset, partition in [
        ("same", "2024-01-31"),
        ("lagged", "2024-01-31"),
        ("months", "2024-02-01"),
        ("whole", None),
    ]:
        materialized(site, asset, partition)
    alert = alert_of(site, "days", failed(), partition="2024-01-31", storage_id=bad)
    assert [(each.asset, each.partitions, each.consumed) for each in alert.at_risk] == [
        ("lagged", ("2024-02-01",), False),
        ("same", ("2024-01-31",), True),
        ("months", ("2024-02-01",), False),
        ("whole", (), True),
    ]


def test_a_step_that_ended_after_the_bad_batch_but_read_the_one_before_has_not_consumed_it(memory):
    @dg.asset
    def slow(source) -> None:
        batches.append(materialized(site, "source"))

    batches = []
    site = Site(memory, [dg.asset(name="source")(lambda: 1), slow])
    site.run(checks=False)
    assert alert_of(site, "source", failed(), storage_id=batches[0]).at_risk[0].consumed is False


def test_a_failure_in_the_mapped_month_joins_and_one_in_another_month_does_not(memory):
    months = [blank(name, partitions_def=MONTHLY, deps=["days"]) for name in ("mapped", "other")]
    site = Site(memory, [blank("days", partitions_def=DAILY), *months])
    for asset, partition in {"days": "2024-02-08", "mapped": "2024-02-01", "other": "2024-01-01"}.items():
        site.judge(asset, failed(), partition=partition)
    site.tick()
    assert {each.asset: len(each.symptoms) for each in site.inbox} == {"days": 1, "other": 0}


def test_a_multi_partition_recovers_only_with_a_later_day_of_the_same_region(memory):
    grid = dg.MultiPartitionsDefinition({"day": DAILY, "region": dg.StaticPartitionsDefinition(["eu", "us"])})
    check = dg.asset_check(asset="a", name="sane")(lambda: dg.AssetCheckResult(passed=verdict))
    site = Site(memory, [blank("a", partitions_def=grid), blank("b")], checks=[check], selection="b")
    counts = []
    for partition, verdict in [("02|eu", False), ("03|us", True), ("01|eu", True), ("03|eu", True)]:  # noqa: B007
        site.run("a", partition_key=f"2024-01-{partition}")
        site.tick()
        counts.append(len(site.inbox))
    assert (counts, site.inbox[-1].partitions) == ([1, 1, 1, 2], ("2024-01-02|eu",))


def test_column_lineage_names_the_columns_hit_and_sets_apart_who_does_not_use_them(memory):
    assets = [
        blank("orders"),
        blank("revenue", deps=["orders"], metadata=made_from(total="orders.price", day="orders.day")),
        blank("counts", deps=["orders"]),
        blank("chart", deps=["counts"]),
        blank("opaque", deps=["orders"]),
    ]
    site = Site(memory, assets)
    materialized(site, "counts", metadata=made_from(day="orders.day"))
    alert = alert_of(site, "orders", failed("nulls", column="price"))
    assert {each.asset: each.columns for each in alert.at_risk} == {"opaque": (), "revenue": ("total",)}
    assert alert.unaffected == ("counts", "chart")
    assert len(alert_of(site, "orders", failed("volume")).at_risk) == 4


def test_an_edge_that_spark_was_seen_to_have_counts_and_is_marked(memory, monkeypatch):
    edges = [("a", "hidden"), ("a", "gone")]
    monkeypatch.setattr("sentinel_dagster.features.spark.orchestration.observed.observed_edges", lambda _: edges)
    assets = [blank("a"), blank("declared", deps=["a"]), blank("hidden"), blank("far", deps=["hidden"])]
    site = Site(memory, assets, overrides={"hidden": {"lineage": True}})
    at_risk = alert_of(site, "a", failed()).at_risk
    assert {each.asset: each.observed for each in at_risk} == {"declared": False, "hidden": True, "far": True}


def test_long_lists_are_cut_and_counted(memory):
    specs = [dg.AssetSpec("a"), *(dg.AssetSpec(f"b{n}", deps=["a"]) for n in range(1100))]
    site = Site(memory, [many(specs)], selection="a")
    alert = alert_of(site, "a", *(failed("nulls", column=f"c{n}", message=f"c{n} is null.") for n in range(250)))
    assert (len(alert.at_risk), alert.at_risk_left_out) == (1000, 100)
    assert (len(alert.findings), alert.findings_left_out) == (200, 50)


def test_without_the_webserver_the_alert_still_goes_with_its_links_and_says_what_is_missing(memory):
    url = f"http://127.0.0.1:{free_port()}/dagster"
    site = Site(memory, [dg.asset(key=["raw", "a"])(lambda: None)], webserver_url=f"{url}/")
    alert = alert_of(site, "raw/a", failed())
    assert alert.findings[0].url == f"{url}/assets/raw/a?view=checks&checkDetail=sentinel_volume"
    assert "the webserver could not be asked" in alert.notes[0]


def test_the_webservers_address_may_come_from_the_environment_and_its_login_is_in_no_message(memory, monkeypatch):
    site = Site(memory, [blank("a"), blank("b")], webserver_url=dg.EnvVar("DAGSTER_UI"))
    assert "DAGSTER_UI is not set" in alert_of(site, "a", failed()).notes[0]
    with Receiver(fault=lambda _: Reply(502)) as proxy:
        monkeypatch.setenv("DAGSTER_UI", proxy.url.replace("//", "//ana:hunter2@"))
        alert = alert_of(site, "b", failed())
    assert proxy.headers[0]["Authorization"].startswith("Basic ")
    assert alert.url.startswith(f"{proxy.url}/assets/b?")
    assert "hunter2" not in alert.model_dump_json()


def test_a_failure_in_working_out_the_impact_costs_only_the_impact(memory, monkeypatch):
    monkeypatch.setattr(compose, "impact_of", lambda *_, **__: 1 / 0)
    alert = alert_of(Site(memory, [blank("a")]), "a", failed())
    assert alert.notes == ("The assets at risk could not be worked out. ZeroDivisionError: division by zero.",)


def test_a_new_code_version_is_a_likely_cause_and_no_version_is_none(memory):
    def assets(version, rows):
        def table():
            return pd.DataFrame({"id": range(rows)})

        return [dg.asset(name="versioned", code_version=version)(table), dg.asset(name="plain")(table)]

    Site(memory, assets("1", 10)).run(checks=False)
    site = Site(memory, assets("2", 0))
    site.run()
    site.tick()
    assert {each.asset: each.causes for each in site.inbox} == {
        "versioned": ("The code version of versioned changed with this batch, from 1 to 2.",),
        "plain": (),
    }


def test_a_change_of_schema_upstream_is_a_likely_cause(memory):
    site = Site(memory, [dg.AssetSpec("raw"), blank("a", deps=["raw"])])
    for columns in ({"id": "int", "price": "float"}, {"id": "varchar", "cost": "float"}):
        schema = dg.TableSchema.from_name_type_dict(columns)
        materialized(site, "raw", metadata={"dagster/column_schema": schema})
        batch = materialized(site, "a")
    assert alert_of(site, "a", failed(), storage_id=batch).causes == (
        "The schema of raw, upstream, changed before this batch: "
        "id changed type from number to text, price (number) was dropped and cost (number) was added.",
    )


def test_what_the_schema_check_takes_for_no_change_is_no_cause(memory):
    site = Site(memory, [dg.AssetSpec("raw"), blank("a", deps=["raw"])])
    for columns in ({"day": "date"}, {"day": "timestamp"}):
        materialized(site, "raw", metadata={"dagster/column_schema": dg.TableSchema.from_name_type_dict(columns)})
        batch = materialized(site, "a")
    assert alert_of(site, "a", failed(), storage_id=batch).causes == ()
