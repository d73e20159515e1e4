import json
from pathlib import Path

import pytest
from pydantic_core import to_jsonable_python

from sentinel_dagster.orchestration.store.acceptances import AcceptedBelow
from sentinel_dagster.orchestration.store.dbt_commands import DbtCommand
from sentinel_dagster.records.batch import Backup, Checkpoint, Seed
from sentinel_dagster.records.finding import Finding
from sentinel_dagster.records.judgement import Judgement
from sentinel_dagster.records.profile import Profile
from sentinel_dagster.records.stored import UnreadableRecord

FIXTURES = Path(__file__).parent.parent / "fixtures"


def holds(whole, part):
    if isinstance(part, dict):
        get = whole.get if isinstance(whole, dict) else lambda name: getattr(whole, name)
        return all(holds(get(key), value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return to_jsonable_python(whole) == part


@pytest.mark.parametrize("kind", [Profile, Judgement, Seed, Checkpoint, Backup, DbtCommand, AcceptedBelow])
def test_every_released_format_opens_whole(kind):
    for version in range(1, kind.FORMAT + 1):
        packed = json.loads((FIXTURES / f"{kind.__name__.lower()}_v{version}.json").read_text())
        # Numbers of the first format are rounded as they are read.
        expected = packed["data"].replace("1.333333", "1.33").replace("123.5", "124.0")
        assert holds(kind.unpack(packed), json.loads(expected))


@pytest.mark.parametrize(
    ("packed", "cause"),
    [
        ({"format": 99, "data": "{}"}, "upgrade sentinel_dagster"),
        ({"format": 1, "data": '{"rows": "many"}'}, "corrupt"),
        ({"format": 1, "data": "{"}, "corrupt"),
        ("text", "no format"),
    ],
)
def test_an_unreadable_record_says_why(packed, cause):
    with pytest.raises(UnreadableRecord, match=cause):
        Profile.unpack(packed)


def test_evidence_is_a_plain_dict_that_is_checked_and_keeps_the_keys_of_a_newer_release():
    def finding(**evidence):
        return Finding(check="nulls", rule="rate", status="pass", message="", evidence=evidence)

    stored = finding(highs={"x": 0.1}, later=[1]).model_dump_json()
    assert Finding.model_validate_json(stored).evidence == {"highs": {"x": 0.1}, "later": [1]}
    with pytest.raises(ValueError, match="highs"):
        finding(highs="many")


def test_the_records_that_hold_profiles_and_findings_keep_pace_with_their_formats():
    """After raising one of the first two, give the last two a new format and migrate their batches."""
    assert (Profile.FORMAT, Judgement.FORMAT, Backup.FORMAT, Checkpoint.FORMAT) == (2, 2, 1, 2)
