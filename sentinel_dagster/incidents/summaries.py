"""The messages that report and raise no alarm: a Spark run's summary, and the project's."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

from ..records.alerts.notification import Notification
from ..records.finding import Finding, Severity
from ..records.judgement import Judgement
from ..records.settings.spark_budget import BUDGETS
from ..records.wording import counted, listed
from .message import Link, cut

MAX_OPEN = 5


def spark_summary(judgement: Judgement, link: Link, now: datetime) -> Notification:
    """Words how one run did against its Spark budgets."""
    findings = [finding for finding in judgement.findings if finding.check == "spark"]
    outcomes = Counter(map(_outcome, budget_findings(judgement)))
    name = f"spark-{judgement.asset}-{judgement.run_id}"
    subject = ", ".join(filter(None, [judgement.asset, judgement.partition]))
    return Notification(
        id=name,
        event="summary",
        incident=name,
        asset=judgement.asset,
        severity=Severity.LOW,
        at=now,
        url=link(judgement.asset, "sentinel_spark"),
        run_id=judgement.run_id,
        heading=f"Spark run: {subject}" + (f" (budgets: {_tally(outcomes)})" if outcomes else ""),
        notes=tuple(dict.fromkeys(finding.message for finding in findings)),
    )


def project_summary(
    *,
    name: str,
    now: datetime,
    since: datetime,
    measured: Mapping[str, str],
    open_incidents: Sequence[Notification],
    endings: Sequence[str],
    budgets: Sequence[tuple[str, Finding]],
    problems: Sequence[str],
    url: str | None,
) -> Notification:
    """Words the state of a project, and what has happened in it since a time.

    `measured` gives each asset's coverage, `endings` how each incident ended, and `budgets` the assets' Spark findings.
    """
    unchecked = [asset for asset, how in measured.items() if how == "none"]
    partly = sum(how in ("counts", "schema") for how in measured.values())
    coverage = f"{len(measured) - len(unchecked):,} of {counted(len(measured), 'asset')} measured"
    coverage += f", {partly:,} of them only by counts or schema" if partly else ""
    coverage += f"; {len(unchecked):,} unchecked: {listed(unchecked, 3)}." if unchecked else "."
    period = f"since {since.astimezone(UTC):%Y-%m-%d %H:%M} UTC"
    ended = f"{counted(len(endings), 'incident')} ended {period}" + (
        f": {_tally(Counter(endings))}." if endings else "."
    )
    notes = [*problems, coverage, ended]
    if budgets:
        missed = dict.fromkeys(
            f"{asset} ({finding.rule})" for asset, finding in budgets if _outcome(finding) == "missed"
        )
        outcomes = Counter(_outcome(finding) for _, finding in budgets)
        notes.append(
            f"Spark budgets {period}: {_tally(outcomes)}." + (f" Missed: {listed(missed, 3)}." if missed else "")
        )
    return Notification(
        id=name,
        event="summary",
        incident=name,
        asset="sentinel/incidents",
        severity=Severity.LOW,
        at=now,
        url=url,
        heading=f"Summary: {counted(len(open_incidents), 'open incident') if open_incidents else 'no open incident'}",
        notes=tuple(notes),
        **cut("entries", open_incidents, MAX_OPEN),
    )


def budget_findings(judgement: Judgement) -> list[Finding]:
    return [finding for finding in judgement.findings if finding.check == "spark" and finding.rule in BUDGETS]


def _outcome(finding: Finding) -> str:
    if finding.status == "fail" or finding.resolution:
        return "missed"
    return "met" if finding.status == "pass" else "not judged"


def _tally(counts: Mapping[str, int]) -> str:
    return listed(f"{count:,} {what}" for what, count in counts.items())
