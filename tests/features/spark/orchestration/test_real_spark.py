"""The checks on a real Spark. Every test here shares the one JVM of its process."""

import json
import os
import re
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import dagster as dg
import pytest
import requests

import sentinel_dagster as sentinel
from sentinel_dagster import Policy, SparkBudget
from sentinel_dagster.features.spark.analysis.workload import whole_application
from sentinel_dagster.features.spark.event_logs.event_log import read_log
from sentinel_dagster.features.spark.orchestration.observed import observed_edges
from tests.support.machine import free_port, need, wait_for
from tests.support.receivers import Receiver
from tests.support.spark import SMALL, local_session, need_spark_4

dagster_pyspark = pytest.importorskip("dagster_pyspark")
PySparkResource, LazyPySparkResource = dagster_pyspark.PySparkResource, dagster_pyspark.LazyPySparkResource

WATCHED = Policy(spark=SparkBudget(max_runtime=600))


@pytest.fixture
def spark():
    return local_session()


@pytest.fixture
def no_session():
    """A JVM with no session. Started by the shared one, so that a test's settings don't become the JVM's own."""
    local_session().stop()
    yield
    local_session().stop()


@pytest.fixture
def database(spark, tmp_path):
    """A database named `bronze`."""
    spark.sql(f"create database bronze location '{tmp_path}/bronze.db'")
    yield
    spark.sql("drop database bronze cascade")


def logging_to(folder):
    folder.mkdir(exist_ok=True)
    return {**SMALL, "spark.eventLog.enabled": "true", "spark.eventLog.dir": str(folder)}


def one_job(spark, tasks):
    spark.range(100, numPartitions=tasks).write.format("noop").mode("overwrite").save()


class ParquetManager(dg.ConfigurableIOManager):
    folder: str

    def handle_output(self, context, frame):
        frame.write.mode("overwrite").parquet(str(Path(self.folder, *context.asset_key.path)))

    def load_input(self, context):
        return local_session().read.parquet(str(Path(self.folder, *context.asset_key.path)))


@contextmanager
def history_server(logs):
    import pyspark

    port = free_port()
    options = f"-Dspark.history.fs.logDirectory={logs} -Dspark.history.ui.port={port} "
    environment = {
        **os.environ,
        "SPARK_HOME": str(Path(pyspark.__file__).parent),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_HISTORY_OPTS": options + SMALL["spark.driver.extraJavaOptions"],
    }
    command = [f"{environment['SPARK_HOME']}/bin/spark-class", "org.apache.spark.deploy.history.HistoryServer"]
    url = f"http://127.0.0.1:{port}"

    def applications():
        with suppress(requests.ConnectionError):
            response = requests.get(f"{url}/api/v1/applications", timeout=60)
            return response.ok and response.json()

    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            yield url, wait_for(applications, 240)[0]["id"]
        finally:
            server.kill()


def test_a_skewed_join_breaches_with_the_history_servers_spill_and_its_balanced_twin_passes(run, no_session, tmp_path):
    def join(spark, key):
        facts = spark.range(600_000, numPartitions=8).selectExpr(f"{key} as key", "id")
        names = spark.range(10_000, numPartitions=2).selectExpr("id as key", "md5(string(id)) as name")
        facts.join(names, "key").write.format("noop").mode("overwrite").save()

    @dg.asset
    def balanced(pyspark: PySparkResource) -> None:
        join(pyspark.spark_session, "id % 10000")

    @dg.asset(deps=[balanced])
    def skewed(pyspark: PySparkResource) -> None:
        join(pyspark.spark_session, "if(id % 20 = 0, id % 10000, 0)")

    config = {
        **logging_to(tmp_path / "logs"),
        "spark.master": "local[2]",
        "spark.sql.shuffle.partitions": "8",
        "spark.sql.adaptive.enabled": "false",
        "spark.sql.autoBroadcastJoinThreshold": "-1",
        "spark.testing.memory": "40000000",
        "spark.testing.reservedMemory": "0",
        "spark.buffer.pageSize": "1m",
    }
    budget = SparkBudget(max_skew=2, max_spill_gb=0.001, max_failed_task_rate=0, report=tmp_path / "reports")
    done = run(
        [balanced, skewed], resources={"pyspark": PySparkResource(spark_config=config)}, policy=Policy(spark=budget)
    )
    local_session().stop()

    assert done.result.success
    assert done.check("balanced").passed, done.check("balanced").description
    findings = done.findings("skewed")
    assert [findings[name].status for name in budget.limits] == ["fail", "fail", "pass"], findings
    assert "salt the hot key" in findings["max_skew"].message
    reports = [json.loads(Path(done.number(asset, "report")).read_text()) for asset in ("balanced", "skewed")]
    assert [[stage["id"] for stage in report["stages"]] for report in reports] == [[0, 1, 2], [3, 4, 5]]

    with history_server(tmp_path / "logs") as (url, app_id):
        stages = requests.get(f"{url}/api/v1/applications/{app_id}/stages", timeout=120).json()
        downloaded = whole_application(read_log(f"{url}/history/{app_id}/jobs/"))
    worst = max(stages, key=lambda stage: stage["memoryBytesSpilled"])
    assert findings["max_spill_gb"].value * 2**30 == worst["memoryBytesSpilled"] > 0
    assert findings["max_spill_gb"].evidence["stage"] == findings["max_skew"].evidence["stage"] == str(worst["stageId"])
    # The live session and the log give the very same stages.
    live = [(stage["totals"], stage["skew"]) for report in reports for stage in report["stages"]]
    assert live == [(stage.totals._asdict(), stage.skew) for stage in downloaded.stages]
    assert not downloaded.gaps


