"""Compares a schema with the expected one. A dropped or retyped column fails until someone restores or accepts it."""

from collections.abc import Sequence

from ....records.batch import Batch
from ....records.columns import find_columns
from ....records.finding import Finding, Severity
from ....records.profile import LogicalType, Profile
from ....records.settings.policy import Policy
from ....records.wording import counted
from ...findings import adopted, capped, failed, passed, skipped
from ...history import Past
from ...stats.expectation import ADOPTED_AFTER, LEARNING, Tolerance
from ...stats.forecast import Mark
from .diff import Change, Types, changes
from .notation import notation_changes


class Schema:
    def __init__(self, past: Past, policy: Policy) -> None:
        self._ignored = policy.ignore
        self._past = Past(past.unfiltered, past.at).newest(lambda profile: profile.rows != 0 and profile.columns)
        self._was_reported = any(_is_reported(batch.profile) for batch in self._past.batches[-1:])
        self._past = self._past.newest(lambda profile: _is_reported(profile) == self._was_reported)
        batches = self._past.batches
        judged = next((i for i in reversed(range(len(batches))) if _schema_was_judged(batches[i])), None)
        self._open = [] if judged is None else _failures(batches[judged])
        unjudged = batches if judged is None else batches[judged + 1 :]
        if judged is not None and (self._open or len(unjudged) < LEARNING):
            self._allowed = [self._typed(_expected_of(batches[judged]))]
        else:
            # Nobody has vouched for these, so either the latest schema or the commonest of late will do.
            latest = [_types(batch.profile) for batch in unjudged[-LEARNING:]][::-1]
            self._allowed = (
                [self._typed(types) for types in (max(latest, key=latest.count), latest[0])] if latest else []
            )

    def judge(self, profile: Profile, tolerance: Tolerance) -> list[Finding]:
        if profile.rows == 0:
            return self._open or [skipped("schema", "The schema of an empty table isn't judged.")]
        if not profile.columns:
            return self._open or [skipped("schema", "No columns were reported.")]
        columns = counted(len(profile.columns), "column")
        if not self._allowed or _is_reported(profile) != self._was_reported:
            message = f"Still learning: 0 of 1 batch. Later schemas will be compared with this one, of {columns}."
            return [Finding(check="schema", rule="history", status="learning", message=message)]
        rewritten = list(notation_changes(profile, self._past))
        differences = [changes(expected, _types(profile)) + rewritten for expected in self._allowed]
        if not all(differences):
            return [passed("schema", "unchanged", f"The schema is unchanged: {columns}")]
        findings = [self._finding(change) for change in differences[0]]
        shown = capped(findings)
        failing = {
            finding.column: change for change, finding in zip(differences[0], findings, strict=True) if finding.failed
        }
        # Each carries what undoes it, so that accepting one leaves the others expected. The overflow carries the rest.
        own = [[failing.pop(finding.column)] if finding.column in failing else None for finding in shown]
        return [
            f.model_copy(
                update={"evidence": {**f.evidence, "expected": _expected_types(change or [*failing.values()])}}
            )
            if f.failed
            else f
            for f, change in zip(shown, own, strict=True)
        ]

    def _finding(self, change: Change) -> Finding:
        if change.kind != "added":
            return failed("schema", change.kind, Severity.HIGH, change.clause, column=change.column)
        anomaly = failed("schema", "added", Severity.MEDIUM, change.clause, column=change.column)
        lasted = self._past.has_failed(ADOPTED_AFTER[Severity.MEDIUM], "schema", change.column)
        return adopted(anomaly, "lasted" if lasted else None)

    def _typed(self, types: Types) -> Types:
        """Drops the ignored columns from a schema, and gives a wholly null column its last known type."""
        ignored = find_columns(self._ignored, types)
        return {
            name: self._last_type(name) if type == "unknown" else type
            for name, type in types.items()
            if name not in ignored
        }

    def _last_type(self, name: str) -> LogicalType:
        marks = self._past.marks("schema", name)
        good = (batch for batch, mark in zip(self._past.batches, marks, strict=True) if mark != Mark.FLAGGED)
        known = [column.type for b in good if (column := b.profile.columns.get(name)) and column.type != "unknown"]
        return known[-1] if known else "unknown"


def _types(profile: Profile) -> dict[str, LogicalType]:
    return {name: column.type for name, column in profile.columns.items() if not column.is_nested}


def _is_reported(profile: Profile) -> bool:
    """Says whether the schema is only what a loader reported, which leaves out its own columns and has other types."""
    return profile.scan == "full" and all(column.nulls is None for column in profile.columns.values())


def _schema_was_judged(batch: Batch) -> bool:
    compared = any(f.check == "schema" and f.status in ("pass", "fail") for f in batch.findings)
    return compared or batch.acceptance is not None


def _failures(batch: Batch) -> list[Finding]:
    return [finding for finding in batch.findings if finding.check == "schema" and finding.status == "fail"]


def _expected_types(found: Sequence[Change]) -> dict[str, LogicalType | None]:
    """Gives the types that turn a changed schema back into the expected one. None removes a column."""
    return {c.new_name: None for c in found if c.new_name is not None} | {c.column: c.before for c in found}


def _expected_of(batch: Batch) -> Types:
    types: dict[str, LogicalType | None] = dict(_types(batch.profile))
    for finding in _failures(batch):
        types |= finding.evidence.get("expected", {})
    return {name: type for name, type in types.items() if type is not None}
