"""Defines `sentinel explain`, which shows what is wrong with one asset."""

from typing import TYPE_CHECKING, Any

import click

from ...channels.webhook import anomaly_json, payload
from ...channels.wording import plain_text, suspect_rows
from ..options import CodeLocation, json_option, open_instance, project_options
from ..terminal import severity_text, show, show_json, table, text

if TYPE_CHECKING:
    from ...orchestration.actions.explain import Explanation

MAX_SHOWN = 20
_OF_A_DELIVERY = ("version", "id", "event", "at", "ending")


@click.command()
@click.argument("key")
@project_options
@json_option
def command(key: str, location: CodeLocation, as_json: bool) -> None:
    """Show what is wrong with the asset KEY, why, and who is at risk, and what was learned of its table."""
    instance = open_instance()

    from ...orchestration.actions.explain import explain

    explanation = explain(instance, location.project(), key)
    show_json(explanation_json(explanation)) if as_json else _show(explanation)


def explanation_json(explanation: "Explanation") -> dict[str, Any]:
    """Converts an explanation to JSON, with the webhook's fields for its incidents and findings."""
    incidents = map(payload, explanation.alerts)
    return {
        "asset": explanation.asset,
        "health": explanation.health,
        "summary": explanation.summary,
        "incidents": [{name: each[name] for name in each if name not in _OF_A_DELIVERY} for each in incidents],
        "learned": [{"kind": e.kind, "text": e.text, "overrule": e.overrule} for e in explanation.learned],
        "other_findings": [anomaly_json(anomaly) for anomaly in explanation.anomalies],
    }


def _show(explanation: "Explanation") -> None:
    show(text(explanation.summary, "bold"))
    if shown := explanation.anomalies[:MAX_SHOWN]:
        rows = ([severity_text(a.finding.severity), a.partition or "", a.finding.message] for a in shown)
        show("", table("Severity", "Partition", "Finding", rows=rows))
    if queries := suspect_rows(shown):
        show("", f"To see the suspect rows of {explanation.asset}", *(f"  {line.text}" for line in queries))
    if left_out := len(explanation.anomalies[MAX_SHOWN:]):
        show(f"And {left_out:,} more, which --json lists.")
    for alert in explanation.alerts:
        title, *lines = plain_text(alert).split("\n")
        show("", text(title, "bold"), *lines)
    if explanation.learned:
        show("", table("Learned", "What", "To overrule it", rows=(each[:3] for each in explanation.learned)))
