"""The daily limits, and the one scan a day of a large table."""

import re
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import dagster as dg
import duckdb
import pytest
from dagster_duckdb import DuckDBResource
from google.auth.credentials import AnonymousCredentials
from google.cloud import bigquery

import sentinel_dagster as sentinel
from sentinel_dagster.channels.wording import plain_text
from sentinel_dagster.detection import judge, trimmed
from sentinel_dagster.orchestration.capture import bill
from sentinel_dagster.orchestration.capture.stored.dbt_adapter import limit_jobs
from sentinel_dagster.orchestration.definitions.registry import project_of
from sentinel_dagster.orchestration.store import spending
from sentinel_dagster.orchestration.store.history import History
from sentinel_dagster.orchestration.store.reserved import SPENDING
from sentinel_dagster.profiling.sql import engine
from sentinel_dagster.profiling.sql.metering import METER
from sentinel_dagster.records.batch import Batch
from sentinel_dagster.records.spending import Spending
from tests.orchestration.alerts.sites import Site
from tests.orchestration.alerts.test_summaries import summarize
from tests.profiling.sql.test_scans import BigQueryClient
from tests.support import cli
from tests.support.databases import connected
from tests.support.projects import checks, failed, monitored, orders, run

GB = 1 << 30


@pytest.fixture
def shop(tmp_path):
    """Makes definitions of tables that are each taken to hold 8,000 bytes."""
    path = str(tmp_path / "shop.duckdb")
    with duckdb.connect(path) as connection:
        connection.sql("create table t as select range as n from range(1000)")

    def definitions(names="a", **options):
        tables = [dg.asset(name=name, metadata={"sentinel": {"table": "t"}})(lambda: None) for name in names]
        return monitored(*tables, resources={"warehouse": DuckDBResource(database=path)}, **options)

    return definitions


def spent(defs, instance):
    return spending.SpendingLog(instance, project_of(defs), spending.today()).read()


def scans(instance, asset="a"):
    return [batch.profile.scan for batch in reversed(sentinel.history(instance, asset))]


def events(instance):
    return instance.fetch_observations(SPENDING, 1000).records


def test_a_large_table_is_scanned_once_a_day_and_its_budgets_wait_in_between(shop, memory, monkeypatch):
    monkeypatch.setattr(bill, "LARGE_BYTES", 7_999)
    defs = shop(policy={"max_null_rate": 0.1, "metrics": {"most": {"sql": "max(n)", "max": 5000}}})
    results = [run(defs, memory) for _ in range(2)]
    tomorrow = spending.today() + timedelta(1)
    monkeypatch.setattr(spending, "today", lambda: tomorrow)
    run(defs, memory)
    assert scans(memory) == ["full", "counts", "full"] and not any(map(failed, results))
    assert "only once a day" in checks(results[1])["volume"].description


def test_a_policy_that_asks_for_every_row_gets_every_scan(shop, memory, monkeypatch):
    monkeypatch.setattr(bill, "LARGE_BYTES", 7_999)
    for policy in ({}, {"scan": "full"}):
        run(shop(policy=policy), memory)
    assert scans(memory) == ["full", "full"]


def test_each_partition_has_its_own_scan_and_a_failed_one_does_not_count(shop, memory):
    step = bill.Bill(memory, project_of(shop()))

    def refusal(partition, must_scan=False, fails=False):
        with step.metering("a", [partition], must_scan=must_scan):
            found = METER.get().reserve(2 * GB)
            assert not fails
            return found

    with pytest.raises(AssertionError):
        refusal("monday", fails=True)
    assert [refusal("monday"), refusal("tuesday"), refusal("monday", must_scan=True)] == [None] * 3
    assert refusal("monday").scanned_today


@pytest.mark.parametrize("limit", [{"max_daily_scan_gb": 20_000 / GB}, {"max_daily_query_minutes": 1e-7}], ids=str)
def test_past_a_limit_tables_fall_back_to_the_catalog_across_runs(limit, shop, memory, monkeypatch):
    notices, [option] = [], limit
    monkeypatch.setattr(bill, "post_notice", lambda instance, notice: notices.append(notice))
    defs = shop("ab", **limit)
    first, second = run(defs, memory), run(defs, memory)
    assert scans(memory, "b") == ["counts", "counts"] and scans(memory)[1] == "counts"
    assert not failed(first) and not failed(second) and f"Raise {option}" in checks(second, "b")["volume"].description
    assert len(notices) == 1 and f"Raise {option}" in notices[0].text
    assert spent(defs, memory).gigabytes <= 20_000 / GB


