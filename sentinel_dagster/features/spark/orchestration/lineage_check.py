"""Compares what a step really read with what its asset declares, for `sentinel_lineage`."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import dagster as dg

from ....orchestration.judging.results import table_of
from ....orchestration.judging.subject import Evaluation, Subject
from ....records.finding import Finding, Severity
from ....records.wording import counted, listed
from .. import LINEAGE_CHECK as CHECK
from ..analysis.asset_matcher import AssetLocation, AssetMatcher, assets_at
from ..analysis.workload import distinct
from ..event_logs.application import Dataset
from .evidence import StepEvidence
from .observed import ObservedAsset, ObservedLineage, observed_lineage

MAX_DATASETS = 100
"""The most writes of one step that are remembered."""

_TABLE_ENTRIES = ("dagster/table_name",)
_PATH_ENTRIES = ("dagster/uri", "path", "uri", "table_uri")
_BY_HAND = "For another engine, call sentinel.record_lineage() in the body."

Matches = Mapping[Dataset, set[str]]


def judge_lineage(subject: Subject, evidence: StepEvidence) -> Evaluation:
    if not (evidence.recorded_by_user or (evidence.work and evidence.work.jobs)):
        problem = "No Spark job ran." if evidence.work else evidence.why_no_work
        return Evaluation([Finding.unknown(CHECK, f"{problem} {_BY_HAND}")])
    project, asset = subject.project, subject.asset
    definition = project.definitions.get(asset)
    # Jobs belong to a step, so the assets of one step share their dependencies.
    own = {key.to_user_string() for key in definition.keys} if definition else {asset}
    declared = own.union(*(project.graph.parents[name] for name in own))
    known = observed_lineage(subject.instance)
    matcher = _matcher(subject, known, declared)

    sources = [source for source in (evidence.work, *evidence.recorded_by_user) if source]
    written = distinct(dataset for source in sources for dataset in source.writes)
    scratch = [(asset, dataset) for dataset in written]
    below = project.graph.downstream(asset).keys() - declared
    reads = {
        dataset: matcher.assets_of(dataset, expected=declared, unlikely=below) or assets_at(dataset, scratch)
        for dataset in distinct(dataset for source in sources for dataset in source.reads)
    }
    reads = {dataset: assets & declared or assets for dataset, assets in reads.items()}
    undeclared = {dataset: assets for dataset, assets in reads.items() if assets and not assets & declared}
    unknown = [dataset for dataset, assets in reads.items() if not assets]
    doubt = _why_incomplete(evidence)
    findings = [_summary(reads, written, evidence), *_undeclared_findings(subject, undeclared)]
    findings += [_unknown_finding(unknown)] if unknown else []
    findings += [Finding.unknown(CHECK, doubt)] if doubt else []

    parents = {parent for assets in undeclared.values() for parent in assets}
    if doubt:  # A read that can't be seen this time may well still be there.
        parents.update(known.assets.get(asset, ObservedAsset()).parents)
    nameless = [dataset for dataset in written if not matcher.named_by(dataset) & own]
    observed = ObservedAsset(parents=tuple(sorted(parents)), writes=tuple(nameless[:MAX_DATASETS]))
    writes = {dataset: matcher.assets_of(dataset, expected=own) or own for dataset in written}
    return Evaluation(findings, {CHECK: _metadata(reads, writes, declared)}, known.change(asset, observed))


def _matcher(subject: Subject, known: ObservedLineage, declared: set[str]) -> AssetMatcher:
    project = subject.project
    stated = [place for asset, spec in project.specs.items() for place in _stated_locations(asset, spec.metadata)]
    # IO managers say in the materialization where they wrote. Only the dependencies' are worth a query each.
    for asset in declared:
        for record in subject.instance.fetch_materializations(project.key(asset), limit=1).records:
            stated += _stated_locations(
                asset, record.asset_materialization.metadata if record.asset_materialization else {}
            )
    written = [(a, dataset) for a, seen in known.assets.items() if a in project.specs for dataset in seen.writes]
    return AssetMatcher(project.specs, stated=stated, written=written)


def _stated_locations(asset: str, metadata: Mapping[str, Any]) -> Iterator[AssetLocation]:
    for entry in (*_TABLE_ENTRIES, *_PATH_ENTRIES):
        value = metadata.get(entry)
        text = value.value if isinstance(value, dg.MetadataValue) else value
        if isinstance(text, str) and text:
            yield asset, Dataset.of(table=text) if entry in _TABLE_ENTRIES else Dataset.of(path=text)


def _summary(reads: Matches, written: Sequence[Dataset], evidence: StepEvidence) -> Finding:
    read = listed(dict.fromkeys(min(assets, default=str(dataset)) for dataset, assets in reads.items()))
    message = f"The step read {read or 'no table'}, and wrote {listed(map(str, written), 3) or 'none'}."
    if evidence.work and evidence.work.paths_cut:
        message += " One scan had more paths than its plan lists: raise spark.sql.maxMetadataStringLength."
    return Finding(check=CHECK, rule="summary", status="pass", message=message)


def _undeclared_findings(subject: Subject, undeclared: Matches) -> Iterator[Finding]:
    # `blocking=True` is about the data, and a missing dependency doesn't spoil this batch.
    blocks = subject.policy.blocking is not True and subject.policy.blocks(CHECK)
    above = subject.project.graph.upstream(subject.asset)
    by_assets = {tuple(sorted(assets)): dataset for dataset, assets in undeclared.items()}
    for assets, dataset in by_assets.items():
        name = " or ".join(assets)
        what = name if str(dataset) == name else f"{name} (as {dataset})"
        # A view, or a lazy frame from a dependency, reads what lies further up; and that already runs first.
        is_above = any(asset in above for asset in assets)
        problem = "is only an indirect dependency" if is_above else "isn't a declared dependency"
        yield Finding(
            check=CHECK,
            rule="undeclared_read",
            status="fail",
            severity=Severity.HIGH if blocks else Severity.LOW if is_above else Severity.MEDIUM,
            message=f"The step read {what}, which {problem}. Add it to the asset's deps.",
            segment=name,
        )


def _unknown_finding(datasets: Sequence[Dataset]) -> Finding:
    return Finding(
        check=CHECK,
        rule="unknown_read",
        status="fail",
        severity=Severity.LOW,
        message=f"The step read {listed(map(str, datasets))}, which the asset graph doesn't know of. "
        'Depend on an AssetSpec whose "dagster/table_name" or "dagster/uri" metadata names it.',
    )


def _why_incomplete(evidence: StepEvidence) -> str | None:
    work = evidence.work
    if work is None:
        return evidence.problem
    gaps = [*work.gaps]
    if work.plans_missing:
        gaps.append(f"the plans of {counted(work.plans_missing, 'query', 'queries')} are missing")
    return f"The step may have read more: {listed(gaps, 2)}." if gaps else None


def _metadata(reads: Matches, writes: Matches, declared: set[str]) -> dict[str, Any]:
    def row(access: str, dataset: Dataset, assets: set[str], note: str) -> dict[str, str]:
        return {"access": access, "dataset": str(dataset), "asset": listed(sorted(assets)), "dependency": note}

    notes = {d: "declared" if a & declared else "undeclared" if a else "no asset" for d, a in reads.items()}
    rows = [row("read", d, a, notes[d]) for d, a in reads.items()] + [row("write", d, a, "") for d, a in writes.items()]
    undeclared = sum(note != "declared" for note in notes.values())
    counts = {"reads": len(reads), "writes": len(writes), "undeclared_reads": undeclared}
    return counts | ({"lineage": table_of(rows)} if rows else {})
