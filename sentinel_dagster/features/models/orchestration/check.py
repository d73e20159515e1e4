"""The `sentinel_model` check."""

from typing import Any

from ....orchestration.check_step.results import table_of
from ....orchestration.check_step.subject import Evaluation, Subject
from ....records.verdict import CHECK, LINKS, Verdict
from .event_log import EventLog
from .staleness import Staleness
from .verdicts import inputs_of, verdict_on


def evaluate(subject: Subject) -> Evaluation:
    log = EventLog(subject.context.instance, subject.project)
    # Taken first, so that a write during the check is checked again.
    state = Staleness(log).state(subject.asset, subject.batch.partition)
    inputs, past = inputs_of(log, subject.asset, subject.batch.partition)
    verdict = verdict_on(log, inputs, past, judge=subject.project.settings.judge)
    first, *others = verdict.findings()
    bookmark = past.bookmark.model_copy(update={"state": state})
    return Evaluation([bookmark.kept_in(first), *others], metadata={CHECK: shown(verdict)})


def shown(verdict: Verdict) -> dict[str, Any]:
    """A verdict as metadata. The UI shows the cells of a table as plain text."""
    tables = {
        "risks": [
            {"path": risk.path, "level": risk.level, "link": LINKS[risk.link], "next step": risk.next_step}
            for risk in verdict.risks
        ],
        "judge": [
            {"claim": claim.text, "cites": " ".join(claim.cites)}
            for claim in (verdict.opinion.claims if verdict.opinion else ())
        ],
        "unverified": [{"what": gap} for gap in verdict.unverified],
    }
    return {"verdict": verdict.level} | {name: table_of(rows) for name, rows in tables.items() if rows}