def test_a_scan_that_times_out_is_the_days_scan_and_the_checks_go_on_warning(shop, memory, monkeypatch):
    tries, slow = [], "select sum(hash(range)) from range(1000000000000)"
    with monkeypatch.context() as patch:
        patch.setattr(engine, "count", lambda selection, *_: tries.append(1) or selection.database.run(slow))
        first, second = (run(shop(policy={"query_timeout": 1}), memory) for _ in range(2))
    assert len(tries) == 1 and failed(first) == failed(second) and "volume" in failed(second)
    assert "timed out today" in checks(second)["volume"].description
    assert not failed(run(shop(policy={"query_timeout": 60}), memory)) and scans(memory)[-1] == "full"


def test_an_assets_partitions_wait_once_three_have_timed_out(shop, memory):
    step = bill.Bill(memory, project_of(shop()))
    for hour in "123":
        with step.metering("a", [hour], must_scan=False):
            assert METER.get().reserve(0) is None
            METER.get().note_timeout()
    with pytest.raises(ValueError, match="timed out today"), step.metering("a", ["4"], must_scan=False):
        METER.get().reserve(0)


def test_a_table_that_alone_exceeds_the_limit_is_too_large_and_sends_no_notice(shop, memory, monkeypatch):
    notices, defs = [], shop(max_daily_scan_gb=10_000 / GB)
    monkeypatch.setattr(bill, "post_notice", lambda instance, notice: notices.append(notice))
    assert "too large to scan" in checks(run(defs, memory))["volume"].description
    assert (scans(memory), notices, spent(defs, memory).limit_reached) == (["counts"], [], False)


def test_concurrent_steps_share_the_limit_and_a_killed_one_has_paid(shop, memory):
    project = project_of(shop("ab"))
    one, other = bill.Bill(memory, project), bill.Bill(memory, project)
    assert one.spent() == other.spent()
    assert one.reserve("a", 60 * GB) is None  # It is killed here, and never calls `store`.
    assert "max_daily_scan_gb=100" in other.reserve("b", 60 * GB).reason
    assert other.reserve("b", 30 * GB) is None
    assert spent(shop("ab"), memory).bytes == {"a": 60 * GB, "b": 30 * GB, "": 0}
    assert spent(shop("c"), memory).gigabytes == 0  # Another code location has its own limit.


def test_spending_takes_few_small_events_and_a_step_reads_few_of_them(shop, memory, monkeypatch):
    monkeypatch.setattr(spending, "MAX_UNSUMMED", 5)
    defs = shop([f"t{n}" for n in range(100)])
    for _ in range(14):
        step = bill.Bill(memory, project_of(defs))
        for asset in project_of(defs).checks:
            step.add(asset, 1000, 0.01)
        step.store()
    assert len(events(memory)) <= 17 and max(len(str(e.asset_observation.metadata)) for e in events(memory)) < 1500
    read, stored_in = [], spending.stored_in
    monkeypatch.setattr(spending, "stored_in", lambda *given: read.append(1) or stored_in(*given))
    total = spent(defs, memory)
    assert (sum(total.bytes.values()), total.minutes) == (1_400_000, pytest.approx(14 / 60)) and len(read) <= 8


@pytest.mark.parametrize("limit", [0, -1, "100", None, True, float("nan")])
def test_a_limit_must_be_a_positive_number(limit, shop):
    with pytest.raises(ValueError, match="max_daily_query_minutes takes a number above 0"):
        shop(max_daily_query_minutes=limit)


def test_bigquery_is_charged_what_it_bills(shop, memory):
    client, step = BigQueryClient(size=3 * GB, partition_size=GB), bill.Bill(memory, project_of(shop()))
    with step.metering("a", [None], must_scan=False):
        sentinel.profile(sentinel.SqlTable("shop.orders", client))
    assert step.spent().bytes["a"] == len(client.billed()) * GB > 0


def test_the_limits_of_dbts_profile_hold_for_our_jobs():
    """No BigQuery runs here. The client's own code merges the defaults into the job that it would send."""
    client = bigquery.Client("shop", AnonymousCredentials())
    sent = []
    client._call_api = lambda *_, data, **__: sent.append(data["configuration"]) or data
    priority, reservation = SimpleNamespace(value="batch"), "projects/p/locations/eu/reservations/r"
    limit_jobs(client, SimpleNamespace(maximum_bytes_billed=GB, priority=priority, reservation=reservation))
    client.query("select 1", job_config=bigquery.QueryJobConfig(labels={"tool": "sentinel_dagster"}))
    [job] = sent
    found = job["query"]["maximumBytesBilled"], job["query"]["priority"], job["reservation"]
    assert found == (str(GB), "BATCH", reservation)

    small = BigQueryClient(size=2 * GB, partition_size=0)
    small.default_query_job_config = client.default_query_job_config
    assert sentinel.profile(sentinel.SqlTable("shop.orders", small)).scan == "counts" and not small.billed()


