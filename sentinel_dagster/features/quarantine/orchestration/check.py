"""The check `sentinel_quarantine`."""

from ....orchestration.check_step.subject import Evaluation, Subject
from ....orchestration.store.events import stored_in
from ....records.finding import Finding
from ..counts import QuarantineCounts
from ..splitting.rules import BROKEN_RULES
from .metadata import COUNTS, shown
from .pair import counts_of_pair

CHECK = "quarantine"
_NO_COUNTS = (
    "There are no counts of rejected rows: call sentinel.quarantine() in this asset, "
    'or name the asset that holds them in Policy(rejected="…").'
)


def evaluate(subject: Subject) -> Evaluation:
    from ..judge import judge_quarantine

    if _holds_rejected_rows(subject):
        message = "This asset holds rejected rows. Their rate is judged on the asset with the valid ones."
        return Evaluation([Finding(check=CHECK, rule="limit", status="pass", message=message)])
    counts = _counts(subject)
    if counts is None:
        return Evaluation([Finding.unknown(CHECK, _NO_COUNTS)])
    problems = [Finding.unknown(CHECK, counts.problem)] if counts.problem else []
    if problems and not counts.whole.rows:
        return Evaluation(problems)
    findings = judge_quarantine(counts, subject.history, subject.policy, at=subject.batch.at)
    return Evaluation([*findings, *problems], {CHECK: shown(counts)})


def _holds_rejected_rows(subject: Subject) -> bool:
    """A limit that a whole group shares must not report one breach twice."""
    named = any(policy.rejected == subject.asset for policy in subject.project.policies.values())
    return named or (BROKEN_RULES in subject.batch.profile.columns and subject.policy.rejected is None)


def _counts(subject: Subject) -> QuarantineCounts | None:
    own = subject.materialization and stored_in(subject.materialization, COUNTS, QuarantineCounts)
    return own or (counts_of_pair(subject, subject.policy.rejected) if subject.policy.rejected else None)
