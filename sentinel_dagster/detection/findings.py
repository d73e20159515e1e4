"""Makes the kinds of finding that all checks share."""

from collections.abc import Iterable, Sequence
from typing import Any

from ..records.finding import Finding, Severity, anomalies_of
from ..records.wording import listed
from .history import OVERFLOW_RULE, Past
from .stats.expectation import ADOPTED_AFTER, LEARNING

MAX_FINDINGS = 10
"""A check lists so many anomalies or adoptions, and sums up the rest. More would grow every result."""


def passed(check: str, rule: str, seen: str, **fields: Any) -> Finding:
    return Finding(check=check, rule=rule, status="pass", seen=seen, **fields)


def failed(check: str, rule: str, severity: Severity, seen: str, **fields: Any) -> Finding:
    return Finding(check=check, rule=rule, status="fail", severity=severity, seen=seen, **fields)


def learning(check: str, count: int, subject: str = "Still", **fields: Any) -> Finding:
    message = f"{subject} learning: {count} of {LEARNING} batches."
    return Finding(check=check, rule="history", status="learning", message=message, **fields)


def skipped(check: str, message: str, **fields: Any) -> Finding:
    return Finding(check=check, rule="skipped", status="pass", message=message, **fields)


def on_ignored_date(check: str, **fields: Any) -> Finding:
    """Makes the pass of a batch that isn't compared with history. `excused` adds the reason."""
    return Finding(check=check, rule="ignored_date", status="pass", **fields)


def excused(finding: Finding, why: str | None) -> Finding:
    """Says why a finding's date is ignored: because of `why`, or else because the policy ignores it."""
    if finding.rule != "ignored_date":
        return finding
    note = f"Not compared with history: {why or 'the policy ignores this date'}."
    return finding.replace(rule="excused" if why else "skipped", note=note)


def adopted(anomaly: Finding, reason: str | None) -> Finding:
    """Turns an anomaly into a pass if there is a reason to adopt it: "lasted", "recurred" or "undone"."""
    if reason is None:
        return anomaly
    lasted = f"it lasted {ADOPTED_AFTER[anomaly.severity or Severity.LOW] + 1} batches"
    why = {"lasted": lasted, "recurred": "it keeps recurring"}.get(reason, "it is back at its earlier level")
    return anomaly.replace(status="pass", severity=None, resolution="adopted", adopted_because=why)


def not_yet_adopted(finding: Finding, past: Past) -> Finding:
    """Undoes an early adoption of a change that is moderate in the whole column, but was a new unit in one slice."""
    if finding.check != "distribution" or finding.resolution != "adopted" or not past.batches:
        return finding
    last = (each for each in past.batches[-1].anomalies if (each.check, each.column) == (finding.check, finding.column))
    is_unit = any(each.slice and each.severity == Severity.HIGH for each in last)
    if not is_unit or past.has_failed(ADOPTED_AFTER[Severity.HIGH], finding.check, finding.column):
        return finding
    return finding.replace(status="fail", severity=Severity.HIGH, resolution=None, adopted_because="")


def capped(findings: Iterable[Finding]) -> list[Finding]:
    """Keeps the worst few anomalies and the first few adoptions, and drops the plain passes."""
    findings = list(findings)
    return _first_few(anomalies_of(findings)) + _first_few([f for f in findings if f.resolution])


def _first_few(findings: Sequence[Finding]) -> list[Finding]:
    shown, rest = list(findings[:MAX_FINDINGS]), findings[MAX_FINDINGS:]
    if len(rest) < 2:
        return [*shown, *rest]
    names = listed(" in ".join(name for name in (f.column, f.segment) if name is not None) for f in rest)
    # Later judgements must know of every one, or they would learn from it.
    also = [entry for f in rest for entry in ([f.rule, f.column, f.segment], *f.evidence.get("also", ()))]
    worst = rest[0]
    summary = Finding(
        check=worst.check,
        rule=OVERFLOW_RULE,
        status=worst.status,
        severity=worst.severity,
        resolution=worst.resolution,
        seen=f"{len(rest):,} more {'failed' if worst.failed else 'were adopted'}: {names}",
        evidence={"also": also},
    )
    return [*shown, summary]
