"""Runs the selected checks, our own and the features', on one batch."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from ...detection import judge
from ...records.batch import Batch
from ...records.finding import Finding
from ...records.profile import Profile
from ...records.settings.checks import CHECKS, DATA_CHECKS, PROFILE_CHECKS, wanted_checks
from ...records.settings.policy import Policy
from ..guard import guarded
from .subject import Evaluation, Subject

NO_TABLE = (
    'No table of this asset is known, so nothing was checked. Point at one with Policy(table="schema.name") or '
    'Policy(source=…), report its "path" or "dagster/row_count", or call sentinel.attach(context, table). '
    'metadata={"sentinel": False} switches the checks off.'
)
NO_LONGER_A_TABLE = "This output is not a table, though the one before it was."
NOT_MATERIALIZED = "Nothing was materialized yet, so there is nothing to check."


def evaluate(subject: Subject) -> Evaluation:
    """Gives at least one finding for each selected check. A check that breaks says so, and spoils no other."""
    judges = [(PROFILE_CHECKS, _table), *((feature.checks, feature.evaluate) for feature in subject.project.features)]
    joined = Evaluation.joined(_guarded(subject, checks, judge) for checks, judge in judges)
    return replace(joined, findings=[finding for finding in joined.findings if finding.check in subject.checks])


def judge_table(batch: Batch, history: Sequence[Batch], policy: Policy) -> list[Finding]:
    """Gives the findings of the checks that a profile is enough for. Those with nothing to measure are unchecked."""
    if batch.storage_id is None and batch.run_id is None and not (holds_table(batch.profile) or batch.profile.problems):
        wanted = (check for check in wanted_checks(policy) if check in PROFILE_CHECKS)
        return [Finding(check=check, rule="no_table", status="unchecked", message=NOT_MATERIALIZED) for check in wanted]
    findings = judge(batch.profile, history, policy, at=batch.at, window=batch.window)
    if not (holds_table(batch.profile) or batch.profile.problems):
        checks = [check for check in wanted_checks(policy) if check in DATA_CHECKS]
        lost = bool(history) and holds_table(history[-1].profile) and not batch.profile.notes
        findings = [
            *(Finding.unknown(check, NO_LONGER_A_TABLE) for check in checks if lost),
            *(Finding(check=check, rule="no_table", status="pass", message=NO_TABLE) for check in checks if not lost),
            *(finding for finding in findings if finding.check not in DATA_CHECKS),
        ]
    elif batch.profile.rows == 0 or batch.at.date() in policy.ignore_dates:
        return findings  # These skip checks on purpose.
    judged = {finding.check for finding in findings if finding.rule not in ("skipped", "no_table")}
    return [finding if finding.check in judged else _unchecked(finding, batch, policy) for finding in findings]


def _unchecked(finding: Finding, batch: Batch, policy: Policy) -> Finding:
    """Marks a finding as unchecked, or makes it a warning if the policy has a budget that nothing enforced."""
    check = CHECKS[finding.check]
    # It is no fault that a large table waits for its daily scan, or that a range of partitions has one run time.
    if check.budget(policy) and not batch.profile.scanned_today and not (check.kind == "execution" and batch.partition):
        return Finding.unknown(finding.check, f"The policy's budget was not checked. {finding.message}")
    return finding.model_copy(update={"status": "unchecked"})


def _table(subject: Subject) -> Evaluation:
    return Evaluation(judge_table(subject.batch, subject.history, subject.policy))


def _guarded(subject: Subject, checks: Sequence[str], judge: Callable[[Subject], Evaluation]) -> Evaluation:
    selected = [check for check in checks if check in subject.checks]
    if not selected:
        return Evaluation(())
    with guarded(subject.log, f"check {subject.asset}", subject.policy) as attempt:
        return judge(subject)
    return Evaluation([Finding.unknown(check, f"The check could not run. {attempt.cause}.") for check in selected])


def holds_table(profile: Profile) -> bool:
    """Says whether anything is known of a table: its rows or its columns."""
    return profile.rows is not None or bool(profile.columns)
