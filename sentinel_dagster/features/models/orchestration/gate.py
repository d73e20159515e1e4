"""Lets a scoring asset refuse an invalid model."""

import time
from collections.abc import Sequence

import dagster as dg

from ....orchestration.definitions.project import KeyLike
from ....orchestration.definitions.registry import project_with
from ....orchestration.guard import guarded
from .event_log import EventLog, recent_and_spread
from .verdicts import model_named, verdict_metadata, worst_verdict


def require_valid_model(
    context: dg.AssetExecutionContext, model: KeyLike, *, partition: str | None = None, strict: bool = False
) -> None:
    """Fails the step, with no retry, if the model's verdict is BLOCK. Call it before writing anything.

    The verdict is computed now, so it holds in any run, whether or not a check or a sensor has run.

    Args:
        context: That of the scoring asset.
        model: The key of an asset with `Policy(model=True)`.
        partition: The model's partition. By default, the newest of those that the scoring asset depends on.
        strict: Fail on WARN too, and on a verdict that could not be computed.
    """
    log = EventLog(context.instance, project_with(model, context))
    name = model_named(log.project, model)
    if partition:
        log.check_partition(name, partition)
    with guarded(context.log, f"verify the model {name}") as attempt:
        scored = (
            recent_and_spread(context.partition_keys)
            if context.has_partition_key or context.has_partition_key_range
            else []
        )
        partitions = [partition] if partition else _partitions_used(context, log, name, scored)
        verdict, _ = worst_verdict(log, name, partitions, scored)
    if attempt.cause:
        if strict:
            raise dg.Failure(f"The model {name} could not be verified. {attempt.cause}.")
    elif verdict.level == "BLOCK" or (strict and verdict.level == "WARN"):
        raise dg.Failure(
            f"Refusing the model {name}. {verdict.summary}", verdict_metadata(verdict), allow_retries=False
        )
    else:
        (context.log.info if verdict.level == "PASS" else context.log.warning)("%s", verdict.summary)


def _partitions_used(
    context: dg.AssetExecutionContext, log: EventLog, model: str, scored: Sequence[str]
) -> Sequence[str | None]:
    """Lists the partitions of the model that this step's assets depend on."""
    assets = [key.to_user_string() for key in context.selected_asset_keys]
    readers = [asset for asset in assets if model in log.project.graph.parents.get(asset, ())]
    if not (readers and log.is_partitioned(model)):
        return log.newest_partitions(model)
    own: Sequence[str | None] = scored or [None]
    read = {key for reader in readers for each in own for key in log.partitions_read(model, reader, each, time.time())}
    return log.newest_partitions(model, among=read)
