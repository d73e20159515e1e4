"""Gives a model its verdict, from the changes above it and their routes to it."""

import shlex
from collections.abc import Iterator, Sequence
from datetime import datetime

from ...records.columns import find_column, find_columns
from ...records.wording import counted, listed, suggestion
from .changes import ColumnChange, changes_in
from .inputs import Comparison, ModelInputs
from .records import BREAKING, LEVELS, LINKS, Consumer, Level, Risk, Verdict, worst
from .routes import ColumnRoutes, Route


def verdict_of(inputs: ModelInputs, *, at: datetime) -> Verdict:
    consumers = tuple(
        Consumer(asset=asset, owners=tuple(inputs.graph.owners.get(asset, ())))
        for asset in inputs.graph.downstream(inputs.model)
    )
    changes = _changes(inputs, owners=tuple(dict.fromkeys(owner for c in consumers for owner in c.owners)))
    risks = tuple(change for change in changes if change.level != "PASS")
    # Where no table has any of the features, nothing that the model uses was compared.
    is_blind = bool(inputs.features) and not risks and _unknown_features(inputs) == list(inputs.features or ())
    compared = () if is_blind else tuple(dict.fromkeys(c.asset for c in inputs.comparisons))
    unverified = tuple(dict.fromkeys([*inputs.unverified, *_gaps(inputs)]))
    acceptance = inputs.acceptance
    return Verdict(
        model=inputs.model,
        partition=inputs.partition,
        series=inputs.series,
        level=worst(risk.level for risk in risks) if compared else "WARN",
        summary=_summary(inputs, risks, compared, unverified),
        at=at,
        trained_at=inputs.trained_at,
        training_run=inputs.training_run,
        accepted=acceptance.by + (f" ({acceptance.reason})" if acceptance.reason else "") if acceptance else None,
        compared=compared,
        risks=risks,
        harmless=tuple(change for change in changes if change.level == "PASS"),
        unverified=unverified,
        consumers=consumers,
    )


def _changes(inputs: ModelInputs, owners: tuple[str, ...]) -> list[Risk]:
    """Lists one risk for each changed column: the worst that its partitions and its routes give."""
    routes, distances, private = ColumnRoutes(inputs), inputs.graph.upstream(inputs.model), inputs.private
    found = [
        _risk(inputs, comparison, change, routes.route(comparison.asset, comparison.reader, change.column), owners)
        for comparison in inputs.comparisons
        for change in changes_in(comparison, private=private)
        if not find_column(change.column, inputs.ignored(comparison.asset))
    ]
    found.sort(
        key=lambda r: (-LEVELS.index(r.level), r.kind not in BREAKING, r.link == "possible", -distances[r.asset])
    )
    by_column: dict[tuple[str, str], Risk] = {}
    for risk in found:
        by_column.setdefault((risk.asset, risk.column), risk)
    return list(by_column.values())


def _risk(
    inputs: ModelInputs, comparison: Comparison, change: ColumnChange, route: Route, owners: tuple[str, ...]
) -> Risk:
    if change.kind == "added":
        route = Route("none", route.steps[:1])
    blocks = change.kind in BREAKING and route.link != "possible"
    level: Level = "PASS" if route.link == "none" else "BLOCK" if blocks else "WARN"
    where = f", in partition {comparison.partition}" if comparison.partition else ""
    return Risk(
        level=level,
        kind=change.kind,
        asset=comparison.asset,
        column=change.column,
        partition=comparison.partition,
        link=route.link,
        path=route.path,
        evidence=change.evidence + where,
        next_step="" if level == "PASS" else _next_step(inputs, comparison, change, route),
        owners=() if level == "PASS" else owners,
    )


def _next_step(inputs: ModelInputs, comparison: Comparison, change: ColumnChange, route: Route) -> str:
    column, model = change.column, inputs.model
    if route.link == "possible":
        return f"Find out whether {comparison.reader} makes a feature from {column}. Column lineage would settle it."
    if change.kind not in BREAKING:
        return f"Compare the recent errors of {model} with those at training, and retrain it if they grew."
    owners = inputs.graph.owners.get(comparison.asset)
    source = comparison.asset + (f" (owned by {listed(owners)})" if owners else "")
    between = [asset for asset, _ in route.steps[1:-1]]
    refresh = f"refresh {listed(between)} and " if between else ""
    accept = shlex.join(["sentinel", "accept", model, *(["--partition", inputs.partition] if inputs.partition else [])])
    return f"Restore {column} in {source}, or {refresh}retrain {model}. If the change is harmless, run: {accept}"


def _unknown_features(inputs: ModelInputs) -> list[str]:
    known = {column.casefold() for column in inputs.columns()}
    return [name for name in inputs.features or () if not find_column(name, known)]


def _gaps(inputs: ModelInputs) -> Iterator[str]:
    """Words what can't be verified, because the profiles say too little of a column that the model uses."""
    for name in _unknown_features(inputs) if inputs.comparisons else ():
        yield f"The feature {name!r} is in no upstream profile at training.{suggestion(name, inputs.columns())}"
    for c in inputs.comparisons:
        ignored = inputs.ignored(c.asset)
        if ignored := ignored if inputs.features is None else find_columns(inputs.features, ignored):
            yield f"The policy of {c.asset} ignores {listed(ignored)}."
        shaped = [column for column in c.current.columns.values() if column.type in ("number", "text", "boolean")]
        if shaped and not any(column.summary for column in shaped):
            yield f"The profile of {c.asset} has no summary of its values, so rescaling and drift can't be seen."


def _summary(inputs: ModelInputs, risks: Sequence[Risk], compared: Sequence[str], unverified: Sequence[str]) -> str:
    if inputs.trained_at is None:
        where = f" for partition {inputs.partition}" if inputs.partition else ""
        return f"WARN: {inputs.model} was never trained{where}, so it has no baseline to compare with."
    if not compared:
        reason = "".join(f" {gap}" for gap in unverified[:1])
        return f"WARN: nothing above {inputs.model} could be compared with its training data.{reason}"
    gaps = f" {counted(len(unverified), 'thing')} could not be verified." if unverified else ""
    if not risks:
        since = f"{inputs.acceptance.by} accepted it" if inputs.acceptance else "training"
        where = counted(len(compared), "upstream asset")
        return f"PASS: nothing that {inputs.model} uses has changed since {since}, in {where}.{gaps}"
    first = risks[0]
    doubt = f" {LINKS[first.link]}" if first.link in ("assumed", "possible") else ""
    more = f" {counted(len(risks) - 1, 'more risk')}." if risks[1:] else ""
    return f"{first.level}: {first.evidence} ({first.path}).{doubt}{more}{gaps}"
