"""Reading many tables on real Postgres, behind a proxy that drops its connections or goes silent."""

import json
import threading
import time
from contextlib import closing, contextmanager
from dataclasses import make_dataclass
from types import SimpleNamespace
from urllib.parse import urlsplit

import dagster as dg
import psycopg2
import pytest

import sentinel_dagster as sentinel
from sentinel_dagster.channels.wording import plain_text
from sentinel_dagster.orchestration import workers
from sentinel_dagster.orchestration.capture.stored import dbt_adapter, pool, reader
from sentinel_dagster.orchestration.capture.stored.locating import locate
from sentinel_dagster.orchestration.capture.stored.location import Location
from sentinel_dagster.orchestration.definitions.registry import project_of
from sentinel_dagster.records.errors import TryLater, Unmeasurable
from tests.orchestration.alerts.sites import Site
from tests.support.projects import catch_up, checks, failed, monitored, orders, run
from tests.support.proxy import Postgres, Proxy, step_of_tables

SEVENTH = 'FROM "many"."t007"'


@pytest.fixture
def url(postgres_server):
    return f"{postgres_server}/postgres"


@pytest.fixture
def proxy(url, monkeypatch):
    monkeypatch.setattr(pool, "FIRST_PAUSE_SECONDS", 0.05)
    with closing(Proxy(url)) as proxy:
        yield proxy


@contextmanager
def reading(defs, instance):
    """Gives the function that waits for each table's read, by asset."""
    project = project_of(defs)
    context = SimpleNamespace(instance=instance, run=dg.DagsterRun("job"), log=None)
    with reader.TableReader(context, project) as tables:
        yield {
            asset: tables.start_source(asset, None)
            if project.policies[asset].source
            else tables.start(asset, locate(project, asset), [None])
            for asset in project.policies
        }


def outcomes(defs, instance):
    """The rows of each table, or its error."""
    found = {}
    with reading(defs, instance) as waits:
        for asset, wait in waits.items():
            try:
                found[asset] = wait().profiles[None].rows
            except Unmeasurable as error:
                found[asset] = error
    return found


def project(url, resource, count, **policy):
    resource = Postgres(url=resource) if isinstance(resource, str) else resource
    return monitored(step_of_tables(url, count, "many"), resources={"warehouse": resource}, policy=policy)


def soon(condition):
    deadline = time.monotonic() + 20
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def our_threads():
    return [thread for thread in threading.enumerate() if thread.name.startswith("sentinel")]


def test_case_67_a_connection_that_drops_at_the_seventh_of_forty_tables_costs_none(url, proxy, memory):
    proxy.at(SEVENTH, proxy.drop)
    result = run(project(url, proxy.url, 40), memory)
    assert result.success and not failed(result) and proxy.connections > 4
    profiles = [sentinel.history(memory, f"t{n:03}")[0].profile for n in range(1, 41)]
    assert [(each.rows, each.duplicates, each.problems) for each in profiles] == [(20, 0, {})] * 40


def test_a_server_that_goes_silent_gives_every_table_one_cause_and_leaves_no_thread(url, proxy, memory):
    before = our_threads()
    proxy.at(SEVENTH, proxy.go_silent)
    found = outcomes(project(url, proxy.url, 40, query_timeout=2), memory)
    errors = [each for each in found.values() if each != 20]
    assert 20 in found.values() and found["t007"].was_tried and not found["t040"].was_tried
    assert all(isinstance(each, TryLater) for each in errors) and sum(each.was_tried for each in errors) <= 4
    assert set(map(str, errors)) == {"The database did not answer within query_timeout"}
    proxy.recover()
    assert soon(lambda: set(our_threads()) <= set(before))


def test_case_67_a_silent_server_is_one_incident_and_the_rest_is_measured_later(url, proxy, memory):
    proxy.at(SEVENTH, proxy.go_silent)
    resources = {"warehouse": Postgres(url=proxy.url)}
    site = Site(memory, [step_of_tables(url, 40, "many")], resources=resources, policy={"query_timeout": 3})
    result = site.run()
    assert result.success and len(result.get_asset_materialization_events()) == 40
    assert checks(result, "t040")["volume"].description.startswith("Not measured yet")
    site.tick()
    [message] = site.inbox
    assert message.event == "opened" and "did not answer" in plain_text(message)
    proxy.recover()
    assert [each.success for each in catch_up(site.defs, memory)] == [True]
    assert [sentinel.history(memory, f"t{n:03}")[0].profile.rows for n in range(1, 41)] == [20] * 40


