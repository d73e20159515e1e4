"""Runs the checks that a step selected on one batch."""

from collections.abc import Sequence
from importlib import import_module

from ...detection import judge
from ...records.batch import Batch
from ...records.checks import DATA_CHECKS, PROFILE_CHECKS, wanted_checks
from ...records.finding import Finding
from ...records.policy import Policy
from ..guard import guarded
from .evaluation import Evaluation, Subject

# Imported on use, so that a step pays only for the checks that its policy asks for.
_EVALUATORS = {
    "...features.quarantine.orchestration": ("quarantine",),
    "...features.spark.orchestration.check": ("spark", "lineage"),
    "...features.models.orchestration.check": ("model",),
}

NO_TABLE = (
    "This output is not a table, so there is nothing to check. To point at one, set Policy(source=…), "
    "call sentinel.attach(context, table), or report dagster/row_count. A run that replaces the monitored IO manager "
    "measures nothing."
)
NO_LONGER_A_TABLE = "This output is not a table, though the one before it was."
NOT_MATERIALIZED = "Nothing was materialized yet, so there is nothing to check."


def evaluate(subject: Subject) -> Evaluation:
    """At least one finding for each selected check. A check that breaks says so, and spoils no other."""
    parts = [_guarded(subject, None, PROFILE_CHECKS)]
    parts += [_guarded(subject, module, checks) for module, checks in _EVALUATORS.items()]
    return Evaluation(
        findings=[finding for part in parts for finding in part.findings if finding.check in subject.checks],
        metadata={check: entries for part in parts for check, entries in part.metadata.items()},
        events=[event for part in parts for event in part.events],
    )


def judge_table(batch: Batch, history: Sequence[Batch], policy: Policy) -> list[Finding]:
    findings = judge(batch.profile, history, policy, at=batch.at)
    if _holds_table(batch) or batch.profile.problems:
        return findings
    wanted = [check for check in wanted_checks(policy) if check in PROFILE_CHECKS]
    of_run = [finding for finding in findings if finding.check not in DATA_CHECKS]
    others = [check for check in wanted if check in DATA_CHECKS]
    if batch.storage_id is None:
        return _passes(wanted, NOT_MATERIALIZED)
    if history and _holds_table(history[-1]):
        return [*(Finding.unknown(check, NO_LONGER_A_TABLE) for check in others), *of_run]
    return [*_passes(others, NO_TABLE), *of_run]


def _guarded(subject: Subject, module: str | None, checks: Sequence[str]) -> Evaluation:
    selected = [check for check in checks if check in subject.checks]
    if not selected:
        return Evaluation(())
    with guarded(subject.context.log, f"check {subject.asset}") as attempt:
        if module is None:
            return Evaluation(judge_table(subject.batch, subject.history, subject.policy))
        evaluation: Evaluation = import_module(module, __package__).evaluate(subject)
        return evaluation
    return Evaluation([Finding.broken(check, attempt.error) for check in selected])


def _holds_table(batch: Batch) -> bool:
    return batch.profile.rows is not None or bool(batch.profile.columns)


def _passes(checks: Sequence[str], message: str) -> list[Finding]:
    return [Finding(check=check, rule="no_table", status="pass", message=message) for check in checks]
