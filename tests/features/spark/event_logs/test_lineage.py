"""From a plan's text to datasets, and from datasets to assets. Real plans are read in test_real_spark.py."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sentinel_dagster.features.spark.analysis.asset_matcher import AssetMatcher
from sentinel_dagster.features.spark.event_logs.application import Dataset
from sentinel_dagster.features.spark.event_logs.plans import query_of

ASSETS = ["bronze/orders", "silver/orders", "users", "gold/daily", "data", "warehouse/crm/leads"]


def location(text):
    return f"Format: Parquet, Location: {text}, PartitionFilters: [], ReadSchema: struct<id:int>"


@pytest.mark.parametrize(
    ("name", "text", "reads"),
    [
        ("Scan parquet spark_catalog.db.t", location("CatalogFileIndex(1 paths)[s3a://b/t]"), {"db.t"}),
        ("Scan parquet db.`odd name`", "", {"db.odd name"}),
        ("Scan hive spark_catalog.db.t", "", {"db.t"}),
        ("BatchScan lake.hr.staff", "", {"lake.hr.staff"}),
        ("Scan JDBC v1 Relation from v2 scan pg.public.t", "", {"pg.public.t"}),
        ("Scan JDBCRelation(public.t) [numPartitions=1] ", "", {"public.t"}),
        ("Scan JDBCRelation((select * from t where name = 'ada') SPARK_GEN_SUBQ_0) [numPartitions=1] ", "", set()),
        (
            "Scan parquet ",
            location("InMemoryFileIndex(2 paths)[s3a://k:secret@b/t/day=1, hdfs://n/u]"),
            {"s3://b/t", "hdfs://n/u"},
        ),
        ("Scan text ", location("InMemoryFileIndex[file:/in/part-0001.csv]"), {"/in"}),
        ("Scan parquet ", location("InMemoryFileIndex(1 paths)[file:/a/path/that/was/cu..."), set()),
        ("Scan json ", location("DeltaLogFileIndex[gs://b/t/_delta_log/0001.json]"), set()),
        ("Scan ExistingRDD", "", set()),
        ("Scan OneRowRelation", "", set()),
        ("InMemoryTableScan", "", set()),
        ("Filter", "(note = Location: Index[s3://b/literal])", set()),
    ],
)
def test_a_scan_gives_its_table_or_paths_and_nothing_else(name, text, reads):
    assert set(map(str, query_of("", [(name, text)]).reads)) == reads


@pytest.mark.parametrize(
    ("name", "text", "written"),
    [
        (
            "Execute InsertIntoHadoopFsRelationCommand",
            "file:/w/t, false, Parquet, [], Append, `spark_catalog`.`db`.`t`",
            "db.t",
        ),
        ("Execute InsertIntoHiveTable", "Arguments: `db`.`t`, org.apache.hadoop.hive.ql.io.orc.OrcSerde", "db.t"),
        ("AppendData", "Arguments: IcebergWrite(table=lake.hr.staff, format=PARQUET)", "lake.hr.staff"),
        ("CreateTableAsSelect", "Arguments: org.example.Catalog@1f353b12, APP.T2, Project [id#4L]", "app.t2"),
        ("SaveIntoDataSourceCommand", "Arguments: Source@d1d, [password=x, path=s3a://b/t], Overwrite", "s3://b/t"),
    ],
)
def test_a_write_gives_its_target(name, text, written):
    assert list(map(str, query_of("", [(name, text)]).writes)) == [written]


@pytest.mark.parametrize(("first", "is_cut"), [("s3://b/one", True), ("s3://b/one/day=1", False)])
def test_paths_that_a_plan_leaves_out_are_noted_unless_they_are_more_partitions(first, is_cut):
    description = f"== Physical Plan ==\n\n(1) Scan parquet \nLocation: InMemoryFileIndex [{first}, ... 2 entries]\n"
    query = query_of(description, [])

    assert (set(map(str, query.reads)), query.paths_cut) == ({"s3://b/one"}, is_cut)


@given(
    st.lists(st.sampled_from(["Scan parquet ", "Location: I[", "]", "...", ", ", "s3:/", "/", "`", "\n(1) ", "=", "a"]))
)
def test_no_text_breaks_the_reading_of_a_plan(pieces):
    text = "".join(pieces)
    query = query_of(text, [(text, text), ("Scan parquet ", text), ("InsertIntoHadoopFsRelationCommand", text)])

    assert all(AssetMatcher(ASSETS).assets_of(dataset) <= set(ASSETS) for dataset in query.reads | query.writes)


@pytest.mark.parametrize(
    ("name", "assets"),
    [
        ("spark_catalog.Bronze.ORDERS", {"bronze/orders"}),
        ("unity.silver.orders", {"silver/orders"}),
        ("default.silver_orders", {"silver/orders"}),
        ("app.users", {"users"}),
        ("crm.leads", {"warehouse/crm/leads"}),
        ("default.daily", {"gold/daily"}),
        ("default.orders", set()),
        ("legacy.orders", set()),
        ("s3a://lake/bronze/orders/day=1/part-0.parquet", {"bronze/orders"}),
        ("file:/warehouse/silver.db/orders", {"silver/orders"}),
        ("/lake/gold/daily/2024-01-01.parquet", {"gold/daily"}),
        ("/lake/users.parquet", {"users"}),
        ("/data/landing/clicks", set()),
        ("/landing/daily.csv", set()),
    ],
)
def test_a_name_finds_its_asset_and_a_mere_likeness_does_not(name, assets):
    assert AssetMatcher(ASSETS).assets_of(Dataset.named(name)) == assets


def test_a_likeness_is_enough_for_a_dependency_and_a_name_is_not_for_an_asset_downstream():
    matcher = AssetMatcher(ASSETS)

    assert matcher.assets_of(Dataset.named("/lake/orders/eu"), expected={"bronze/orders"}) == {"bronze/orders"}
    assert matcher.assets_of(Dataset.named("legacy.orders"), expected={"bronze/orders"}) == set()
    assert matcher.assets_of(Dataset.named("/landing/users.csv"), unlikely={"users"}) == set()


def test_a_stated_place_wins_over_a_name_and_covers_what_lies_below_it():
    matcher = AssetMatcher(
        ASSETS, stated=[("data", Dataset.named("prod.app.users")), ("users", Dataset.named("s3://b/u"))]
    )

    assert matcher.assets_of(Dataset.named("app.users")) == {"data"}
    assert matcher.assets_of(Dataset.named("s3a://b/u/v2")) == {"users"}
    assert matcher.assets_of(Dataset.named("s3://b/unrelated")) == set()


def test_a_partitions_value_is_never_kept_with_a_path():
    assert (
        Dataset.of(path="s3://lake/users/email=ada@x.org/data_0.parquet").path
        == "s3://lake/users/email=…/data_0.parquet"
    )
    assert Dataset.of(path="s3://lake/users/email=ada@x.org/part-0.parquet").path == "s3://lake/users"
