"""Runs the checks that a step selected on one batch."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from ...detection import judge
from ...records.batch import Batch
from ...records.checks import DATA_CHECKS, PROFILE_CHECKS, wanted_checks
from ...records.finding import Finding
from ...records.policy import Policy
from ..guard import guarded
from .subject import Evaluation, Subject

NO_TABLE = (
    "This output is not a table, so there is nothing to check. To point at one, set Policy(source=…), "
    "call sentinel.attach(context, table), or report dagster/row_count. A run that replaces the monitored IO manager "
    "measures nothing."
)
NO_LONGER_A_TABLE = "This output is not a table, though the one before it was."
NOT_MATERIALIZED = "Nothing was materialized yet, so there is nothing to check."


def evaluate(subject: Subject) -> Evaluation:
    """Gives at least one finding for each selected check. A check that breaks says so, and spoils no other."""
    judges = [(PROFILE_CHECKS, _table), *((feature.checks, feature.evaluate) for feature in subject.project.features)]
    joined = Evaluation.joined(_guarded(subject, checks, judge) for checks, judge in judges)
    return replace(joined, findings=[finding for finding in joined.findings if finding.check in subject.checks])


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


def _table(subject: Subject) -> Evaluation:
    return Evaluation(judge_table(subject.batch, subject.history, subject.policy))


def _guarded(subject: Subject, checks: Sequence[str], judge: Callable[[Subject], Evaluation]) -> Evaluation:
    selected = [check for check in checks if check in subject.checks]
    if not selected:
        return Evaluation(())
    with guarded(subject.context.log, f"check {subject.asset}", subject.policy) as attempt:
        return judge(subject)
    return Evaluation([Finding.unknown(check, f"The check could not run. {attempt.cause}.") for check in selected])


def _holds_table(batch: Batch) -> bool:
    return batch.profile.rows is not None or bool(batch.profile.columns)


def _passes(checks: Sequence[str], message: str) -> list[Finding]:
    return [Finding(check=check, rule="no_table", status="pass", message=message) for check in checks]
