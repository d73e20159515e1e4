"""Works out which findings of other assets are accepted along with an incident's origin."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from ..records.alerts.incident import Failure, Incident
from ..records.batch import Acceptance, Batch
from ..records.finding import Finding
from .commands import is_acceptable

Subjects = dict[tuple[str, str | None], set[tuple[str, str | None, str | None]]]
"""For each asset and partition, the check and the subject of each finding to accept."""


def blaming(incident: Incident, wanted: Acceptance, partition: str | None) -> Subjects:
    """Gives the wanted findings that blame the origin, though they were seen elsewhere."""
    found: Subjects = defaultdict(set)
    for failure in (each for each in incident.at_origin if each.origin and is_acceptable(each)):
        if partitions := _active(failure) if partition is None else {partition} & failure.flagged.keys():
            _add(found, failure, partitions, filter(wanted.covers, _findings(failure)))
    return found


def symptoms(incident: Incident, wanted: Acceptance, partition: str | None, accepted: Sequence[Batch]) -> Subjects:
    """Gives the symptoms that go with the origin's `accepted` batches.

    Those are all of them once nothing is left to accept at the origin. Until then they are those in a partition that
    is wholly accepted, and those that repeat an accepted finding about a column.
    """
    causes = [each for each in incident.at_origin if not each.ending and is_acceptable(each)]
    is_whole = bool(causes) and all(
        partition in (None, each.latest.partition) and all(map(wanted.covers, each.latest.findings)) for each in causes
    )
    whole = {batch.partition for batch in accepted if is_whole or not batch.anomalies}
    echoes = {(f.check, *f.subject) for batch in accepted for f in batch.findings if f.accepted and f.column}
    found: Subjects = defaultdict(set)
    for failure in incident.failures:
        is_below = failure.blamed != incident.asset and (not incident.lingering or failure.asset in incident.lingering)
        if is_below and is_acceptable(failure) and not failure.latest.unmeasured:
            same = failure.flagged.keys() & {batch.partition for batch in accepted}
            repeated = (each for each in _findings(failure) if (each.check, *each.subject) in echoes)
            _add(found, failure, same or (set() if partition else _active(failure)), repeated)
            _add(found, failure, (same & whole) | (_active(failure) if is_whole else set()), _findings(failure))
    return found


def _active(failure: Failure) -> set[str | None]:
    return set() if failure.ending else {failure.latest.partition}


def _findings(failure: Failure) -> tuple[Finding, ...]:
    return (*failure.latest.findings, *failure.worst.findings)


def _add(found: Subjects, failure: Failure, partitions: Iterable[str | None], findings: Iterable[Finding]) -> None:
    subjects = {(finding.check, *finding.subject) for finding in findings}
    for partition in partitions if subjects else ():
        found[failure.asset, partition] |= subjects
