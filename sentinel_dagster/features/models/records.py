"""Defines the verdict on a trained model, and how it is stored in findings."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any, Literal

from ...records.finding import Evidence, Finding, Severity
from ...records.personal import is_personal_name, without_personal
from ...records.stored import Record, Stored
from ...records.wording import counted
from . import CHECK

Level = Literal["PASS", "WARN", "BLOCK"]
LEVELS: tuple[Level, ...] = ("PASS", "WARN", "BLOCK")

Kind = Literal["dropped", "retyped", "rescaled", "went_null", "more_nulls", "drifted", "new_categories", "added"]
BREAKING: tuple[Kind, ...] = ("dropped", "retyped", "rescaled", "went_null")

Link = Literal["direct", "lineage", "assumed", "possible", "none"]
LINKS: dict[Link, str] = {
    "direct": "The model reads this column.",
    "lineage": "Column lineage links it to the model.",
    "assumed": "The link is assumed from the column's name.",
    "possible": "It may not reach the model.",
    "none": "The model does not use it.",
}

MAX_FINDINGS = 20


def worst(levels: Iterable[Level]) -> Level:
    return max(levels, key=LEVELS.index, default="PASS")


class VerdictEvidence(Evidence, total=False):
    """What a verdict's first finding carries: the packed `Verdict`, and the packed `LastVerdict`."""

    verdict: dict[str, int | str]
    bookmark: dict[str, int | str]


class Risk(Record):
    """One change to one upstream column since training."""

    level: Level
    kind: Kind
    asset: str
    column: str
    partition: str | None = None
    link: Link
    path: str
    """The column's way to the model, such as "raw/sales.holiday_flag → features → forecast"."""
    evidence: str
    next_step: str = ""
    owners: tuple[str, ...] = ()
    """The owners of the assets that consume the model."""

    @property
    def sentence(self) -> str:
        return f"{self.evidence} ({self.path}). {LINKS[self.link]}"


class Consumer(Record):
    asset: str
    owners: tuple[str, ...] = ()


class Claim(Record):
    text: str
    cites: tuple[str, ...]
    """The computed facts that the claim rests on, in words."""


class Opinion(Record):
    """What a language model made of the changes."""

    judge: str
    level: Level = "PASS"
    claims: tuple[Claim, ...] = ()
    unverified: tuple[str, ...] = ()
    """The judge's claims that cite no fact."""
    failure: str | None = None


class Verdict(Stored):
    FORMAT = 2

    model: str
    partition: str | None = None
    series: str = ""
    """The partition without its time. A newer verdict replaces an older one of the same series."""
    level: Level
    summary: str
    at: datetime
    trained_at: datetime | None = None
    training_run: str | None = None
    accepted: str | None = None
    """Who moved the baseline after training, and why."""
    compared: tuple[str, ...] = ()
    """The upstream assets that were compared with their baseline."""
    risks: tuple[Risk, ...] = ()
    """The changes that matter, worst first, and among equals the furthest upstream."""
    harmless: tuple[Risk, ...] = ()
    unverified: tuple[str, ...] = ()
    consumers: tuple[Consumer, ...] = ()
    opinion: Opinion | None = None

    @classmethod
    def migrate(cls, fields: dict[str, Any], version: int) -> dict[str, Any]:
        """Format 1 could quote the values of columns that are now taken as private. Those sentences are replaced."""
        for risk in (*fields.get("risks", ()), *fields.get("harmless", ())):
            column, old = risk["column"], risk["evidence"]
            is_private = is_personal_name(column, "text") or without_personal(old) != old
            if is_private and risk["kind"] in ("drifted", "new_categories"):
                risk["evidence"] = f"{column} holds a different mix of values"
                fields |= {"summary": fields["summary"].replace(old, risk["evidence"]), "opinion": None}
        return fields

    @property
    def changes(self) -> tuple[Risk, ...]:
        return self.risks + self.harmless

    def with_opinion(self, opinion: Opinion) -> "Verdict":
        """Adds the judge's opinion, which can raise the level and never lowers it."""
        level, summary = worst([self.level, opinion.level]), self.summary
        if opinion.failure:
            summary += f" The judge gave no answer ({opinion.failure}), so the computed verdict stands."
        elif level != self.level:
            summary = f"{level}, raised from {self.level} by the judge: {opinion.claims[0].text}"
        unverified = self.unverified + tuple(f"The judge cites no fact for: {text}" for text in opinion.unverified)
        update = {"level": level, "summary": summary, "unverified": unverified, "opinion": opinion}
        return self.model_copy(update=update)

    def findings(self, bookmark: Stored | None = None) -> list[Finding]:
        """Converts the verdict to findings: one that carries all of it, then one for each further risk."""
        evidence = VerdictEvidence(verdict=self.pack())
        if bookmark:
            evidence["bookmark"] = bookmark.pack()
        if self.level == "PASS":
            return [Finding(check=CHECK, rule="valid", status="pass", message=self.summary, evidence=evidence)]
        findings = [_finding(risk) for risk in self.risks[:MAX_FINDINGS]]
        if len(self.risks) > MAX_FINDINGS:
            message = f"{counted(len(self.risks) - MAX_FINDINGS, 'more risk')}: `sentinel model` lists them."
            findings.append(Finding(check=CHECK, rule="more", status="fail", severity=Severity.LOW, message=message))
        if not self.compared:
            findings.insert(0, Finding.unknown(CHECK, ""))
        elif self.level != worst(risk.level for risk in self.risks):
            severity = Severity.HIGH if self.level == "BLOCK" else Severity.LOW
            findings.insert(0, Finding(check=CHECK, rule="judge", status="fail", severity=severity, message=""))
        return [findings[0].model_copy(update={"note": self.summary, "evidence": evidence}), *findings[1:]]


def verdict_in(findings: Iterable[Finding]) -> Verdict | None:
    """Unpacks the verdict that these findings were made from, if any. It may raise `UnreadableRecord`."""
    carrier = next((f for f in findings if f.check == CHECK and "verdict" in f.evidence), None)
    if carrier is None:
        return None
    verdict = Verdict.unpack(carrier.evidence.get("verdict"))
    if carrier.resolution == "accepted":
        return verdict.model_copy(update={"level": "PASS", "summary": carrier.message, "risks": (), "opinion": None})
    return verdict


def _finding(risk: Risk) -> Finding:
    # Every model drifts from its training data, so drift stays below the severity that alerts.
    warning = Severity.MEDIUM if risk.kind in BREAKING else Severity.LOW
    severity = Severity.HIGH if risk.level == "BLOCK" else warning
    column = f"{risk.asset}.{risk.column}"
    return Finding(check=CHECK, rule=risk.kind, status="fail", severity=severity, column=column, message=risk.sentence)
