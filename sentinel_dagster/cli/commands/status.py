"""Defines `sentinel status`, which lists what is failing now."""

import sys
from functools import partial
from itertools import islice
from typing import Any

import click

from ...records.alerts.incident import Incident
from ...records.wording import counted, listed
from ...report.formatting import ago
from ...report.snapshot import HEALTH, Snapshot
from ..options import CodeLocation, json_option, open_instance, project_options
from ..terminal import GATE_FAILED, finding_json, severity_text, show, show_json, table, text, with_progress
from .silence import silence_table

MAX_GAPS, MAX_CONCERNS = 10, 20


@click.command()
@project_options
@json_option
def command(location: CodeLocation, as_json: bool) -> None:
    """List open incidents and failed checks. Exits 2 while an ERROR (HIGH or CRITICAL) is open, silenced or not."""
    instance, project = open_instance(), location.project()

    from ...orchestration.actions.snapshot import snapshot_of

    snapshot = snapshot_of(instance, project, progress=partial(with_progress, "Reading"))
    show_json(status_json(snapshot)) if as_json else _show(snapshot)
    if "error" in snapshot.health.values():
        sys.exit(GATE_FAILED)


def status_json(snapshot: Snapshot) -> dict[str, Any]:
    return {
        "incidents": [
            {
                "incident": incident.id,
                "asset": incident.asset,
                "severity": incident.severity,
                "opened_at": incident.opened_at,
                "message": incident.headline,
                "partitions": incident.partitions,
                "symptoms": incident.symptoms,
                "causes": snapshot.alert_of(incident).causes,
                "silenced": snapshot.silence_of(incident) is not None,
                "at_risk": [each.asset for each in snapshot.at_risk[incident.id]],
            }
            for incident in snapshot.worst_first
        ],
        "assets": [
            {
                "asset": name,
                "health": health,
                "gap": snapshot.assets[name].gap,
                "other_gaps": snapshot.assets[name].gaps[1:],
                "concerns": snapshot.assets[name].concerns,
                "silenced_until": silence.until if (silence := snapshot.assets[name].silence) else None,
                "anomalies": [{"partition": a.partition} | finding_json(a.finding) for a in snapshot.anomalies[name]],
            }
            for name, health in snapshot.health.items()
        ],
    }


def _show(snapshot: Snapshot) -> None:
    tally = ", ".join(f"{count:,} {HEALTH[health].lower()}" for health, count in snapshot.counts.items())
    show(text(snapshot.headline, "bold"), f"{counted(len(snapshot.assets), 'asset')}: {tally}")
    for incident in snapshot.worst_first:
        _show_incident(incident, snapshot)
    told = {name for incident in snapshot.incidents for name in (incident.asset, *incident.symptoms)}
    others = [(name, found[0].finding) for name, found in snapshot.anomalies.items() if found and name not in told]
    if others:
        rows = ([name, severity_text(f.severity), f.message] for name, f in others)
        show("", table("In no incident", "Severity", "Finding", rows=rows))
    if snapshot.concerns:
        concerns = ([each.kind, name, f"{each.why} {each.fix}"] for name, each in snapshot.concerns)
        show("", table("Needs a look", "Asset", "Why, and what to do", rows=islice(concerns, MAX_CONCERNS)))
    if len(snapshot.concerns) > MAX_CONCERNS:
        show(f"… and {len(snapshot.concerns) - MAX_CONCERNS:,} more, which --json lists.")
    if snapshot.gaps:
        gaps = ([gap.kind, listed(names, 3), f"{gap.why} {gap.fix}"] for gap, names in snapshot.gaps.items())
        show("", table("Not fully checked", "Assets", "Why, and what to do", rows=islice(gaps, MAX_GAPS)))
    if len(snapshot.gaps) > MAX_GAPS:
        show(f"… and {len(snapshot.gaps) - MAX_GAPS:,} more reasons, which --json lists.")
    if silences := [asset.silence for asset in snapshot.assets.values() if asset.silence]:
        show("", silence_table(silences))


def _show_incident(incident: Incident, snapshot: Snapshot) -> None:
    title = severity_text(incident.severity) + " " + text(incident.asset, "bold")
    state = f"  opened {ago(incident.opened_at, snapshot.at)}" + (", silenced" if snapshot.silence_of(incident) else "")
    show("", title + text(state, "dim"), f"  {incident.headline}")
    show(*(text("  Likely cause: ", "dim") + text(cause, "not dim") for cause in snapshot.alert_of(incident).causes))
    facts = {
        "Partitions": incident.partitions,
        "Owners": snapshot.graph.owners.get(incident.asset, ()),
        "Also failing": incident.symptoms,
        "At risk": [each.asset for each in snapshot.at_risk[incident.id] if each.asset not in incident.symptoms],
    }
    show(*(text(f"  {label}: ", "dim") + text(listed(names), "not dim") for label, names in facts.items() if names))
