"""Plugs model validity into the core. Every step loads this, so the work is imported where it is done."""

import re
import time
from hashlib import sha256
from typing import TYPE_CHECKING

import dagster as dg

from ....orchestration.definitions.feature import Feature
from ....orchestration.definitions.project import Project
from ....orchestration.guard import guarded
from ....orchestration.judging.subject import Evaluation, Subject
from ....records.settings.checks import CHECK_PREFIX
from .. import CHECK

if TYPE_CHECKING:
    from ....report.asset import Section

_TONES = {"PASS": "healthy", "WARN": "warning", "BLOCK": "error"}
SENSOR_NAME = "sentinel_models"
TICK_SECONDS = 30
MAX_SLEEP_SECONDS = 3600
"""How often the models are looked at while no run ends and no batch is judged."""
PARTITION_TAG = "dagster/partition"
"""The run tag that tells a job of checks its partition, since such a job refuses `partition_key`."""


class Models(Feature):
    checks = (CHECK,)

    def evaluate(self, subject: Subject) -> Evaluation:
        from .event_log import EventLog
        from .staleness import Staleness
        from .verdicts import verdict_metadata, worst_verdict

        log, partition = EventLog(subject.instance, subject.project), subject.batch.partition
        state = Staleness(log).state(subject.asset, partition)  # First, so that a write meanwhile is checked again.
        verdict, last = worst_verdict(log, subject.asset, [partition], judge=subject.project.settings.judge)
        bookmark = last.model_copy(update={"state": state})
        return Evaluation(verdict.findings(bookmark), {CHECK: verdict_metadata(verdict)})

    def definitions(self, project: Project) -> dg.Definitions:
        """Defines the sensor, and a job for each model, which people can launch too."""
        names = {model: _job_name(model) for model, policy in project.policies.items() if policy.model}
        jobs = [
            dg.define_asset_job(
                name,
                dg.AssetSelection.checks(dg.AssetCheckKey(project.key(model), CHECK_PREFIX + CHECK)),
                description=f"Checks whether the model {model} is still valid.",
            )
            for model, name in names.items()
        ]

        @dg.sensor(
            name=SENSOR_NAME,
            jobs=jobs,
            minimum_interval_seconds=TICK_SECONDS,
            default_status=dg.DefaultSensorStatus.RUNNING,
        )
        def sensor(context: dg.SensorEvaluationContext) -> list[dg.RunRequest] | dg.SkipReason:
            """Checks each model again when an asset above it changes."""
            from ....orchestration.store.feeds import JUDGEMENTS, RUN_ENDS, fingerprint
            from .event_log import EventLog
            from .staleness import Staleness

            features = [project.policies[model].features for model in names]
            seen = (fingerprint(context.instance, [JUDGEMENTS, *RUN_ENDS]), features, time.time() // MAX_SLEEP_SECONDS)
            if (cursor := sha256(repr(seen).encode()).hexdigest()[:16]) == context.cursor:
                return dg.SkipReason("Nothing has changed.")
            staleness, requests, unchecked = Staleness(EventLog(context.instance, project)), [], set(names)
            for model, job in names.items():
                with guarded(context.log, f"look for changes above the model {model}"):
                    for partition, state in staleness.due(model, job):
                        tags = {PARTITION_TAG: partition} if partition else None
                        requests.append(dg.RunRequest(f"{model}:{state}", job_name=job, tags=tags))
                    unchecked.remove(model)
            context.update_cursor(None if unchecked or staleness.is_waiting else cursor)
            return requests or dg.SkipReason("No model needs a new verdict now.")

        return dg.Definitions(jobs=jobs, sensors=[sensor])

    def page_section(self, instance: dg.DagsterInstance, project: Project, asset: str) -> "Section | None":
        from ....report.asset import Section
        from .verdicts import current_verdict

        if not project.policy(asset).model:
            return None
        verdict = current_verdict(instance, project, asset)
        risks = [f"{risk.path}: {risk.evidence}. {risk.next_step}" for risk in verdict.risks]
        return Section(
            check=CHECK,
            title="Model verdict",
            badge=verdict.level,
            tone=_TONES[verdict.level],
            summary=verdict.summary,
            notes=[risks, [f"Not verified: {sentence}" for sentence in verdict.unverified]],
            findings=verdict.findings(),
        )


def _job_name(model: str) -> str:
    name = re.sub(r"\W", "_", model, flags=re.ASCII)
    return f"{CHECK_PREFIX}{CHECK}_{name}" + ("" if name == model else f"_{sha256(model.encode()).hexdigest()[:6]}")
