"""The last stage of the path: turns settled batches into events, which the caller writes in the order given.

Those for which `belongs_outside_runs` holds are written outside any run.
The results come last, so a batch that has them is wholly published, and one that lacks them can be published again.
That changes nothing: the history gains only what it lacks, and the alert sensor knows a batch by its identity.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import dagster as dg

from ...records.batch import Batch
from ...records.finding import Finding
from ...records.judgement import Judgement
from ...records.settings.checks import CHECK_PREFIX, CHECKS, PROFILE_CHECKS
from ...records.wording import markdown_text
from ..internals import evaluation_target
from ..store.backups import Upkeep, backup_events
from ..store.events import JUDGEMENT, PROFILE, as_metadata, neutral_observation, outbox_event
from .acquire import Acquired
from .results import Result, result_of, summary_of

Event = dg.AssetObservation | dg.AssetCheckEvaluation


@dataclass(frozen=True)
class Settled:
    """A judged batch, with all that there is to publish about it."""

    acquired: Acquired
    batch: Batch
    results: Mapping[str, Result]
    """What Dagster's UI is to show, by the check's short name."""
    events: Sequence[Event] = ()
    """The records that features want stored, and the failures of related tables that this batch confirms."""
    upkeep: Upkeep = field(default_factory=Upkeep)
    is_history: bool = True
    """False if the findings tell of a failure of ours, and must not replace those that the history holds."""
    withdraws: bool = False
    """Whether someone took back the batch's latest acceptance."""

    @classmethod
    def failed(cls, acquired: Acquired, checks: Sequence[str], problem: str) -> Self:
        """Gives the outcome for a batch that could not be judged: each check warns, and names the problem."""
        findings = tuple(Finding.unknown(check, problem) for check in checks)
        batch = acquired.stored.model_copy(update={"findings": findings, "acceptance": None})
        return cls(acquired, batch, {finding.check: result_of([finding]) for finding in findings}, is_history=False)


def publish(instance: dg.DagsterInstance, key: dg.AssetKey, batches: Sequence[Settled]) -> Iterator[Event]:
    """Yields the observations for the asset's history and for the alert sensor, and then the checks' results."""
    for settled in batches:
        yield from settled.events
        batch, stored = settled.batch, settled.acquired.stored
        judgement = _judgement(key, settled)
        is_new_profile = batch.profile != stored.profile
        exists = batch.storage_id or is_new_profile or not set(settled.results) <= set(PROFILE_CHECKS)
        if exists and settled.is_history and batch != stored:
            records = {JUDGEMENT: judgement} | ({PROFILE: batch.profile} if is_new_profile else {})
            entries = {name: as_metadata(record) for name, record in records.items()}
            yield neutral_observation(instance, key, batch.partition, entries)
            if not (batch.acceptance or is_new_profile or settled.withdraws):
                # A check that ignores the batch's acceptance doesn't end it.
                batch = batch.model_copy(update={"acceptance": stored.acceptance})
            yield from backup_events(instance, key, batch, settled.upkeep)
        if exists or not settled.is_history:
            yield outbox_event(judgement)
    yield from evaluations_of(key, batches)


def _judgement(key: dg.AssetKey, settled: Settled) -> Judgement:
    """Gives the findings of the checks that have results, with the acceptance if it is new or bears on one of them."""
    batch = settled.batch
    findings = tuple(finding for finding in batch.findings if finding.check in settled.results)
    is_covered = any(CHECKS[check].covered_by_acceptance for check in settled.results if check in CHECKS)
    acceptance = batch.acceptance if is_covered or batch.acceptance != settled.acquired.stored.acceptance else None
    changes = {"findings": findings, "acceptance": acceptance, "withdraws": settled.withdraws}
    return Judgement.of(key.to_user_string(), batch).model_copy(update=changes)


def evaluations_of(key: dg.AssetKey, batches: Sequence[Settled]) -> Iterator[dg.AssetCheckEvaluation]:
    """Yields each check's result for each batch."""
    for settled in (each for each in batches if each.batch.has_results):
        for check, result in settled.results.items():
            yield _evaluation(key, check, result, settled.batch.partition, settled.acquired.materialization)


def summaries_of(key: dg.AssetKey, batches: Sequence[Settled]) -> Iterator[dg.AssetCheckEvaluation]:
    """Yields one result of each check for all of these partitions, which a run needs that is not for just one."""
    partitioned = {each.batch.partition: each.results for each in batches if each.batch.partition}
    for check in next(iter(partitioned.values()), ()):
        yield _evaluation(key, check, summary_of({name: results[check] for name, results in partitioned.items()}))


def _evaluation(
    key: dg.AssetKey, check: str, result: Result, partition: str | None = None, made: dg.EventLogRecord | None = None
) -> dg.AssetCheckEvaluation:
    return dg.AssetCheckEvaluation(
        key,
        CHECK_PREFIX + check,
        passed=result.passed,
        severity=result.severity,
        description=markdown_text(result.description),  # The UI reads it as Markdown.
        metadata=result.metadata,
        partition=partition,
        target_materialization_data=evaluation_target(made) if made else None,
        blocking=result.blocks,
    )
