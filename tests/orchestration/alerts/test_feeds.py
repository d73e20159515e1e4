"""No event is missed, in whatever order the database shows them."""

import time
from itertools import islice

import dagster as dg
import pytest

from sentinel_dagster.orchestration.store.feeds import JUDGEMENTS, Position, Reader
from tests.orchestration.alerts.sites import Site, blank, insert, judged
from tests.support.incidents import failed, passed


@pytest.mark.parametrize(("overtaken_by", "minutes"), [(1, 0), (50, 6)])
def test_on_postgres_an_event_that_commits_out_of_order_is_delivered(postgres_instance, overtaken_by, minutes):
    site = Site(postgres_instance, [blank("slow"), blank("fast")])
    storage = postgres_instance.event_log_storage
    with storage.index_connection() as connection:
        connection.execution_options(isolation_level="READ COMMITTED")
        connection.execute(storage.prepare_insert_event(judged("slow", failed())))
        insert(postgres_instance, [judged("fast", failed()) for _ in range(overtaken_by)])
        site.tick()
        assert site.inbox.events == [("opened", "fast")]
        connection.commit()
    site.tick(minutes=minutes)
    assert site.inbox.events == [("opened", "fast"), ("opened", "slow")]


@pytest.mark.parametrize("minutes", [0, 10])
def test_on_sqlite_an_event_that_takes_the_id_of_a_deleted_one_is_delivered(instance, minutes):
    site = Site(instance, [blank("a")])
    run = instance.add_run(dg.DagsterRun("job"))
    for _ in range(3):
        site.judge("a", passed(), run_id=run.run_id)
    site.tick(minutes=minutes)
    instance.delete_run(run.run_id)
    site.judge("a", failed())
    site.tick(minutes=minutes)
    assert site.inbox.events == [("opened", "a")]


def test_a_reader_that_stops_anywhere_goes_on_from_there_and_forgets_what_has_settled(memory):
    now = time.time()
    insert(memory, [judged("a", passed(), at=now - 600 + n / 2) for n in range(1200)])
    position, read = Position(since=0), []
    for most in (1, 650, 20, 2000):
        reader = Reader(memory, JUDGEMENTS, position, now)
        for event in list(islice(reader, most + 3))[:most]:
            reader.mark(event)
            read.append(event.storage_id)
        position = reader.position
    assert read == list(range(1, 1201))
    reader = Reader(memory, JUDGEMENTS, position, now + 600)
    assert (list(reader), reader.position.seen) == ([], {})
