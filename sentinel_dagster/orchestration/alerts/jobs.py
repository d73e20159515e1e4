"""The jobs that silence an asset and send a test alert from the Dagster UI."""

from collections.abc import Mapping
from datetime import timedelta

import dagster as dg

from ..definitions.project import Project
from ..jobs import job_of, refusing

MAX_HOURS = 366 * 24


def silence_job(project: Project) -> dg.JobDefinition:
    @dg.op(
        name="sentinel_silence_asset",
        config_schema={
            "asset": dg.Field(str, description="Its key, as a/b."),
            "hours": dg.Field(float, default_value=24.0, description="0 lifts a silence."),
            "reason": str,
            "by": dg.Field(str, default_value="the Dagster UI"),
        },
    )
    def silence_asset(context: dg.OpExecutionContext) -> None:
        from ..store.silences import lift, silence

        config = context.op_config
        with refusing():
            asset = project.name(config["asset"])
            if not 0 <= config["hours"] <= MAX_HOURS:
                raise ValueError(f"hours takes a number from 0 to {MAX_HOURS}, a year, not {config['hours']:g}.")
        if config["hours"] == 0:
            lift(context.instance, asset, by=config["by"])
            context.log.info(f"{asset} is no longer silenced.")
        else:
            until = timedelta(hours=config["hours"])
            made = silence(context.instance, asset, until=until, reason=config["reason"], by=config["by"])
            context.log.info(f"{asset} is silenced until {made.until:%Y-%m-%d %H:%M} UTC. Its checks still run.")

    return job_of(silence_asset, "sentinel_silence", "Mutes an asset's alerts for some hours. Its checks still run.")


def test_alert_job(project: Project) -> dg.JobDefinition:
    @dg.op(name="sentinel_send_test_alert")
    def send(context: dg.OpExecutionContext) -> None:
        from .deliver.direct import NO_CHANNEL, send_test_alert

        outcomes = send_test_alert(project)
        if not outcomes:
            context.log.warning(NO_CHANNEL)
        for channel in (channel for channel, error in outcomes.items() if error is None):
            context.log.info(f"{channel} works.")
        fail_if_undelivered("The test alert", outcomes)

    return job_of(send, "sentinel_test_alert", "Sends a test alert through every channel.")


def fail_if_undelivered(what: str, outcomes: Mapping[str, str | None]) -> None:
    """Fails the step if any channel gave an error."""
    if errors := [f"{channel}: {error}" for channel, error in outcomes.items() if error is not None]:
        raise dg.Failure("\n".join([f"{what} did not get through.", *errors]), allow_retries=False)
