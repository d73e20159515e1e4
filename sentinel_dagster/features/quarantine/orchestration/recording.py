"""Splits a table, and puts its counts into the materialization that the step is about to record."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Generic, TypeVar
from weakref import WeakKeyDictionary, ref

import dagster as dg

from ....orchestration.definitions.partitions import partitions_in_run, split_of
from ....orchestration.definitions.project import KeyLike, as_key, known_name
from ....orchestration.definitions.registry import policy_of
from ....orchestration.guard import guarded
from ....orchestration.store.events import as_metadata
from ....profiling.kinds import kind_of
from ....profiling.partitions import Split
from ....records.columns import private_columns
from ....records.errors import Unmeasurable, safe_cause
from ....records.settings.policy import Policy
from ..counts import CountsBySource, QuarantineCounts, RowCounts, counts_of, nested_total, total, total_by_source
from ..splitting import apply_rules
from ..splitting.rules import MAX_SOURCES, RuleResults
from .metadata import COUNTS, counts_metadata

_AMBIGUOUS = (
    "quarantine() was called several times in a step with several assets, and nothing says which counts are "
    "this one's: pass asset=… to each call."
)


Table = TypeVar("Table")


@dataclass(frozen=True)
class Quarantined(Generic[Table]):
    """A table's rows, split by its rules."""

    valid: Table = field(repr=False)
    rejected: Table = field(repr=False)
    """The rows that broke a rule, with one more column, `broken_rules`."""
    counts: RowCounts


@dataclass(frozen=True)
class _Call:
    """The counts of one call of `quarantine()`, for one asset."""

    valid: Callable[[], object]
    """A weak reference to the valid rows, by which the asset's output is recognised."""
    rules: Mapping[str, str]
    by: str | None
    private: bool
    named: bool
    """Whether the caller named the asset."""
    tallies: Mapping[str | None, CountsBySource]
    """The counts by partition in a range run. Those under None go into every materialization of the step."""
    problem: str | None


# `quarantine()` is given no context, and a context has no place for our state. Each entry ends with its step.
_calls: WeakKeyDictionary[dg.AssetExecutionContext, dict[dg.AssetKey, list[_Call]]] = WeakKeyDictionary()


def quarantine(
    table: Table, *, rules: Mapping[str, str], by: str | None = None, asset: KeyLike | None = None
) -> Quarantined[Table]:
    """Splits a frame into `.valid` and `.rejected` rows. Inside an asset, the counts go into its materialization.

    Args:
        table: A pandas, Polars or Spark frame.
        rules: SQL predicates by name. A row is valid only if every one is true of it.
        by: The column that names each row's source, to count and judge each source too.
        asset: Whose counts these are, where one step splits several tables.
    """
    if kind_of(table) not in ("pandas", "polars", "lazy", "spark"):
        raise TypeError(f"quarantine() takes a pandas, Polars or Spark frame, not a {type(table).__name__}.")
    if by is not None and not isinstance(by, str):
        raise TypeError(f"by must be the name of one column, not a {type(by).__name__}.")
    context = _asset_context()
    policies = [policy_of(key, context) for key in context.assets_def.keys] if context else []
    policy = max(policies, key=lambda each: len(each.private), default=Policy())
    with _errors_without_values(policy):
        results = apply_rules(table, rules, by)
        groups, problem = results.groups(by_source=True), None
        if groups is None:
            groups = results.groups(by_source=False) or {}
            problem = f"by={by!r} has more than {MAX_SOURCES:,} values, so sources were not counted."
    whole = {source: counts for (_, source), counts in groups.items()}
    names = [name for each in policies for name in each.private_names(results.columns)]
    private = results.by in private_columns(names, results.columns)[0]
    if context:
        with guarded(context.log, "record the quarantine counts", policy):
            for key in _targets(context, asset):
                tallies = _by_partition(context, key, results, policy, by_source=not problem) or {None: whole}
                call = _Call(ref(results.valid), dict(rules), by, private, asset is not None, tallies, problem)
                _record(context, key, table, call)
    return Quarantined(results.valid, results.rejected, total(whole.values()))


@contextmanager
def _errors_without_values(policy: Policy) -> Iterator[None]:
    """Keeps an engine's text, which may quote a value, out of the step's error. Dagster ignores `from None`."""
    try:
        try:
            yield
        except Exception as error:
            if isinstance(error, Unmeasurable) or not policy.private:
                raise
            raise Unmeasurable(f"quarantine() could not split the table: {safe_cause(error, policy)}.") from None
    except Unmeasurable as error:
        error.__context__ = None
        raise


