"""Runs the distribution check's rules on each column, and picks one diagnosis for it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import datetime
from itertools import pairwise

import numpy as np

from ....records.finding import Finding, Severity
from ....records.profile import Profile
from ....records.settings.policy import Policy
from ....records.summary import Summary
from ....records.wording import counted, listed
from ...findings import adopted, capped, failed, learning, on_ignored_date, passed, skipped
from ...history import Past
from ...stats.expectation import ADOPTED_AFTER, LEARNING, Expectation, Tolerance
from ...stats.forecast import Mark, expectations
from .appearance import judge_appearance
from .clock import judge_clock, judge_zone
from .column import Column
from .diagnosis import Diagnosis, diagnose
from .infinities import judge_infinities
from .label_columns import is_label
from .stale import judge_staleness
from .swaps import swapped
from .timeline import Moment, moments, slot_of
from .unchanged import resembles

NOISY_SERIES = 2
"""About how many of a column's metrics need a share of the false-alarm budget."""
VAGUE_RULES = ("format", "drift", "replaced", "vanished_category")
"""The rules whose diagnosis gives way to a more specific one from `appearance`."""
RULES_WITHOUT_RANGE = (
    "stray_values",
    "truncated",
    "decimals_lost",
    "decimals_gained",
    "partly_rescaled",
    "ends_early",
    "starts_late",
)
"""The rules that go by the most extreme earlier batch. They have no range to widen, so only adoption teaches them."""
MAX_EPISODES = 3


