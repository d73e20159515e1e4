"""Finds a batch's counts of rejected rows, and judges them for `sentinel_quarantine`."""

from ....detection.findings import skipped
from ....orchestration.judging.subject import Evaluation, Subject
from ....orchestration.store.events import stored_in
from ....records.finding import Finding
from .. import CHECK
from ..counts import QuarantineCounts
from ..judge import judge_quarantine
from ..splitting.rules import BROKEN_RULES
from .metadata import COUNTS, counts_metadata
from .pair import counts_of_pair

_NO_COUNTS = (
    "There are no counts of rejected rows: call sentinel.quarantine() in this asset, "
    'or name the asset that holds them in Policy(rejected="…").'
)


def evaluate(subject: Subject) -> Evaluation:
    policy, made = subject.policy, subject.materialization
    # A limit that a whole group shares must not report one breach twice.
    is_named = any(other.rejected == subject.asset for other in subject.project.policies.values())
    if is_named or (BROKEN_RULES in subject.batch.profile.columns and policy.rejected is None):
        message = "This asset holds rejected rows. Their rate is judged on the asset with the valid ones."
        return Evaluation([skipped(CHECK, message)])
    own = stored_in(made, COUNTS, QuarantineCounts) if made else None
    counts = own or (counts_of_pair(subject, policy.rejected) if policy.rejected else None)
    if counts is None:
        return Evaluation([Finding.unknown(CHECK, _NO_COUNTS)])
    problems = [Finding.unknown(CHECK, counts.problem)] if counts.problem else []
    if problems and not counts.whole.rows:
        return Evaluation(problems)
    findings = judge_quarantine(counts, subject.history, policy, at=subject.batch.at)
    return Evaluation([*findings, *problems], {CHECK: counts_metadata(counts)})