def keep_counts_of_output(context: dg.AssetExecutionContext, key: dg.AssetKey, output: object) -> None:
    """Drops the counts of other calls, if the asset's output is exactly the valid rows of one call."""
    calls = _calls.get(context, {}).get(key, [])
    own = [call for call in calls if output is not None and call.valid() is output]
    if own and len(calls) > 1:
        _add_to_materialization(context, key, own)


def _asset_context() -> dg.AssetExecutionContext | None:
    with suppress(dg.DagsterInvariantViolationError):
        context = dg.AssetExecutionContext.get()
        return context if context.has_assets_def else None
    return None


def _targets(context: dg.AssetExecutionContext, asset: KeyLike | None) -> list[dg.AssetKey]:
    """Picks the assets that get the counts: the named one, else those of the step with a limit, else all."""
    selected = context.assets_def.keys
    if asset is None:
        return [key for key in selected if policy_of(key, context).max_quarantine_rate is not None] or list(selected)
    names = {key.to_user_string(): key for key in selected}
    is_left_out = context.assets_def.is_subset and as_key(asset).to_user_string() not in names
    return [] if is_left_out else [names[known_name(asset, names)]]


def _by_partition(
    context: dg.AssetExecutionContext, key: dg.AssetKey, results: RuleResults, policy: Policy, *, by_source: bool
) -> dict[str | None, CountsBySource]:
    """Counts each partition's rows in a range run. It gives nothing where no column tells the partitions apart."""
    spec = context.assets_def.specs_by_key[key]
    partitions = partitions_in_run(context, spec)
    if len(partitions) > 1 and (split := split_of(spec, policy_of(key, context), partitions)):
        with guarded(context.log, "count rejected rows by partition", policy):
            groups = results.groups(by_source=by_source, partitions=Split.of(*split))
            each: list[CountsBySource] = [{} for _ in split[1]]
            for (position, source), tally in (groups or {}).items():
                each[position][source] = tally
            return {} if groups is None else dict(zip(split[1], each, strict=True))
    return {}


def _record(context: dg.AssetExecutionContext, key: dg.AssetKey, table: object, call: _Call) -> None:
    """Remembers a call, and stores the counts so far. A split of an earlier call's valid rows is merged with it."""
    calls = _calls.setdefault(context, {}).setdefault(key, [])
    if first := next((earlier for earlier in calls if earlier.valid() is table), None):
        calls.remove(first)
        tallies = {
            partition: nested_total(before, call.tallies.get(partition, {}), same_sources=first.by == call.by)
            for partition, before in first.tallies.items()
        }
        private, problem = first.private or call.private, first.problem or call.problem
        call = replace(call, by=first.by or call.by, tallies=tallies, private=private, problem=problem)
    calls.append(call)
    _add_to_materialization(context, key, calls)


def _add_to_materialization(context: dg.AssetExecutionContext, key: dg.AssetKey, calls: Sequence[_Call]) -> None:
    if _is_ambiguous(context, calls):
        counts = QuarantineCounts(whole=RowCounts(rows=0), problem=_AMBIGUOUS)
        context.add_asset_metadata({COUNTS: as_metadata(counts)}, asset_key=key)
        return
    spanned = len(partitions_in_run(context, context.assets_def.specs_by_key[key])) or 1
    private, problem = any(call.private for call in calls), next((call.problem for call in calls if call.problem), None)
    for partition in calls[0].tallies:
        counts = counts_of(total_by_source(call.tallies[partition] for call in calls), private=private)
        counts = counts.model_copy(update={"partitions": spanned if partition is None else 1, "problem": problem})
        metadata = {f"sentinel/{name}": value for name, value in counts_metadata(counts).items()}
        metadata |= {"sentinel/quarantine_rate": round(counts.whole.rate, 6), COUNTS: as_metadata(counts)}
        context.add_asset_metadata(metadata, asset_key=key, partition_key=partition)


def _is_ambiguous(context: dg.AssetExecutionContext, calls: Sequence[_Call]) -> bool:
    """Says whether the calls may have split different tables, so that their counts can't be added up."""
    if len(calls) == 1 or len(context.assets_def.keys) == 1 or all(call.named for call in calls):
        return False
    return len(_targets(context, None)) > 1 or any(call.rules != calls[0].rules for call in calls)
