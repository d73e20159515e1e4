"""Reads what lately happened above an asset. Only a failing batch asks, and a step reads each ancestor once."""

import logging
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from ...records.batch import Batch
from ...records.code import CodeChange
from ...records.finding import Finding, Severity
from ...records.profile import Profile
from ..store.recent import last_written
from .code import code_of
from .subject import Subject

MAX_ANCESTORS = 200
"""The most monitored assets above one, nearest first, that are searched for a deploy or a fault."""
MAX_BATCHES = 8
"""How many of a failing ancestor's batches are searched for the start of its failure."""


@dataclass(frozen=True)
class Ancestor:
    """An asset's newest batches, newest first, with only their row counts left of their profiles."""

    batches: list[Batch]
    change: CodeChange | None
    """The latest change to its code, with the id of the batch that it began with."""

    @property
    def findings(self) -> tuple[Finding, ...]:
        return next((batch.findings for batch in self.batches if batch.findings), ())

    @property
    def is_sound(self) -> bool:
        """Whether its rows were measured, and nothing failed."""
        return bool(self.batches) and self.batches[0].profile.rows is not None and not _faults(self.findings)

    def faults_since(self, earlier: Batch | None) -> list[Finding]:
        """Lists the failures that no deploy explains, and that it didn't yet have when another batch was built."""
        # A source is read after the models that it feeds were built, in the same run.
        known = (
            each
            for each in self.batches
            if earlier and ((each.storage_id or 0) < (earlier.storage_id or 0) or each.run_id == (earlier.run_id or ""))
        )
        old = {_identity(finding) for finding in _faults(next((each.findings for each in known), ()))}
        return [f for f in _faults(self.findings) if f.deploy is None and _identity(f) not in old]


_read: WeakKeyDictionary[logging.Logger, dict[tuple[str, str | None], Ancestor]] = WeakKeyDictionary()


def ancestor(subject: Subject, asset: str) -> Ancestor:
    """Gives an asset's newest batches, in the subject's partition if the two are partitioned alike."""
    known = _read.setdefault(subject.log, {})
    specs = subject.project.specs
    partition = subject.batch.partition if specs[asset].partitions_def == specs[subject.asset].partitions_def else None
    if (asset, partition) in known:
        return known[asset, partition]
    instance, key = subject.instance, subject.project.key(asset)
    batches = last_written(instance, key, partition, 2)
    if any(_faults(batch.findings) for batch in batches):
        batches = last_written(instance, key, partition, MAX_BATCHES)
    # The step of a blocking check may run before that which judges the assets above it.
    code = batches and (batches[0].code or code_of(subject.project, asset, batches[:0:-1], None))
    change = code.change if code else None
    if change and change.storage_id is None:
        change = change.model_copy(update={"storage_id": batches[0].storage_id})
    found = Ancestor([each.model_copy(update={"profile": Profile(rows=each.profile.rows)}) for each in batches], change)
    if asset in subject.project.graph.upstream(subject.asset):  # Any other may yet be judged in this step.
        known[asset, partition] = found
    return found


def monitored_above(subject: Subject, asset: str) -> list[str]:
    """Lists the monitored assets above one, nearest first."""
    project = subject.project
    return [each for each in project.graph.upstream(asset) if each in project.checks][:MAX_ANCESTORS]


def _faults(findings: tuple[Finding, ...]) -> list[Finding]:
    failures = map(Finding.unwatch, findings)
    return [f for f in failures if f.status == "fail" and f.severity != Severity.LOW and f.check != "duration"]


def _identity(finding: Finding) -> object:
    return finding.check, finding.rule, finding.column, finding.segment, finding.periods
