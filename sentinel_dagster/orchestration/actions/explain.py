"""Says what is wrong with one asset, in the words of its alerts."""

from collections.abc import Sequence
from dataclasses import dataclass

import dagster as dg

from ...records.alerts.incident import Incident
from ...records.alerts.notification import Anomaly, Notification
from ...records.wording import counted, listed
from ...relations.learned import Learned
from ...report.snapshot import Health, Snapshot
from ..definitions.project import KeyLike, Project
from .snapshot import snapshot_of

MAX_INCIDENTS = 3


@dataclass(frozen=True, kw_only=True)
class Explanation:
    asset: str
    health: Health
    summary: str
    alerts: Sequence[Notification]
    """The messages of the open incidents that the asset fails in, and then of those above it."""
    anomalies: Sequence[Anomaly]
    """The asset's other failed findings: symptoms of an incident upstream, and those too mild to alert."""
    learned: Sequence[Learned]


def explain(instance: dg.DagsterInstance, project: Project, key: KeyLike) -> Explanation:
    asset = project.name(key)
    snapshot = snapshot_of(instance, project, only=asset)
    incidents = snapshot.incidents_of(asset)
    own = [each for each in incidents if asset in (each.asset, *each.symptoms)]
    above, alerts = incidents[len(own) :], list(map(snapshot.alert_of, incidents[:MAX_INCIDENTS]))
    told = {(a.asset, a.partition, a.finding.message) for alert in alerts for a in alert.findings}
    return Explanation(
        asset=asset,
        health=snapshot.health[asset],
        summary=" ".join(_summary(asset, snapshot, own, above)),
        alerts=alerts,
        learned=snapshot.assets[asset].past.learned,
        anomalies=[a for a in snapshot.anomalies[asset] if (asset, a.partition, a.finding.message) not in told],
    )


def _summary(name: str, snapshot: Snapshot, own: Sequence[Incident], above: Sequence[Incident]) -> list[str]:
    asset, sentences = snapshot.assets[name], []
    if any(incident.asset == name for incident in own):
        sentences.append(f"{name} is the origin of an open incident.")
    elif own:
        sentences.append(f"{name} fails in an incident that starts upstream, at {listed(i.asset for i in own)}.")
    elif snapshot.anomalies[name]:
        sentences.append(f"{name} has a failed check, which is in no open incident.")
    else:
        sentences.append(
            f"No check fails on the newest batch of {name}." if asset.flagged else f"No check of {name} fails."
        )
    if above:
        sentences.append(f"It is downstream of an open incident at {listed(i.asset for i in above)}.")
    sentences += [f"{concern.why} {concern.fix}" for concern in asset.concerns]
    sentences += [f"Not fully checked ({gap.kind}). {gap.why} {gap.fix}".strip() for gap in asset.gaps]
    if asset.silence:
        sentences.append(f"Its alerts are silenced until {asset.silence.until:%Y-%m-%d %H:%M %Z}.")
    if left_out := len([*own, *above][MAX_INCIDENTS:]):
        sentences.append(f"This leaves out {counted(left_out, 'more incident')}.")
    return sentences
