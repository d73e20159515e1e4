"""Writes a verdict to DataHub: a tag, an incident, a document and, if asked for, a line in the description."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime

import datahub.metadata.schema_classes as aspects
from datahub.emitter.mce_builder import make_assertion_urn, make_ts_millis
from datahub.emitter.mcp import MetadataChangeProposalWrapper as Proposal
from datahub.ingestion.graph.client import DataHubGraph

from ...records.judgement import Judgement
from ...records.wording import counted, listed, markdown_text
from . import CHECK
from .datahub_assertions import assertion_proposals, id_of
from .records import LEVELS, MAX_FINDINGS, Level, Verdict, verdict_in

TAGS: Mapping[Level, str] = {"WARN": "urn:li:tag:sentinel-model-warn", "BLOCK": "urn:li:tag:sentinel-model-block"}
ACTOR = "urn:li:corpuser:__datahub_system"

# Visible, since an editor's rich text may drop a comment.
LABEL = "**Model validity (Sentinel):**"
OUR_LINE = re.compile(rf"(\n\n)?^{re.escape(LABEL)}.*$", re.MULTILINE)


def proposals(graph: DataHubGraph, dataset: str, judgement: Judgement, edit_description: bool) -> list[Proposal]:
    """All that is to be written of a judgement. What the server is too old to know is left out."""
    severities, documents = _is_at_least(graph, (1, 6)), _is_at_least(graph, (1, 4))
    verdict = verdict_in(judgement.findings)
    if verdict is None:
        return list(assertion_proposals(dataset, judgement, judgement.at, {}, severities=severities))
    entry = _Entry(graph, dataset, verdict, judgement.acceptance.at if judgement.acceptance else verdict.at)
    document = graph.get_aspect(entry.urn("document"), aspects.DocumentInfoClass) if documents else None
    standing = entry.standing(document)
    summary = max(standing.values(), key=lambda summary: LEVELS.index(_level_of(summary)), default=None)
    return [
        *assertion_proposals(dataset, judgement, entry.at, standing, severities=severities),
        *entry.tags(_level_of(summary)),
        *entry.incident(summary),
        *(entry.document(document, standing) if documents else ()),
        *(entry.description(summary) if edit_description else ()),
    ]


def _is_at_least(graph: DataHubGraph, release: tuple[int, int]) -> bool:
    """Whether the server is that new. DataHub Cloud and builds from source count in their own ways, and are."""
    config = graph.server_config
    numbers = re.match(r"v?(\d+)\.(\d+)\.", config.service_version or "")
    return config.is_datahub_cloud or not numbers or (int(numbers[1]), int(numbers[2])) >= release


@dataclass(frozen=True)
class _Entry:
    """One model's entry in DataHub. A `summary` is that of its worst series, or None when all of them pass."""

    graph: DataHubGraph
    dataset: str
    verdict: Verdict
    at: datetime

    @property
    def _stamp(self) -> aspects.AuditStampClass:
        return aspects.AuditStampClass(time=make_ts_millis(self.at), actor=ACTOR)

    def urn(self, entity: str) -> str:
        return f"urn:li:{entity}:{id_of(self.dataset, 'verdict')}"

    def standing(self, document: aspects.DocumentInfoClass | None) -> dict[str, str]:
        """The summary of each series that doesn't pass, as last written: one region mustn't clear another."""
        assertion = make_assertion_urn(id_of(self.dataset, CHECK))
        known = document or self.graph.get_aspect(assertion, aspects.AssertionInfoClass)
        standing = dict(known.customProperties if known else {})
        series = self.verdict.series or "verdict"
        standing.pop(series, None)
        if self.verdict.level != "PASS":
            standing[series] = self.verdict.summary
        return dict(sorted(standing.items()))

    def tags(self, level: Level) -> Iterator[Proposal]:
        """Writes the whole list back, since older servers don't know the keys by which the client patches it."""
        aspect = self.graph.get_aspect(self.dataset, aspects.GlobalTagsClass) or aspects.GlobalTagsClass([])
        wanted = [TAGS[level]] if level in TAGS else []
        if wanted != [each.tag for each in aspect.tags if each.tag in TAGS.values()]:
            yield from (Proposal(entityUrn=tag, aspect=aspects.TagKeyClass(tag.rpartition(":")[2])) for tag in wanted)
            theirs = [each for each in aspect.tags if each.tag not in TAGS.values()]
            aspect.tags = [*theirs, *map(aspects.TagAssociationClass, wanted)]
            yield Proposal(entityUrn=self.dataset, aspect=aspect)

    def incident(self, summary: str | None) -> Iterator[Proposal]:
        incident = self.graph.get_aspect(self.urn("incident"), aspects.IncidentInfoClass)
        active = incident if incident and incident.status.state == "ACTIVE" else None
        if summary and _level_of(summary) == "BLOCK":
            active = active or aspects.IncidentInfoClass(
                type="CUSTOM",
                customType="Model validity",
                title=f"The model {self.verdict.model} is no longer valid",
                entities=[self.dataset],
                priority=1,
                status=aspects.IncidentStatusClass(state="ACTIVE", lastUpdated=self._stamp),
                created=self._stamp,
            )
            active.description = markdown_text(summary)
        elif active:
            message = markdown_text(self.verdict.summary)
            active.status = aspects.IncidentStatusClass(state="RESOLVED", lastUpdated=self._stamp, message=message)
        if active:
            yield Proposal(entityUrn=self.urn("incident"), aspect=active)

    def document(self, known: aspects.DocumentInfoClass | None, standing: dict[str, str]) -> Iterator[Proposal]:
        if not standing and not (known and known.customProperties):
            return
        info = aspects.DocumentInfoClass(
            title=f"Model validity: {self.verdict.model}",
            contents=aspects.DocumentContentsClass(text=_markdown(self.verdict, standing)),
            source=aspects.DocumentSourceClass(sourceType="NATIVE"),
            status=aspects.DocumentStatusClass(state="PUBLISHED"),
            relatedAssets=[aspects.RelatedAssetClass(asset=self.dataset)],
            customProperties=standing,
            created=known.created if known else self._stamp,
            lastModified=self._stamp,
        )
        yield Proposal(entityUrn=self.urn("document"), aspect=aspects.StatusClass(removed=not standing))
        yield Proposal(entityUrn=self.urn("document"), aspect=info)

    def description(self, summary: str | None) -> Iterator[Proposal]:
        """Keeps our line in the description. An edited one hides the ingested, so ours starts from that."""
        ingested = self.graph.get_aspect(self.dataset, aspects.DatasetPropertiesClass)
        edited = self.graph.get_aspect(self.dataset, aspects.EditableDatasetPropertiesClass)
        original = (ingested and ingested.description) or ""
        shown = (edited and edited.description) or original
        theirs = OUR_LINE.sub("", shown)
        wanted = "\n\n".join(filter(None, [theirs, summary and f"{LABEL} {markdown_text(summary)}"]))
        if wanted != shown:
            edited = edited or aspects.EditableDatasetPropertiesClass(created=self._stamp)
            edited.description = None if wanted in (original, "") else wanted
            edited.lastModified = self._stamp
            yield Proposal(entityUrn=self.dataset, aspect=edited)


def _level_of(summary: str | None) -> Level:
    """The level with which a summary starts."""
    return next((level for level in LEVELS if (summary or "").startswith(level)), "PASS")


def _markdown(verdict: Verdict, standing: Mapping[str, str]) -> str:
    risks = [f"{risk.level}: {risk.sentence} {risk.next_step}" for risk in verdict.risks[:MAX_FINDINGS]]
    if left_out := len(verdict.risks[MAX_FINDINGS:]):
        risks.append(counted(left_out, "more risk"))
    sections = {
        "Risks": risks,
        "The judge says": [claim.text for claim in (verdict.opinion.claims if verdict.opinion else ())],
        "Could not be verified": verdict.unverified,
        "Consumers": [c.asset + (f" ({listed(c.owners)})" if c.owners else "") for c in verdict.consumers],
        "By partition": [f"{series}: {summary}" for series, summary in standing.items() if verdict.series],
    }
    lists = (
        f"## {heading}\n\n" + "\n".join(f"- {markdown_text(line)}" for line in lines)
        for heading, lines in sections.items()
        if lines
    )
    return "\n\n".join([markdown_text(verdict.summary), *lists])
