"""From a model's case to its verdict."""

import shlex
from collections.abc import Iterator, Sequence
from datetime import datetime

from ...records.verdict import BREAKING, LEVELS, LINKS, Consumer, Level, Risk, Verdict, worst
from ...records.wording import counted, listed, suggestion
from .case import Case, Comparison
from .changes import Change, changes_in
from .reach import Reach, Route


def verdict_of(case: Case, *, at: datetime) -> Verdict:
    consumers = tuple(
        Consumer(asset=asset, owners=tuple(case.graph.owners.get(asset, ())))
        for asset in case.graph.downstream(case.model)
    )
    changes = _changes(case, owners=tuple(dict.fromkeys(owner for c in consumers for owner in c.owners)))
    risks = tuple(change for change in changes if change.level != "PASS")
    compared = tuple(dict.fromkeys(c.asset for c in case.comparisons))
    unverified = tuple(dict.fromkeys([*case.unverified, *_gaps(case)]))
    acceptance = case.acceptance
    return Verdict(
        model=case.model,
        partition=case.partition,
        series=case.series,
        level=worst(risk.level for risk in risks) if compared else "WARN",
        summary=_summary(case, risks, compared, unverified),
        at=at,
        trained_at=case.trained_at,
        training_run=case.training_run,
        accepted=acceptance.by + (f" ({acceptance.reason})" if acceptance.reason else "") if acceptance else None,
        compared=compared,
        risks=risks,
        harmless=tuple(change for change in changes if change.level == "PASS"),
        unverified=unverified,
        consumers=consumers,
    )


def _changes(case: Case, owners: tuple[str, ...]) -> list[Risk]:
    """One for each changed column: the worst of what its partitions and its routes give."""
    reach, distances, private = Reach(case), case.graph.upstream(case.model), case.private
    found = [
        _risk(case, comparison, change, reach.route(comparison.asset, comparison.reader, change.column), owners)
        for comparison in case.comparisons
        for change in changes_in(comparison, private=private)
        if change.column not in case.ignored(comparison.asset)
    ]
    found.sort(
        key=lambda r: (-LEVELS.index(r.level), r.kind not in BREAKING, r.link == "possible", -distances[r.asset])
    )
    by_column: dict[tuple[str, str], Risk] = {}
    for risk in found:
        by_column.setdefault((risk.asset, risk.column), risk)
    return list(by_column.values())


def _risk(case: Case, comparison: Comparison, change: Change, route: Route, owners: tuple[str, ...]) -> Risk:
    if change.kind == "added":
        route = Route("none", route.steps[:1])
    level = _level(change, route)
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
        next_step="" if level == "PASS" else _next_step(case, comparison, change, route),
        owners=() if level == "PASS" else owners,
    )


def _level(change: Change, route: Route) -> Level:
    if route.link == "none":
        return "PASS"
    return "BLOCK" if change.kind in BREAKING and route.link != "possible" else "WARN"


def _next_step(case: Case, comparison: Comparison, change: Change, route: Route) -> str:
    column, model = change.column, case.model
    if route.link == "possible":
        return f"Find out whether {comparison.reader} makes a feature from {column}. Column lineage would settle it."
    if change.kind not in BREAKING:
        return f"Compare the recent errors of {model} with those at training, and retrain it if they grew."
    owners = case.graph.owners.get(comparison.asset)
    source = comparison.asset + (f" (owned by {listed(owners)})" if owners else "")
    between = [asset for asset, _ in route.steps[1:-1]]
    refresh = f"refresh {listed(between)} and " if between else ""
    accept = shlex.join(["sentinel", "accept", model, *(["--partition", case.partition] if case.partition else [])])
    return f"Restore {column} in {source}, or {refresh}retrain {model}. If the change is harmless, run: {accept}"


def _gaps(case: Case) -> Iterator[str]:
    """The used columns of which the profiles say too little."""
    known = {name for c in case.comparisons for name in c.trained[-1].columns}
    for name in case.features or ():
        if known and name not in known:
            yield f"The feature {name!r} is in no upstream profile at training.{suggestion(name, known)}"
    for c in case.comparisons:
        if ignored := [name for name in case.ignored(c.asset) if case.features is None or name in case.features]:
            yield f"The policy of {c.asset} ignores {listed(ignored)}."
        shaped = [column for column in c.current.columns.values() if column.type in ("number", "text", "boolean")]
        if shaped and not any(column.summary for column in shaped):
            yield f"The profile of {c.asset} has no summary of its values, so rescaling and drift can't be seen."


def _summary(case: Case, risks: Sequence[Risk], compared: Sequence[str], unverified: Sequence[str]) -> str:
    if case.trained_at is None:
        where = f" for partition {case.partition}" if case.partition else ""
        return f"WARN: {case.model} was never trained{where}, so it has no baseline to compare with."
    if not compared:
        return " ".join(
            [f"WARN: nothing above {case.model} could be compared with its training data.", *unverified[:1]]
        )
    gaps = f" {counted(len(unverified), 'thing')} could not be verified." if unverified else ""
    if not risks:
        since = f"{case.acceptance.by} accepted it" if case.acceptance else "training"
        where = counted(len(compared), "upstream asset")
        return f"PASS: nothing that {case.model} uses has changed since {since}, in {where}.{gaps}"
    first = risks[0]
    doubt = f" {LINKS[first.link]}" if first.link in ("assumed", "possible") else ""
    more = f" {counted(len(risks) - 1, 'more risk')}." if risks[1:] else ""
    return f"{first.level}: {first.evidence} ({first.path}).{doubt}{more}{gaps}"
