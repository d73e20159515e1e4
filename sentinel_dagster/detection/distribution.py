"""The distribution check: what the values of each column look like."""

from collections import defaultdict
from collections.abc import Mapping

from ..records.finding import Finding, Severity
from ..records.policy import Policy
from ..records.profile import Profile
from ..records.summary import Summary
from ..records.wording import counted, listed
from .column import Column
from .diagnosis import Diagnosis, diagnose
from .expectation import ADOPTED_AFTER, LEARNING, Expectation, Tolerance
from .forecast import expectations
from .labels import follows_calendar, numbers_the_rows
from .outcomes import adopted, capped, failed, learning, on_ignored_date, passed, skipped
from .past import Mark, Past
from .swaps import swapped


class Distribution:
    def __init__(self, past: Past, policy: Policy) -> None:
        self._past, self._policy = past.detailed, policy
        self._columns: dict[str, Column] = {}
        self._types: dict[str, str] = {}
        self._calendar: set[str] = set()
        for name in self._past.columns:
            self._learn(name)
        series = {(name, metric): one for name, c in self._columns.items() for metric, one in c.series.items()}
        self._expectations: dict[str, dict[str, Expectation]] = defaultdict(dict)
        self._contenders = 0
        for (name, metric), expectation in expectations(self._past.timeline, series).items():
            self._expectations[name][metric] = expectation
            self._contenders += expectation.contends

    def _learn(self, name: str) -> None:
        """From the batches in which the column had its latest sound type."""
        columns = [batch.profile.columns.get(name) for batch in self._past.batches]
        marks, schema_marks = self._past.marks("distribution", name), self._past.marks("schema", name)
        sound = [
            (batch.at, column.type, column.summary)
            for batch, column, mark, schema_mark in zip(
                self._past.batches, columns, marks.tolist(), schema_marks.tolist(), strict=True
            )
            if column and column.summary and Mark.FLAGGED not in (mark, schema_mark)
        ]
        if sound:
            type = self._types[name] = sound[-1][1]
            self._columns[name] = Column([c.summary if c and c.type == type else None for c in columns], marks)
            if all(follows_calendar(summary, at) for at, _, summary in sound[-LEARNING:]):
                self._calendar.add(name)

    def judge(self, profile: Profile, tolerance: Tolerance) -> list[Finding]:
        if profile.rows == 0:
            return [skipped("distribution", "Distributions aren't judged in an empty table.")]
        problems = [f"{name} ({column.problem})" for name, column in profile.columns.items() if column.problem]
        unmeasured = [Finding.unknown("distribution", f"Could not summarise {listed(problems, 3)}.")] * bool(problems)
        return unmeasured + self._by_history(profile, tolerance.part(1, among=self._contenders))

    def _by_history(self, profile: Profile, tolerance: Tolerance) -> list[Finding]:
        summaries = {name: column.summary for name, column in profile.columns.items() if column.summary}
        if not summaries:
            return [skipped("distribution", "No number or text column was summarised.")]
        if self._past.at.date() in self._policy.ignore_dates:
            return [on_ignored_date("distribution")]
        seen = {
            name: len(self._columns[name].good)
            for name in summaries
            if self._types.get(name) == profile.columns[name].type
        }
        now = {name: summaries[name] for name, count in seen.items() if count >= LEARNING}
        if not now:
            return [learning("distribution", max(seen.values(), default=0))]
        findings = capped(self._anomalies(now, profile.rows or 0, tolerance))
        usual = f"Values are as usual in {counted(len(now), 'column')}, by {self._past.source(max(seen.values()))}."
        return findings or [passed("distribution", "drift", usual)]

    def _anomalies(self, now: Mapping[str, Summary], rows: int, tolerance: Tolerance) -> list[Finding]:
        diagnoses = {}
        for name, summary in now.items():
            column = self._columns[name]
            is_date_part = name in self._calendar and follows_calendar(summary, self._past.at)
            if is_date_part or numbers_the_rows(summary, column.good[-1], rows):
                continue
            if diagnosis := diagnose(column, summary, column.departures(summary, self._expectations[name], tolerance)):
                diagnoses[name] = diagnosis
        pairs = swapped(list(diagnoses), now, self._columns)
        findings = [self._swap(name, other) for name, other in pairs.items()]
        paired = {*pairs, *pairs.values()}
        return findings + [self._finding(name, found) for name, found in diagnoses.items() if name not in paired]

    def _swap(self, name: str, other: str) -> Finding:
        message = f"{name} and {other} seem to be swapped: each holds what the other usually does."
        evidence = {"also": [["swapped", other, None]]}
        anomaly = failed("distribution", "swapped", Severity.HIGH, message, column=name, evidence=evidence)
        return adopted(anomaly, self._lasted(name, Severity.HIGH))

    def _finding(self, name: str, found: Diagnosis) -> Finding:
        anomaly = failed("distribution", found.rule, found.severity, f"{name} {found.predicate}.", column=name)
        if (departure := found.departure) is None:
            return adopted(anomaly, self._lasted(name, found.severity))
        return adopted(anomaly, departure.expectation.excuse(departure.value, departure.band, found.severity))

    def _lasted(self, name: str, severity: Severity) -> str | None:
        needed = ADOPTED_AFTER[severity]
        return "lasted" if (self._past.marks("distribution", name)[-needed:] == Mark.FLAGGED).sum() == needed else None
