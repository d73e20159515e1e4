"""Words how Spark budgets fared, in one run's message and in the project's summary."""

from collections.abc import Iterable

from ...incidents.summaries import RunSummary, tally
from ...records.finding import Finding
from ...records.judgement import Judgement
from ...records.settings.spark_budget import BUDGETS
from ...records.wording import listed
from . import BUDGET_CHECK


def run_summary(judgement: Judgement) -> RunSummary | None:
    """Words how one run did, unless the judgement is of other checks."""
    findings = [finding for finding in judgement.findings if finding.check == BUDGET_CHECK]
    outcomes = tally(_outcome(finding) for finding in findings if finding.rule in BUDGETS)
    subject = ", ".join(filter(None, [judgement.asset, judgement.partition]))
    heading = f"Spark run: {subject}" + (f" (budgets: {outcomes})" if outcomes else "")
    return RunSummary(BUDGET_CHECK, heading, list(dict.fromkeys(f.message for f in findings))) if findings else None


def summary_lines(judgements: Iterable[Judgement], period: str) -> list[str]:
    """Counts the budgets that were met and missed, each once for a run, and names the missed."""
    outcomes = {
        (each.asset, finding.rule, each.run_id): _outcome(finding)
        for each in judgements
        for finding in each.findings
        if finding.check == BUDGET_CHECK and finding.rule in BUDGETS
    }
    missed = dict.fromkeys(f"{asset} ({rule})" for (asset, rule, _), how in outcomes.items() if how == "missed")
    line = f"Spark budgets {period}: {tally(outcomes.values())}." + (f" Missed: {listed(missed, 3)}." if missed else "")
    return [line] if outcomes else []


def _outcome(finding: Finding) -> str:
    if finding.status == "fail" or finding.resolution:
        return "missed"
    return "met" if finding.status == "pass" else "not judged"
