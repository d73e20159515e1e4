"""Says where an anomaly is: the one slice of a table's rows that explains it, and SQL that selects the suspect rows."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ..profiling.kinds import is_lazy, is_one_shot, kind_of
from ..records.batch import Batch
from ..records.finding import Finding
from ..records.settings.policy import Policy

if TYPE_CHECKING:
    from .source import Partition

_CHECKS = ("volume", "nulls", "duplicates", "distribution")
_ABOUT_ABSENT_ROWS = ("missing", "missing_member", "max_age")


def has_suspect_rows(batch: Batch) -> bool:
    """Says whether the batch was read in full, and has an anomaly that particular rows could explain."""
    return bool(batch.profile.scan == "full" and batch.profile.rows and any(map(_has_rows, batch.findings)))


def can_read_again(table: Any, policy: Policy) -> bool:
    return kind_of(table) is not None and not is_one_shot(table) and (policy.rerun_lazy or not is_lazy(table))


def located(
    batch: Batch, table: Any, history: Sequence[Batch], policy: Policy, partition: "Partition | None" = None
) -> Batch:
    """Adds to each of a batch's anomalies the slice that explains it, and the SQL that selects its rows.

    Args:
        batch: A judged batch that has suspect rows.
        table: The table that it was measured from. One sample is drawn from it.
        history: The comparable batches before it, oldest first.
        policy: The table's policy.
        partition: The column and the one part, as for `profile_partitions`, where the table may hold others too.
    """
    from .locator import Locator
    from .newest_load import is_in_load, load_locator
    from .source import Source

    source = Source(table, batch.profile, policy, partition)
    whole = Locator(batch, source, history)
    in_load = [finding for finding in batch.anomalies if is_in_load(finding, history)]
    load = load_locator(batch, source, history) if in_load else None

    def locate(finding: Finding) -> Finding:
        if load and finding in in_load:
            return load.locate(finding)
        if not (finding.periods and batch.profile.periods) or finding.check == "duplicates":
            return whole.locate(finding)
        days = source.during(batch.profile.periods, *finding.periods)
        return Locator(batch, days, history).locate(finding) if days else finding

    findings = tuple(locate(finding) if _has_rows(finding) else finding for finding in batch.findings)
    return batch.model_copy(update={"findings": findings})


def _has_rows(finding: Finding) -> bool:
    if finding.check == "duplicates" and finding.column:  # A learned key brings its own query.
        return False
    return finding.status == "fail" and finding.check in _CHECKS and finding.rule not in _ABOUT_ABSENT_ROWS
