from datetime import UTC, datetime

import pytest

from sentinel_dagster.detection.deploys import course_of, is_moderate
from sentinel_dagster.detection.findings import failed, passed
from sentinel_dagster.records.batch import Batch
from sentinel_dagster.records.finding import Severity
from sentinel_dagster.records.profile import Profile

PARTED = failed("references", "total", Severity.MEDIUM, "", column="amount")
MATCHED, OTHER = (passed("references", "total", "", column=name) for name in ("amount", "other"))


@pytest.mark.parametrize(
    ("history", "before", "lasted"),
    [
        ([MATCHED, PARTED, OTHER], 0, 2),
        ([OTHER, OTHER, PARTED, OTHER], 1, 2),
        ([PARTED, MATCHED], 1, 0),
        ([OTHER, OTHER], 1, 0),
    ],
)
def test_a_total_goes_on_failing_through_batches_that_do_not_compare_it(history, before, lasted):
    batches = [Batch(at=datetime.now(UTC), profile=Profile(rows=n), findings=[f]) for n, f in enumerate(history)]
    assert course_of(PARTED, batches) == (batches[before], PARTED if lasted else None, lasted)


@pytest.mark.parametrize(
    ("finding", "moderate"),
    [
        (PARTED, True),
        (failed("restatement", "rows_lost", Severity.HIGH, "", value=95, expected=100), True),
        (failed("restatement", "rows_lost", Severity.HIGH, "", value=50, expected=100), False),
        (failed("references", "orphans", Severity.MEDIUM, ""), False),
        (failed("duplicates", "key", Severity.HIGH, ""), False),
        (failed("schema", "dropped", Severity.HIGH, ""), False),
        (failed("volume", "empty", Severity.CRITICAL, ""), False),
    ],
)
def test_only_a_small_shift_that_breaks_no_rule_is_moderate(finding, moderate):
    assert is_moderate(finding) == moderate
