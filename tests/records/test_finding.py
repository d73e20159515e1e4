import json
from datetime import UTC, datetime

import pytest

from sentinel_dagster.records.batch import Acceptance, Batch
from sentinel_dagster.records.finding import Finding
from sentinel_dagster.records.judgement import Judgement
from sentinel_dagster.records.profile import Profile

AT = datetime(2024, 1, 4, tzinfo=UTC)
NULLS = Finding(
    check="nulls",
    rule="rate",
    status="fail",
    severity="HIGH",
    seen="x is 51% null",
    norm="expected at most 6%",
    basis=(35, "day"),
)


def from_format_1(**finding):
    fields = {"asset": "orders", "at": AT.isoformat(), "findings": [{"check": "nulls", "rule": "rate", **finding}]}
    return Judgement.unpack({"format": 1, "data": json.dumps(fields)}).findings[0]


def test_the_message_is_made_from_the_fields():
    assert NULLS.message == "x is 51% null; expected at most 6% from 35 earlier days."
    assert NULLS.replace(slice="all of it where a = 1", load_rows=1200).accept("Ann", "a sale").message == (
        "Accepted by Ann (a sale): In the 1,200 rows added: x is 51% null, all of it where a = 1; "
        "expected at most 6% from 35 earlier days."
    )
    assert Finding.unknown("nulls", "No table").message == "No table"


def test_a_column_whose_name_reads_like_a_clause_does_not_move_the_slice():
    odd = NULLS.replace(seen="paid; expected soon is 51% null", slice="all of it where a = 1")
    assert odd.message.startswith("paid; expected soon is 51% null: all of it where a = 1; expected at most")


@pytest.mark.parametrize("failure", [NULLS, Finding.unknown("nulls", "Accepted by Ann: no table.")])
def test_undoing_an_acceptance_gives_back_the_very_finding(failure):
    batch = Batch(at=AT, profile=Profile(), findings=(failure,))
    accepted = batch.accepted(Acceptance(by="Ann", reason="it (really): is fine", at=AT))
    assert not accepted.anomalies
    assert Batch.model_validate_json(accepted.as_json()).without(accepted.acceptance.at) == batch


@pytest.mark.parametrize(
    ("evidence", "severity"), [({}, "MEDIUM"), ({"was": {"status": "fail", "severity": "CRITICAL"}}, "CRITICAL")]
)
def test_an_old_acceptance_reads_the_same_and_can_be_undone(evidence, severity):
    failure = "In the 1,200 rows added: x is 51% null: all of it where a = 1; expected at most 6%."
    message = f"Accepted by team:sales (Note: closed (all).): {failure}"
    old = from_format_1(status="pass", resolution="accepted", message=message, evidence={"in_load": True, **evidence})
    assert old.message == message
    undone = old.unaccept()
    assert (undone.message, undone.status, undone.severity, undone.load_rows) == (failure, "fail", severity, 1200)
