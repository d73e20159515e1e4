"""Shares one false-alarm budget among a project's tables, by watching a doubtful finding until it is confirmed.

A finding is doubtful if the same checks pass when they are run again with the project's stricter tolerance. So this
module knows no rule, and a rule that ignores the tolerance, such as a repeated key, is never doubtful.
"""

from collections.abc import Sequence

from ..records.batch import Batch
from ..records.finding import Finding, Severity
from ..records.settings.checks import CHECKS, SMALL_PROJECT
from ..records.settings.policy import Policy
from .baseline import Baseline


def within_budget(batch: Batch, history: Sequence[Batch], policy: Policy, tables: int) -> list[Finding]:
    """Gives a batch's findings, with the doubtful ones watched unless they confirm those of the batch before it."""
    failures = [finding for finding in batch.findings if finding.status == "fail"]
    checks = {finding.check for finding in failures if _may_be_noise(finding.check, policy)}
    checks -= {finding.check for finding in failures if finding.severity == Severity.CRITICAL or finding.origin}
    # An open failure must not seem to recover because it has become a little milder.
    checks -= {check for check in checks if any(each.status == "fail" for each in _last_findings(history, check))}
    if tables <= SMALL_PROJECT or not checks:
        return list(batch.findings)

    baseline = Baseline(history, policy, at=batch.at, window=batch.window)
    learned = {_subject(each) for each in baseline.judge(batch.profile, only=checks) if each.failed}
    strict = baseline.judge(batch.profile, only=checks, strictness=tables / SMALL_PROJECT)
    checks -= {finding.check for finding in strict if finding.status == "fail"}
    checks -= {f.check for f in failures if _subject(f) not in learned or _has_lasted(f, baseline.earlier_batches)}
    return [each.watch() if each.status == "fail" and each.check in checks else each for each in batch.findings]


def confirmed_checks(batch: Batch, related: Batch) -> set[str]:
    """Names the checks whose watched findings are confirmed by the batch of a parent or a child in the same run.

    That takes a failure. Related tables hold the same rows, so one that is only doubtful too shows the same noise.
    """
    if batch.partition and related.partition and batch.partition != related.partition:
        return set()
    failing = {each.check for each in related.findings if each.status == "fail" and each.severity != Severity.LOW}
    return {each.check for each in batch.findings if each.watched and each.check in failing}


def _may_be_noise(check: str, policy: Policy) -> bool:
    """Says whether a check spends the false-alarm budget, and the user has not fixed how strict it is."""
    return bool(CHECKS[check].share) and not policy.blocks(check) and not policy.z_threshold


def _has_lasted(finding: Finding, earlier: Sequence[Batch]) -> bool:
    """Says whether the batch before showed the same. One odd period is seen by every later batch, and counts once."""
    return any(
        _subject(before) == _subject(finding)
        and not (finding.periods and before.periods and finding.periods[1] <= before.periods[1])
        for before in _last_findings(earlier, finding.check)
        if before.status == "fail"
    )


def _last_findings(history: Sequence[Batch], check: str) -> list[Finding]:
    """Gives a check's findings on the last batch that it could judge."""
    for batch in reversed(history):
        findings = [each for each in batch.findings if each.check == check]
        if any(each.status in ("pass", "fail") and each.rule != "skipped" for each in findings):
            return findings
    return []


def _subject(finding: Finding) -> tuple[str | None, ...]:
    return finding.check, finding.rule, finding.column, finding.segment