class Distribution:
    def __init__(self, past: Past, policy: Policy) -> None:
        self._past = past.detailed
        self._columns: dict[str, Column] = {}
        self._good: dict[tuple[str, str], list[Summary]] = {}
        self._expectations: dict[str, dict[str, Expectation]] = defaultdict(dict)

    def judge(self, profile: Profile, tolerance: Tolerance) -> list[Finding]:
        if profile.rows == 0:
            return [skipped("distribution", "Distributions aren't judged in an empty table.")]
        problems = [f"{name} ({column.problem})" for name, column in profile.columns.items() if column.problem]
        unmeasured = [Finding.unknown("distribution", f"Could not summarise {listed(problems, 3)}.")] * bool(problems)
        findings = self._by_history(profile, tolerance)
        if self._past.on_ignored_date:
            return unmeasured + findings
        others = capped([*self._times(profile, tolerance), *judge_infinities(profile, self._past, tolerance)])
        return unmeasured + others + [finding for finding in findings if finding.failed or not others]

    def _times(self, profile: Profile, tolerance: Tolerance) -> Iterator[Finding]:
        """Yields the anomalies and adoptions of the date and time columns."""
        schedule = self._past.schedule
        gap = schedule.gap if schedule.scheduled else 0
        for name, column in profile.columns.items():
            if column.times is None:
                continue
            now, past = Moment(self._past.at, slot_of(self._past.at, schedule), column.times), moments(self._past, name)
            found = judge_zone(now, past)
            if not found and now.times.seconds:
                past = [moment for moment in past if moment.times.seconds]
                found = judge_staleness(now, past, gap, tolerance) or judge_clock(now, past, gap, tolerance)
            if found:
                yield self._finding(name, found)

    def _by_history(self, profile: Profile, tolerance: Tolerance) -> list[Finding]:
        summaries = {name: column.summary for name, column in profile.columns.items() if column.summary}
        if not summaries:
            return [skipped("distribution", "No number or text column was summarised.")]
        if self._past.on_ignored_date:
            return [on_ignored_date("distribution")]
        recent = {name: self._recent(name, profile.columns[name].type) for name in summaries}
        known = [name for name in summaries if len(recent[name]) == LEARNING]
        if not known:
            return [learning("distribution", max(map(len, recent.values())))]
        at, rows = self._past.at, profile.rows or 0
        labels = {name for name in known if is_label(name, summaries[name], at, rows, recent[name])}
        changed = {
            name: summaries[name]
            for name in known
            if name not in labels
            and not resembles(summaries[name], list(recent[name].values()), tolerance.effect_scale)
        }
        self._learn({name: profile.columns[name].type for name in changed if name not in self._columns})
        tolerance = tolerance.part(1, among=NOISY_SERIES * len(known))
        looks = {
            name: found
            for name in known
            if name not in labels
            and (found := self._appearance(name, summaries[name], profile.columns[name].type, tolerance))
        }
        findings = capped(self._anomalies(changed, looks, tolerance))
        usual = f"Values are as usual in {counted(len(known), 'column')}"
        return findings or [
            passed("distribution", "drift", f"{usual}, from {self._past.basis(len(self._past.batches))}")
        ]

    def _recent(self, name: str, type: str) -> dict[datetime, Summary]:
        """Gives a column's summaries in its last few good batches, oldest first, as far back as it had this type."""
        flagged = (self._past.marks("distribution", name) == Mark.FLAGGED) | (
            self._past.marks("schema", name) == Mark.FLAGGED
        )
        found: dict[datetime, Summary] = {}
        for position in np.flatnonzero(~flagged)[::-1].tolist():
            batch = self._past.batches[position]
            if (column := batch.profile.columns.get(name)) and column.summary:
                if column.type != type or len(found) == LEARNING:
                    break
                found[batch.at] = column.summary
        return dict(reversed(found.items()))

    def _appearance(self, name: str, now: Summary, type: str, tolerance: Tolerance) -> Diagnosis | None:
        if (name, type) not in self._good:
            marked = zip(self._past.batches, self._past.marks("distribution", name).tolist(), strict=True)
            columns = (batch.profile.columns.get(name) for batch, mark in marked if mark != Mark.FLAGGED)
            self._good[name, type] = [past.summary for past in columns if past and past.summary and past.type == type]
        return None if type == "boolean" else judge_appearance(now, self._good[name, type], tolerance)

    def _learn(self, types: Mapping[str, str]) -> None:
        for name, type in types.items():
            columns = (batch.profile.columns.get(name) for batch in self._past.batches)
            summaries = [column.summary if column and column.type == type else None for column in columns]
            self._columns[name] = Column(summaries, self._past.marks("distribution", name))
        series = {(name, metric): one for name in types for metric, one in self._columns[name].series.items()}
        for (name, metric), expectation in expectations(self._past.schedule, series).items():
            self._expectations[name][metric] = expectation

    def _anomalies(
        self, now: Mapping[str, Summary], looks: Mapping[str, Diagnosis], tolerance: Tolerance
    ) -> list[Finding]:
        diagnoses = {}
        for name, summary in now.items():
            column = self._columns[name]
            if diagnosis := diagnose(column, summary, column.departures(summary, self._expectations[name], tolerance)):
                diagnoses[name] = diagnosis
        pairs = swapped(list(diagnoses), now, self._columns)
        diagnoses |= {
            name: found for name, found in looks.items() if name not in diagnoses or diagnoses[name].rule in VAGUE_RULES
        }
        findings = [self._swap(name, other) for name, other in pairs.items()]
        paired = {*pairs, *pairs.values()}
        return findings + [self._finding(name, found) for name, found in diagnoses.items() if name not in paired]

    def _swap(self, name: str, other: str) -> Finding:
        seen = f"{name} and {other} seem to be swapped: each holds what the other usually does"
        evidence = {"also": [["swapped", other, None]]}
        anomaly = failed("distribution", "swapped", Severity.HIGH, seen, column=name, evidence=evidence)
        return adopted(anomaly, self._lasted(name, Severity.HIGH))

    def _finding(self, name: str, found: Diagnosis) -> Finding:
        evidence = {"named": list(found.named), "share": found.share and round(found.share, 2)}
        fields = {"column": name, "norm": found.norm, "evidence": {key: each for key, each in evidence.items() if each}}
        anomaly = failed("distribution", found.rule, found.severity, f"{name} {found.seen}", **fields)
        if (departure := found.departure) is None:
            return adopted(anomaly, self._lasted(name, found.severity) or self._recurred(name, found.rule))
        return adopted(anomaly, departure.expectation.adoption_reason(departure.value, departure.band, found.severity))

    def _recurred(self, name: str, rule: str) -> str | None:
        """Gives a reason to adopt a fault that keeps coming and going, since that is the column's nature."""
        failures = [self._past.failed_rule(n, "distribution", name) == rule for n in range(len(self._past.batches))]
        episodes = sum(before and not after for before, after in pairwise(failures))
        return "recurred" if rule in RULES_WITHOUT_RANGE and episodes >= MAX_EPISODES else None

    def _lasted(self, name: str, severity: Severity) -> str | None:
        return "lasted" if self._past.has_failed(ADOPTED_AFTER[severity], "distribution", name) else None