def test_steps_that_share_a_lazy_session_each_get_their_own_jobs_and_their_threads(run, no_session):
    @dg.asset
    def first(lazy: LazyPySparkResource) -> None:
        one_job(lazy.spark_session, tasks=3)

    @dg.asset(deps=[first])
    def second(lazy: LazyPySparkResource):
        lazy.spark_context.setJobGroup("mine", "the user's own group")
        one_job(lazy.spark_session, tasks=5)
        thread = threading.Thread(target=one_job, args=(lazy.spark_session, 2))
        thread.start()
        thread.join()
        return dg.MaterializeResult()

    done = run([first, second], resources={"lazy": LazyPySparkResource(spark_config=SMALL)}, policy=WATCHED)

    assert [(done.number(a, "jobs"), done.number(a, "tasks")) for a in ("first", "second")] == [(1, 3), (2, 7)]
    assert not list(local_session().sparkContext.getJobTags())
    assert local_session().conf.get("spark.sql.maxMetadataStringLength") == "100"


def test_runs_that_overlap_in_one_session_are_told_apart_by_their_tags(run, spark, tmp_path):
    both, tasks_seen = threading.Barrier(2, timeout=120), {}

    def run_one(tasks):
        @dg.asset(name=f"with_{tasks}")
        def asset() -> None:
            both.wait()
            one_job(spark, tasks)
            both.wait()

        with dg.DagsterInstance.ephemeral(tempdir=str(tmp_path)) as instance:
            tasks_seen[tasks] = run([asset], policy=WATCHED, instance=instance).number(f"with_{tasks}", "tasks")

    threads = [threading.Thread(target=run_one, args=(tasks,)) for tasks in (2, 3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()

    assert tasks_seen == {2: 2, 3: 3}


def test_the_io_managers_write_counts_and_our_profiling_does_not(run, spark, tmp_path):
    @dg.asset(key_prefix="bronze")
    def orders():
        return spark.range(100, numPartitions=3)

    @dg.asset(ins={"orders": dg.AssetIn(orders.key)})
    def attached(context, orders) -> None:
        sentinel.attach(context, spark.read.schema("id long").parquet(str(tmp_path / "bronze/orders")))
        one_job(spark, tasks=2)

    done = run([orders, attached], resources={"io_manager": ParquetManager(folder=str(tmp_path))}, policy=WATCHED)

    assert [sentinel.history(done.instance, a)[0].profile.rows for a in ("bronze/orders", "attached")] == [100, 100]
    assert not sentinel.history(done.instance, "bronze/orders")[0].profile.notes, "it was read back, not run again"
    assert (done.number("bronze/orders", "jobs"), done.number("bronze/orders", "tasks")) == (1, 3)
    assert done.check("bronze/orders", "lineage").description.endswith(f"wrote {tmp_path}/bronze/orders.")
    assert done.number("attached", "reads", "lineage") == 0


def test_the_jobs_of_every_op_in_a_graph_asset_count(run, spark):
    @dg.op(out=dg.Out(dg.Nothing))
    def prepare():
        one_job(spark, tasks=2)

    @dg.op(ins={"ready": dg.In(dg.Nothing)})
    def finish():
        one_job(spark, tasks=3)
        return 1

    @dg.graph_asset
    def built():
        return finish(prepare())

    assert run([built], policy=WATCHED).number("built", "tasks") == 5


def test_a_retried_step_is_judged_on_its_last_attempt(run, spark):
    @dg.asset(retry_policy=dg.RetryPolicy(max_retries=1))
    def flaky(context) -> None:
        one_job(spark, tasks=2 + context.retry_number)
        assert context.retry_number

    assert run([flaky], policy=WATCHED).number("flaky", "tasks") == 3


def test_a_failed_task_is_named_by_its_exception_and_not_by_the_data_that_it_quotes(run, spark):
    @dg.asset
    def careless() -> None:
        with suppress(Exception):
            spark.range(1).selectExpr("raise_error('ada@example.com')").collect()

    done = run([careless], policy=Policy(spark=SparkBudget(max_failed_task_rate=0.1)))

    assert re.search(r"1 of 1 task fail \([\w.]+RuntimeException\)", done.check("careless").description)
    assert "ada@" not in str(done.instance.all_logs(done.result.run_id))


def test_an_undeclared_read_through_sql_is_caught_and_puts_the_reader_at_risk(run, spark, database, instance):
    rows = {"orders": 10}

    @dg.asset(key_prefix="bronze")
    def orders():
        spark.range(10).write.mode("overwrite").saveAsTable("bronze.orders")
        return dg.MaterializeResult(metadata={"dagster/row_count": rows["orders"]})

    @dg.asset(key_prefix="bronze")
    def users() -> None:
        spark.range(10).write.mode("overwrite").saveAsTable("bronze.users")

    @dg.asset(deps=[users])
    def revenue() -> None:
        spark.sql("select * from bronze.users where id in (select id from bronze.orders where id <> 4242424)").collect()

    @dg.asset(deps=[revenue])
    def dashboard() -> None: ...

    assets, options = [orders, users, revenue, dashboard], {"overrides": {"revenue": Policy(lineage=True)}}
    run(assets, selection=["bronze/orders", "bronze/users"], instance=instance, **options)
    assert observed_edges(instance) == []
    done = run(assets, selection=["revenue"], instance=instance, **options)

    lineage = done.check("revenue", "lineage")
    assert (lineage.passed, lineage.severity) == (False, dg.AssetCheckSeverity.WARN)
    assert lineage.description.startswith("The step read bronze/orders (as bronze.orders), which isn't a declared")
    assert observed_edges(instance) == [("bronze/orders", "revenue")]
    assert "4242424" not in str(done.instance.all_logs(done.result.run_id))

    rows["orders"] = 0
    run(assets, selection=["bronze/orders"], instance=instance, **options)
    with Receiver() as webhook:
        defs = sentinel.monitor(dg.Definitions(assets=assets), channels=[sentinel.Webhook(url=webhook.url)], **options)
        context = dg.build_sensor_context(instance=instance, definitions=defs, last_sensor_start_time=time.time())
        defs.resolve_sensor_def("sentinel_alerts").evaluate_tick(context)
    (alert,) = (body for body in webhook.received if body["asset"] == "bronze/orders")
    assert alert["at_risk"] == ["revenue", "dashboard"]
    assert alert["impact"][0]["observed"]


def test_every_kind_of_read_and_write_is_found_live_and_in_the_log(run, no_session, tmp_path):
    from pyspark.sql import SparkSession

    spark = SparkSession.builder.config(map=logging_to(tmp_path / "logs")).getOrCreate()
    deep = tmp_path / ("deep/" * 25)
    derby = {"url": "jdbc:derby:memory:sentinel;create=true", "properties": {"password": "hunter2"}}
    spark._jvm.System.setProperty("derby.stream.error.file", str(tmp_path / "derby.log"))
    spark.sql(f"create database db location '{tmp_path}/db'")

    @dg.asset
    def everything() -> None:
        rows = spark.range(4).selectExpr("id", "id % 2 as day")
        rows.write.saveAsTable("db.saved")
        rows.write.partitionBy("day").parquet(f"{deep}/a, b")
        rows.write.parquet(f"{deep}/second")
        rows.write.jdbc(table="people", **derby)
        spark.sql("create table db.copied using parquet as select * from db.saved")
        spark.sql("create view db.seen as select * from db.copied")
        spark.table("db.seen").cache().count()
        spark.read.parquet(f"{deep}/a, b/day=0").count()
        spark.read.parquet(f"{tmp_path}/db/saved", f"{deep}/second").count()
        spark.read.jdbc(table="people", **derby).count()

    done = run([everything], policy=Policy(spark=SparkBudget(report=tmp_path / "report.json")))
    spark.stop()

    text = (tmp_path / "report.json").read_text()
    live = {side: {item["table"] or item["path"] for item in json.loads(text)[side]} for side in ("reads", "writes")}
    logged = whole_application(read_log(str(tmp_path / "logs")))
    expected = {"db.saved", "db.copied", "people", f"{deep}/a, b", f"{deep}/second"}
    assert live["reads"] == live["writes"] == set(map(str, logged.reads)) == set(map(str, logged.writes)) == expected
    assert done.check("everything", "lineage").passed, "a step may read back what it wrote"
    assert "hunter2" not in text


def test_a_session_that_the_body_stops_is_inconclusive_until_its_log_folder_is_named(run, no_session, tmp_path):
    from pyspark.sql import SparkSession

    @dg.asset
    def tidy() -> None:
        with SparkSession.builder.config(map=logging_to(tmp_path / "logs")).getOrCreate() as spark:
            one_job(spark, tasks=2)

    blind = run([tidy], policy=WATCHED)
    for file in (tmp_path / "logs").rglob("*"):
        os.utime(file, (0, 0))
    logged = run([tidy], policy=Policy(spark=SparkBudget(max_runtime=600, log=tmp_path / "logs")))

    assert not blind.check("tidy").passed
    assert "no Spark session running in its process. Name its event log" in blind.check("tidy").description
    assert logged.check("tidy").passed, logged.check("tidy").description
    assert logged.number("tidy", "tasks") == 2


def test_jobs_that_spark_has_forgotten_make_a_budget_inconclusive(run, no_session):
    @dg.asset
    def long(pyspark: PySparkResource) -> None:
        for _ in range(5):
            one_job(pyspark.spark_session, tasks=1)

    forgetful = {**SMALL, "spark.ui.retainedJobs": "2", "spark.appStateStore.asyncTracking.enable": "false"}
    done = run([long], resources={"pyspark": PySparkResource(spark_config=forgetful)}, policy=WATCHED)

    assert done.findings("long")["max_runtime"].status == "unknown"
    assert "spark.ui.retainedJobs" in done.check("long").description


def test_a_spark_connect_step_gets_its_own_jobs_from_the_servers_log(run, no_session, tmp_path):
    need_spark_4()
    from pyspark.sql import SparkSession
    from pyspark.sql.connect.session import SparkSession as RemoteSession

    port = free_port()
    binding = {"spark.connect.grpc.binding.address": "127.0.0.1", "spark.connect.grpc.binding.port": str(port)}
    server = SparkSession.builder.config(map={**logging_to(tmp_path / "logs"), **binding}).getOrCreate()
    service = server._jvm.org.apache.spark.sql.connect.service.SparkConnectService
    service.start(server._jsc.sc())
    client = RemoteSession.builder.remote(f"sc://127.0.0.1:{port}").create()
    neighbour = RemoteSession.builder.remote(f"sc://127.0.0.1:{port}").create()

    @dg.asset
    def remote() -> None:
        one_job(client, tasks=3)
        one_job(neighbour, tasks=5)
        server._jsc.sc().listenerBus().waitUntilEmpty()

    try:
        done = run([remote], policy=Policy(spark=SparkBudget(max_runtime=600, log=f"{tmp_path}/logs/{{app_id}}")))
    finally:
        client.stop()
        neighbour.stop()
        service.stop(server._jvm.scala.Option.empty(), server._jvm.scala.Option.empty())

    assert done.check("remote").passed, done.check("remote").description
    assert done.number("remote", "tasks") == 3


def built_by_its_body():
    """The job of the next test, which each step's process loads by this name."""

    @dg.asset
    def own_session() -> None:
        one_job(local_session(), tasks=3)

    defs = sentinel.monitor(dg.Definitions(assets=[own_session], jobs=[dg.define_asset_job("all")]), policy=WATCHED)
    return defs.resolve_job_def("all")


def test_the_check_judges_a_session_that_lived_in_another_process(instance):
    need("java")
    with dg.execute_job(dg.reconstructable(built_by_its_body), instance) as result:
        (check,) = (e for e in result.get_asset_check_evaluations() if e.check_name == "sentinel_spark")
        pids = {event.pid for event in result.all_events if event.is_step_success}

    assert len(pids) == 2
    assert check.passed, check.description
    assert check.metadata["tasks"].value == 3
