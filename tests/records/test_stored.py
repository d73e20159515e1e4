import json
from pathlib import Path

import pytest

from sentinel_dagster.records.batch import Checkpoint, Seed
from sentinel_dagster.records.judgement import Judgement
from sentinel_dagster.records.profile import Profile
from sentinel_dagster.records.stored import UnreadableRecord

FIXTURES = Path(__file__).parent.parent / "fixtures"


def holds(whole, part):
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


@pytest.mark.parametrize("kind", [Profile, Judgement, Seed, Checkpoint])
def test_every_released_format_opens_whole(kind):
    for version in range(1, kind.FORMAT + 1):
        packed = json.loads((FIXTURES / f"{kind.__name__.lower()}_v{version}.json").read_text())
        assert holds(kind.unpack(packed).model_dump(mode="json"), json.loads(packed["data"]))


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