def test_four_connections_share_the_tables_at_three_round_trips_each(url, proxy, memory):
    proxy.delay = 0.05
    assert set(outcomes(project(url, proxy.url, 16), memory).values()) == {20}
    assert (proxy.connections, len(proxy.statements)) == (4, 3 * 16)
    assert soon(lambda: proxy.open_connections == 0)


def test_a_refused_login_is_tried_once_and_is_not_for_later(url, proxy, memory):
    found = outcomes(project(url, proxy.url.replace("postgres@", "nobody@"), 8), memory)
    assert proxy.connections == 1 and {type(each) for each in found.values()} == {Unmeasurable}
    assert len(set(map(str, found.values()))) == 1


def test_a_server_that_is_down_is_tried_again_for_the_first_table_alone(url, proxy, memory, monkeypatch):
    monkeypatch.setattr(pool, "RECONNECT_SECONDS", 0.5)
    proxy.close()
    found = outcomes(project(url, proxy.url, 3), memory)
    assert [each.was_tried for each in found.values()] == [True, False, False]
    assert len(set(map(str, found.values()))) == 1 and "refused" in str(found["t001"])


def test_a_connect_that_hangs_is_given_up(url, proxy, memory, monkeypatch):
    monkeypatch.setattr(pool, "MIN_CONNECT_SECONDS", 0)
    proxy.go_silent()
    found = outcomes(project(url, proxy.url, 2, query_timeout=0.1), memory)
    assert [each.was_tried for each in found.values()] == [True, False] and proxy.connections == 1


def test_a_resource_that_allows_one_connection_serves_every_table(url, memory):
    connections = []

    def get_connection():
        if connections:
            raise RuntimeError("It is already open.")
        connections.append(psycopg2.connect(url))
        return connections[0]

    found = outcomes(project(url, type("One", (), {"get_connection": staticmethod(get_connection)})(), 8), memory)
    connections[0].close()
    assert set(found.values()) == {20}


def test_threads_take_turns_on_a_resource_that_is_one_connection(url, memory):
    with closing(psycopg2.connect(url)) as connection:
        resource = type("Shared", (), {"get_connection": lambda self: connection})()
        assert set(outcomes(project(url, resource, 12), memory).values()) == {20}
        assert (connection.autocommit, connection.info.transaction_status) == (False, 0)


def test_a_locked_table_is_for_later_and_a_missing_one_is_not(url, memory):
    defs = project(url, url, 3, query_timeout=2)
    with closing(psycopg2.connect(url)) as other, other.cursor() as cursor:
        cursor.execute("drop table many.t002; commit; begin; lock table many.t001")
        found = outcomes(defs, memory)
    assert found["t001"].was_tried and "lock" in str(found["t001"])
    assert (type(found["t002"]), found["t003"]) == (Unmeasurable, 20)


def test_the_steps_deadline_ends_a_statement_and_passes_over_the_rest(url, proxy, memory, monkeypatch):
    proxy.at('FROM "many"."t001"', proxy.go_silent)
    defs, end = project(url, proxy.url, 9), time.monotonic() + 4
    monkeypatch.setattr(reader.TableReader, "_seconds_left", lambda self: end - time.monotonic())
    monkeypatch.setattr(reader, "MAX_THREADS", 1)
    found = outcomes(defs, memory)
    assert set(map(str, found.values())) == {pool.OUT_OF_TIME} and not found["t009"].was_tried
    assert soon(lambda: proxy.open_connections == 0)


def test_a_revisit_goes_ahead_of_the_queue(url, proxy, memory):
    proxy.delay = 0.05
    with reading(project(url, proxy.url, 40), memory) as waits:
        assert waits["t001"]().revisit(lambda table: sentinel.profile(table).rows) == 20
        assert not any('"t040"' in sql for sql in proxy.statements)


