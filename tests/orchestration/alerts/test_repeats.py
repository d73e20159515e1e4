"""A judgement or a notice may be published twice, or late."""

from datetime import UTC, datetime

import dagster as dg
import pytest

from sentinel_dagster.orchestration.store.notices import Notice, post_notice
from sentinel_dagster.records.batch import Acceptance
from sentinel_dagster.records.finding import Finding
from tests.orchestration.alerts.sites import Inbox, Site, blank
from tests.orchestration.alerts.test_delivery import Book
from tests.support.incidents import failed, passed

ACCEPTED = {"acceptance": Acceptance(by="ana", reason="", at=datetime(2024, 1, 1, tzinfo=UTC))}
READ = {"run_id": "gone", "batch_at": datetime(2024, 1, 1, tzinfo=UTC)}
UNKNOWN = Finding.unknown("volume", "No access.")
UNCHECKED = Finding(check="volume", rule="unmeasured", status="unchecked", message="Not measured yet.")


@pytest.mark.parametrize(
    ("published", "messages"),
    [
        pytest.param([(1, failed()), (2, passed()), (1, failed())], "opened resolved", id="again after the recovery"),
        pytest.param([(2, passed()), (1, failed()), (1, failed())], "opened resolved", id="a replaced bad batch"),
        pytest.param([(2, passed()), (1, failed(), ACCEPTED)], "opened resolved", id="one that was accepted in part"),
        pytest.param([(None, failed(), READ), (None, passed()), (None, failed(), READ)], "opened resolved", id="no id"),
        pytest.param([(2, failed()), (1, passed())], "opened", id="an older pass"),
        pytest.param([(2, UNKNOWN), (1, passed())], "opened", id="an older pass after an unknown"),
        pytest.param([(2, passed()), (1, UNKNOWN)], "", id="an older unknown"),
        pytest.param([(2, UNCHECKED), (1, failed()), (3, UNCHECKED)], "opened", id="unchecked says nothing"),
        pytest.param([(1, failed()), (1, passed(), ACCEPTED), (1, failed())], "opened resolved", id="after accepting"),
        pytest.param([(1, failed()), (1, passed()), (1, failed())], "opened resolved opened", id="measured anew"),
        pytest.param(
            [(1, failed()), *[(1, passed(), ACCEPTED), (1, failed(), {"withdraws": True})] * 2],
            "opened resolved opened resolved opened",
            id="accepted and undone twice",
        ),
    ],
)
def test_only_news_of_the_newest_batch_changes_an_incident(memory, published, messages):
    site = Site(memory, [blank("a")])
    for storage_id, finding, *more in published:
        for _ in range(2):
            site.judge("a", finding, storage_id=storage_id, **dict(*more))
            site.tick()
    assert " ".join(each.event for each in site.inbox) == messages


def test_a_recorder_gets_each_judgement_once_in_whatever_order(memory):
    book = Book()
    site = Site(memory, [blank("a")], channels=[book])
    for storage_id, finding in [(2, passed()), (1, failed()), (2, passed()), (1, failed()), (3, passed())]:
        site.judge("a", finding, storage_id=storage_id)
        site.tick()
    assert [status for _, _, status in book] == ["pass", "fail", "pass"]


def test_our_own_check_that_passes_outside_a_run_ends_nothing(memory):
    site = Site(memory, [blank("a")])
    site.judge("a", failed())
    site.tick()
    memory.report_runless_asset_event(dg.AssetCheckEvaluation(dg.AssetKey("a"), "sentinel_volume", passed=True))
    assert site.tick() == "1 open incident: a (HIGH)."


def test_a_notice_is_sent_once_for_its_key_by_its_own_code_location_whatever_the_selection(memory):
    inbox = Inbox(selection="b")
    site = Site(memory, [blank("a"), blank("b")], channels=[inbox])
    for key, asset in [("monday", "a"), ("monday", "a"), ("theirs", "elsewhere"), ("tuesday", "a"), ("monday", "a")]:
        post_notice(memory, Notice(key=key, asset=asset, title=f"Limit on {key}", text="Raise it."))
        assert site.tick().endswith("No open incident.")
    assert [(each.heading, *each.notes) for each in inbox] == [
        (f"Limit on {d}", "Raise it.") for d in ("monday", "tuesday")
    ]