@pytest.mark.parametrize("dialect", ["duckdb", "postgres"])
def test_scans_between_reads_of_the_catalog_raise_no_alarm_and_a_fault_still_does(dialect, request):
    watch, start = sentinel.Sentinel(), datetime(2024, 1, 1, tzinfo=UTC)
    with connected(dialect, request) as database:
        database.run("create table t (id int, happened timestamp, amount double precision, shop text, unused text)")

        def load(n, shop="'shop' || (i % 5)"):
            at, rows = start + timedelta(hours=6 * n), 400 + n * 37 % 41 if n else 20_000
            database.run(
                f"insert into t select {n * 100_000} + i, timestamp '{at:%F %T}' - i * interval '1 second', "
                f"10 + (i * 7919 + {n}) % 90, {shop}, null from generate_series(1, {rows}) as g(i)",
                *["analyze t"] * (n % 5 == 0),
                *["select pg_stat_force_next_flush()"] * (dialect == "postgres"),
            )
            policy = sentinel.Policy(scan="metadata" if n % 4 else "auto")
            return watch.record(sentinel.profile(sentinel.SqlTable("t", database.connection), policy=policy), at=at)

        batches = [load(n) for n in range(47)]
        assert [finding.message for each in batches for finding in each.anomalies] == []
        assert sum(bool(each.profile.estimated_rows) for each in batches) >= 20 * (dialect == "postgres")
        load(47, shop="null")
        assert "nulls" in {finding.check for finding in load(48, shop="null").anomalies}


def test_an_attached_table_is_on_the_same_bill(memory, monkeypatch):
    monkeypatch.setattr(bill, "LARGE_BYTES", 7_999)

    @dg.asset
    def a(context: dg.AssetExecutionContext) -> None:
        with duckdb.connect() as connection:
            connection.sql("create table t as select range as n from range(1000)")
            sentinel.attach(context, sentinel.SqlTable("t", connection))

    for policy in ({}, {}, {"blocking": True}):
        run(defs := monitored(a, policy=policy), memory)
    assert scans(memory) == ["full", "counts", "full"] and spent(defs, memory).bytes["a"] == 4 * 8_000


def test_the_stored_format_opens():
    record = Spending.from_text((Path(__file__).parents[3] / "fixtures/spending_v1.json").read_text())
    assert (record.gigabytes, record.minutes, record.scanned) == (3e9 / GB, 1, {("orders", None)})


def test_people_hear_once_of_a_limit_and_can_see_what_was_spent(instance, tmp_path):
    with duckdb.connect(tmp_path / "shop.duckdb") as connection:
        connection.sql("create table t as select range as n from range(1000)")
    tables = [dg.asset(name=name, metadata={"sentinel": {"table": "t"}})(lambda: None) for name in "ab"]
    resources = {"warehouse": DuckDBResource(database=str(tmp_path / "shop.duckdb"))}
    site = Site(instance, tables, resources=resources, summary="0 9 * * *", max_daily_scan_gb=20_000 / GB)
    for _ in range(2):
        site.run()
        site.tick()
    [message] = map(plain_text, site.inbox)
    assert "daily limit" in message and "Raise max_daily_scan_gb" in message
    summarize(site)
    assert re.search(r"Our queries used .* today, most on a \(.* A daily limit was reached", plain_text(site.inbox[-1]))

    (tmp_path / "definitions.py").write_text(
        "import dagster as dg, sentinel_dagster as sentinel\n"
        "defs = sentinel.monitor(dg.Definitions([dg.asset(name=name)(lambda: None) for name in 'ab']))\n"
    )
    options = {"cwd": tmp_path, "home": instance.root_directory}
    assert "Our queries used" in cli.sentinel("coverage", **options).stdout
    assert cli.sentinel("coverage", "--json", **options).json["spending"]["today"]["bytes"]["a"] == 16_000


def test_daily_scans_still_teach_a_table_that_runs_every_quarter_of_an_hour():
    start, policy = datetime(2024, 1, 1, tzinfo=UTC), sentinel.Policy()
    catalog = sentinel.Profile(rows=1000, scan="counts", scanned_today=True, columns={"id": {"type": "number"}})
    batches = [
        Batch(at=start + timedelta(minutes=15 * n), profile=catalog if n % 96 else sentinel.profile(orders(seed=n)))
        for n in range(6 * 96)
    ]
    stored = History(trimmed(batches[:-30], policy), since_checkpoint=100).checkpoint()
    history = trimmed([*stored.batches, *batches[-30:]], policy)
    assert sum(batch.profile.scan == "full" and bool(batch.profile.columns) for batch in history) == 6

    def nulls(table):
        findings = judge(sentinel.profile(table), history, policy, at=start + timedelta(days=6))
        return {finding.status for finding in findings if finding.check == "nulls"}

    assert nulls(orders()) == {"pass"} and "fail" in nulls(orders().assign(amount=[None, 50.0] * 500))
