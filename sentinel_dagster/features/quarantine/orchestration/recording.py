"""Splits a table, and puts its counts into the materialization that the step is about to record."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary, ref

import dagster as dg

from ....orchestration.capture.io_managers import partitions_in_run
from ....orchestration.definitions.partitions import split_of
from ....orchestration.definitions.project import KeyLike, as_key, known_name
from ....orchestration.definitions.registry import policy_of
from ....orchestration.guard import guarded
from ....orchestration.store.events import as_metadata
from ..counts import QuarantineCounts, RowCounts
from ..splitting.counts import CountsBySource, added, chained, counts_of, total
from ..splitting.split import MAX_SOURCES, CountsByGroup, Quarantined, RuleResults, Table, apply_rules
from .metadata import COUNTS, shown

_AMBIGUOUS = (
    "quarantine() was called several times in a step with several assets, and nothing says which counts are "
    "this one's: pass asset=… to each call."
)


@dataclass(frozen=True)
class _Call:
    """What one call counted for one asset."""

    valid: Callable[[], object]
    """A weak reference."""
    rules: Mapping[str, str]
    by: str | None
    named: bool
    """The caller named the asset."""
    tallies: Mapping[str | None, CountsBySource]
    """By partition in a range run. Under None, what goes into every materialization of the step."""
    problem: str | None


_calls: WeakKeyDictionary[dg.AssetExecutionContext, dict[dg.AssetKey, list[_Call]]] = WeakKeyDictionary()


def quarantine(
    table: Table, *, rules: Mapping[str, str], by: str | None = None, asset: KeyLike | None = None
) -> Quarantined[Table]:
    """Split a pandas, Polars or Spark frame into `.valid` and `.rejected` rows.

    `rules` maps names to SQL predicates, and a row is valid only if every one is true of it. Inside an asset, the
    counts by rule, and by the source in the column `by`, go into its materialization. `asset` says whose they are,
    where one step splits several tables.
    """
    results = apply_rules(table, rules, by)
    groups = results.groups(by_source=True)
    too_many = (
        f"by={by!r} has more than {MAX_SOURCES:,} values, so sources were not counted." if groups is None else None
    )
    groups = groups or results.groups(by_source=False) or {}
    result = Quarantined(results.valid, results.rejected, total(groups.values()))
    if context := _asset_context():
        for key in _targets(context, asset):
            with guarded(context.log, f"record the quarantine counts of {key.to_user_string()}"):
                tallies = _by_partition(context, key, results, groups, by_source=too_many is None)
                call = _Call(ref(result.valid), dict(rules), by, asset is not None, tallies, too_many)
                _record(context, key, table, call)
    return result


def claim(context: dg.AssetExecutionContext, key: dg.AssetKey, output: object) -> None:
    """An asset whose output is one call's valid rows, as they came, has that call's counts and no other's."""
    calls = _calls.get(context, {}).get(key, [])
    own = [call for call in calls if output is not None and call.valid() is output]
    if own and len(calls) > 1:
        _publish(context, key, own)


def _asset_context() -> dg.AssetExecutionContext | None:
    with suppress(dg.DagsterInvariantViolationError):
        context = dg.AssetExecutionContext.get()
        return context if context.has_assets_def else None
    return None


def _targets(context: dg.AssetExecutionContext, asset: KeyLike | None) -> list[dg.AssetKey]:
    """The named asset, or else those of the step that have a limit, or else all of them."""
    selected = context.assets_def.keys
    if asset is None:
        return [key for key in selected if policy_of(key, context).max_quarantine_rate is not None] or list(selected)
    named = [key for key in selected if key.to_user_string() == as_key(asset).to_user_string()]
    if not named and not context.assets_def.is_subset:
        with guarded(context.log, "record the quarantine counts"):
            known_name(asset, {key.to_user_string(): key for key in selected})
    return named


def _by_partition(
    context: dg.AssetExecutionContext, key: dg.AssetKey, results: RuleResults, groups: CountsByGroup, *, by_source: bool
) -> dict[str | None, CountsBySource]:
    from ....profiling.partitions import Split

    spec = context.assets_def.specs_by_key[key]
    partitions = partitions_in_run(context, spec)
    if len(partitions) > 1 and (split := split_of(spec, policy_of(key, context), partitions)):
        with guarded(context.log, "count rejected rows by partition"):
            if (parted := results.groups(by_source=by_source, partitions=Split.of(*split))) is not None:
                each: list[CountsBySource] = [{} for _ in split[1]]
                for (position, source), tally in parted.items():
                    each[position][source] = tally
                return dict(zip(split[1], each, strict=True))
    return {None: {source: tally for (_, source), tally in groups.items()}}


def _record(context: dg.AssetExecutionContext, key: dg.AssetKey, table: object, call: _Call) -> None:
    calls = _calls.setdefault(context, {}).setdefault(key, [])
    if first := next((earlier for earlier in calls if earlier.valid() is table), None):
        calls.remove(first)
        call = _after(first, call)
    calls.append(call)
    _publish(context, key, calls)


def _after(first: _Call, second: _Call) -> _Call:
    """The two as one, where the second split the valid rows of the first."""
    tallies = {
        partition: chained(before, second.tallies.get(partition, {}), same_sources=first.by == second.by)
        for partition, before in first.tallies.items()
    }
    return replace(second, by=first.by or second.by, tallies=tallies, problem=first.problem or second.problem)


def _publish(context: dg.AssetExecutionContext, key: dg.AssetKey, calls: Sequence[_Call]) -> None:
    if _is_ambiguous(context, calls):
        counts = QuarantineCounts(whole=RowCounts(rows=0), problem=_AMBIGUOUS)
        context.add_asset_metadata({COUNTS: as_metadata(counts)}, asset_key=key)
        return
    spanned = len(partitions_in_run(context, context.assets_def.specs_by_key[key])) or 1
    private = any(
        call.by and call.by.lower() == name.lower() for call in calls for name in policy_of(key, context).private
    )
    for partition in calls[0].tallies:
        counts = counts_of(added(call.tallies[partition] for call in calls), private=private).model_copy(
            update={
                "partitions": spanned if partition is None else 1,
                "problem": next((call.problem for call in calls if call.problem), None),
            }
        )
        metadata = {f"sentinel/{name}": value for name, value in shown(counts).items()}
        metadata |= {"sentinel/quarantine_rate": round(counts.whole.rate, 6), COUNTS: as_metadata(counts)}
        context.add_asset_metadata(metadata, asset_key=key, partition_key=partition)


def _is_ambiguous(context: dg.AssetExecutionContext, calls: Sequence[_Call]) -> bool:
    """Several calls add up if they can only be chunks of one table."""
    if len(calls) == 1 or len(context.assets_def.keys) == 1 or all(call.named for call in calls):
        return False
    return len(_targets(context, None)) > 1 or any(call.rules != calls[0].rules for call in calls)
