"""Shares one false-alarm budget among a project's tables, by watching a doubtful finding until it is confirmed.

A finding is doubtful if it passes when its check is run again with a stricter tolerance, so a rule that ignores the
tolerance, such as a repeated key, never is. Every limit here grows from nothing with the project's size.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cache

from ..records.batch import Batch
from ..records.finding import Finding, Severity
from ..records.settings.checks import CHECKS, SMALL_PROJECT
from ..records.settings.policy import Policy
from .baseline import Baseline

FEW_LEFT = 0.1
"""A batch with at most this share of its usual rows is never doubtful. More would alert on a small shop's quiet day."""
MANY_TABLES = 40
"""Beyond so many tables, a finding below HIGH needs a still wider range, as real tables have many moderate odd days."""
REPEATED = 0.5
"""The power of the strictness that a second batch must withstand. With less, two rainy days would alert."""
LASTING = 3
"""So many batches in a row confirm any finding. With more, a change could be adopted before anyone was told."""
FEW_ROWS, MOST_ROWS = 0.25, 0.5
"""Odd values are doubtful below the first share of the rows for each tenfold of tables, and never above the second."""
MINOR = 1 / 8
"""New values in this part of that share are LOW. More would hide a bad value, and less report each new carrier."""


def within_budget(batch: Batch, history: Sequence[Batch], policy: Policy, tables: int) -> list[Finding]:
    """Gives a batch's findings, with the doubtful ones watched unless they confirm those of the batches before it."""
    failures = [finding for finding in batch.findings if finding.status == "fail"]
    checks = {finding.check for finding in failures if _may_be_noise(finding.check, policy)}
    checks -= {finding.check for finding in failures if _is_gross(finding) or finding.origin}
    # An open failure must not seem to recover because it has become a little milder.
    still_open = [each for check in checks for each in next(_failures(history, check), ())]
    checks -= _alerting(still_open)
    if tables <= SMALL_PROJECT or not checks:
        return list(batch.findings)

    baseline, strictness = Baseline(history, policy, at=batch.at, window=batch.window), tables / SMALL_PROJECT
    few_rows = min(FEW_ROWS * math.log10(strictness), MOST_ROWS)

    @cache
    def failing(check: str, strictness: float) -> list[Finding]:
        findings = baseline.judge(batch.profile, only=[check], strictness=strictness)
        return [finding for finding in findings if finding.status == "fail"]

    def is_doubtful(finding: Finding) -> bool:
        if finding.status != "fail" or finding.check not in checks or _topic(finding) in map(_topic, still_open):
            return False
        if _topic(finding) not in map(_topic, failing(finding.check, 1)):
            return False  # It comes from outside the baseline, which therefore can't doubt it.
        batches, is_harmful = _batches_lasted(finding, baseline.earlier_batches), finding.severity == Severity.HIGH
        if batches == 1 and not is_harmful and finding.evidence.get("share", 1) < few_rows:
            return True  # One large order or one rare event can bring a value, or take it away.
        needed = (
            strictness**REPEATED if batches > 1 else strictness * (1 if is_harmful else max(1, tables / MANY_TABLES))
        )
        return batches < LASTING and all(each.subject != finding.subject for each in failing(finding.check, needed))

    findings = [
        each.replace(severity=Severity.LOW) if each.check in checks and _is_minor(each, MINOR * few_rows) else each
        for each in batch.findings
    ]
    doubts = [is_doubtful(each) for each in findings]
    sure = _alerting([each for each, doubt in zip(findings, doubts, strict=True) if not doubt])
    return [f.watch() if doubt and f.check not in sure else f for f, doubt in zip(findings, doubts, strict=True)]


def confirmed_checks(batch: Batch, related: Batch) -> set[str]:
    """Names the checks whose watched findings are confirmed by the batch of a parent or a child in the same run.

    That takes a failure. Related tables hold the same rows, so one that is only doubtful too shows the same noise.
    """
    if batch.partition and related.partition and batch.partition != related.partition:
        return set()
    return {each.check for each in batch.findings if each.watched} & _alerting(related.findings)


def _alerting(findings: Sequence[Finding]) -> set[str]:
    """Names the checks that fail above LOW."""
    return {each.check for each in findings if each.status == "fail" and each.severity != Severity.LOW}


def _may_be_noise(check: str, policy: Policy) -> bool:
    """Says whether a check spends the false-alarm budget, and the user has not fixed how strict it is."""
    return bool(CHECKS[check].share) and not policy.blocks(check) and not policy.z_threshold


def _is_gross(finding: Finding) -> bool:
    """Says whether a failure is too large to wait, however noisy its table: nearly no rows, or every row twice."""
    if finding.severity != Severity.HIGH or finding.value is None or finding.expected is None:
        return finding.severity == Severity.CRITICAL
    if finding.metric == "duplicate_rate":
        return finding.value >= max(1 / 2, 2 * finding.expected)
    return finding.check == "volume" and finding.value <= FEW_LEFT * finding.expected


def _is_minor(finding: Finding, share: float) -> bool:
    """Says whether a column has only gained values, and in less than this share of its rows."""
    is_gain = finding.rule in ("new_category", "stray_values") and "named" not in finding.evidence
    return is_gain and finding.severity == Severity.MEDIUM and finding.evidence.get("share", 1) < share


def _batches_lasted(finding: Finding, earlier: Sequence[Batch]) -> int:
    """Counts the batches in a row that showed the same, with this one. An odd period that is seen again counts once."""
    batches = 1
    for failures in _failures(earlier, finding.check):
        if (before := next((each for each in failures if _topic(each) == _topic(finding)), None)) is None:
            break
        batches += not (finding.periods and before.periods and finding.periods[1] <= before.periods[1])
        finding = before
    return batches


def _failures(history: Sequence[Batch], check: str) -> Iterator[list[Finding]]:
    """Yields a check's failures in each batch that it could judge, newest first."""
    for batch in reversed(history):
        findings = [each for each in batch.findings if each.check == check]
        if any(each.status in ("pass", "fail") and each.rule != "skipped" for each in findings):
            yield [each for each in findings if each.status == "fail"]


def _topic(finding: Finding) -> tuple[str | None, ...]:
    return finding.check, finding.rule, *finding.subject