def test_an_attached_table_on_a_silent_server_is_given_up(url, proxy, memory):
    step_of_tables(url, 1, "many")
    proxy.at('FROM "many"."t001"', proxy.go_silent)

    @dg.asset
    def orders(context: dg.AssetExecutionContext) -> None:
        with closing(psycopg2.connect(proxy.url)) as connection:
            sentinel.attach(context, sentinel.SqlTable("many.t001", connection))

    result = run(monitored(orders, policy={"query_timeout": 0.5}), memory)
    assert result.success and "did not answer" in checks(result)["volume"].description


def test_a_source_function_that_hangs_is_given_up_and_its_threads_are_bounded(memory, monkeypatch):
    released, before = threading.Event(), our_threads()
    monkeypatch.setattr("sentinel_dagster.orchestration.capture.sources.shortly_after", lambda seconds: seconds)
    monkeypatch.setattr(workers, "MAX_ABANDONED_THREADS", len(before) + 2)
    assets = [dg.asset(name=f"a{n}")(lambda: None) for n in range(len(before) + 4)]
    found = outcomes(monitored(*assets, policy={"source": lambda: released.wait(), "query_timeout": 0.1}), memory)
    first, *_, last = found.values()
    assert "did not return" in str(first) and "still hang" in str(last)
    released.set()
    assert soon(lambda: set(our_threads()) <= set(before))


def test_source_functions_take_turns_until_one_is_slow(memory, monkeypatch):
    monkeypatch.setattr(reader, "MIN_SLOW_SECONDS", 0)
    released, threads = threading.Event(), []

    def quick():
        threads.append(threading.current_thread())
        return orders()

    slow = {"source": lambda: released.wait(20) and orders(), "query_timeout": 1}
    monkeypatch.setattr("sentinel_dagster.orchestration.capture.sources.shortly_after", lambda seconds: 60)
    policies = [{"source": quick}] * 2 + [slow] * 3 + [{"source": lambda: released.set() or quick()}]
    assets = [dg.asset(name=f"a{n}")(lambda: None) for n in range(6)]
    found = outcomes(monitored(*assets, overrides={f"a{n}": each for n, each in enumerate(policies)}), memory)
    assert set(found.values()) == {len(orders())} and threads[0] is threads[1] is not threads[2]


@pytest.mark.parametrize(
    ("user", "plain", "connections"), [("postgres", True, 2), ("postgres", False, 2), ("no", True, 1)]
)
def test_dbts_profile_gives_the_threads_and_its_refused_login_is_tried_once(
    user, plain, connections, url, proxy, memory, tmp_path, monkeypatch
):
    target = {"type": "postgres", "host": "127.0.0.1", "port": urlsplit(proxy.url).port, "user": user, "password": "x"}
    target |= {"dbname": "postgres", "schema": "many", "threads": 2}
    (tmp_path / "profiles.yml").write_text(json.dumps({"shop": {"target": "a", "outputs": {"a": target}}}))
    (tmp_path / "dbt_project.yml").write_text("{name: shop, profile: shop}")
    options = type("Project", (), {"project_dir": tmp_path, "profiles_dir": None, "profile": None, "target": None})()
    connector = dbt_adapter.DbtConnector("postgres", None, options, None, "{}")
    monkeypatch.setattr(dbt_adapter, "_PLAIN_HANDLES", ("postgres",) * plain)
    monkeypatch.setitem(globals(), "locate", lambda project, asset: Location(f"many.{asset}", connector))
    proxy.delay = 0.02
    found = outcomes(project(url, url, 8), memory)
    assert soon(lambda: proxy.connections == connections)
    assert {each if each == 20 else type(each) for each in found.values()} == {Unmeasurable if user == "no" else 20}


def test_files_in_dbts_profile_are_found_from_the_project_folder(tmp_path):
    for name in ("key.json", "lake.db", "shop"):
        (tmp_path / name).touch()
    attached = make_dataclass("Attachment", ["path"])("ducklake:lake.db")
    credentials = SimpleNamespace(keyfile="key.json", schema="shop", sslcert="x" * 5000, attach=[attached])
    dbt_adapter._make_paths_absolute(credentials, tmp_path)
    assert (credentials.keyfile, attached.path) == (f"{tmp_path}/key.json", f"ducklake:{tmp_path}/lake.db")
    assert (credentials.schema, credentials.sslcert) == ("shop", "x" * 5000)
