"""Recognizes a judgement that is published twice, or that arrives after that of a newer batch."""

from collections.abc import Sequence
from hashlib import sha256
from typing import Literal, TypeVar

from ..records.finding import Finding
from ..records.judgement import Judgement
from ..records.stored import Record

MAX_REMEMBERED = 5000
"""The most entries in each memory. The oldest go first."""

Outcome = Literal["pass", "fail", "unknown"]
T = TypeVar("T")


class SeenResults(Record):
    """The latest results of our checks. A judgement with neither a storage id nor a run always counts as new."""

    failures: dict[str, str] = {}
    """A hash of the findings of each check that failed, by a hash of the batch and the check."""
    newest: dict[str, dict[str, tuple[int, Outcome]]] = {}
    """The storage id and outcome of the newest batch that each check judged, by asset and partition."""

    def is_repeat(self, judgement: Judgement, findings: Sequence[Finding]) -> bool:
        """Says whether one check's findings are the failure that it last reported for this batch, and notes them."""
        batch = _identity(judgement)
        if batch and any(finding.failed for finding in findings):
            return _is_repeat(self.failures, (batch, findings[0].check), [finding.as_json() for finding in findings])
        if judgement.is_of_a_check:  # It was measured again and passes, so a later failure would be news.
            self.failures.pop(short_hash((batch, findings[0].check)), None)
        return False

    def last_judged(self, judgement: Judgement, check: str) -> int | None:
        """Gives the storage id of the partition's newest batch that a check judged, or 0 if that batch had none."""
        return self.newest.get(_timeline(judgement), {}).get(check, (None,))[0]

    def newer_outcome(self, judgement: Judgement, check: str, outcome: Outcome | None) -> Outcome | None:
        """Gives a check's outcome on a newer batch of the same partition. If there is none, it notes this outcome."""
        if not (judgement.storage_id or judgement.partition):
            return None
        checks = _remember(self.newest, _timeline(judgement), {})
        if not judgement.storage_id:  # Each reading is a new batch, so all there is to note is that there was one.
            checks |= {check: (0, outcome)} if outcome and check not in checks else {}
            return None
        storage_id, newer = checks.get(check, (0, None))
        if storage_id > judgement.storage_id:
            return newer
        if outcome:
            checks[check] = judgement.storage_id, outcome
        return None


def was_recorded(recorded: dict[str, str], judgement: Judgement) -> bool:
    """Says whether a recorder already has this very judgement, and notes in `recorded` that it now does."""
    checks = sorted({finding.check for finding in judgement.findings})
    content = [each.as_json() for each in (*judgement.findings, judgement.acceptance) if each]
    batch = _identity(judgement)
    return batch is not None and _is_repeat(recorded, (batch, checks, judgement.is_of_a_check), content)


def short_hash(value: object) -> str:
    """Gives twelve characters that stand for a value's `repr`."""
    return sha256(repr(value).encode()).hexdigest()[:12]


def _timeline(judgement: Judgement) -> str:
    return f"{judgement.asset} {judgement.partition or ''}"


def _identity(judgement: Judgement) -> object | None:
    """Names a judgement's batch. One that was read from outside Dagster has no storage id when it is first judged."""
    event = judgement.storage_id or (judgement.run_id and (judgement.run_id, judgement.at.timestamp()))
    return (judgement.asset, judgement.partition, event) if event else None


def _is_repeat(memory: dict[str, str], subject: object, content: object) -> bool:
    key, digest = short_hash(subject), short_hash(content)
    before, memory[key] = _remember(memory, key, ""), digest
    return before == digest


def _remember(memory: dict[str, T], key: str, default: T) -> T:
    """Gives a key's entry, and adds the default if there is none."""
    if key not in memory and len(memory) >= MAX_REMEMBERED:
        del memory[next(iter(memory))]
    return memory.setdefault(key, default)
