"""Runs the distribution check's rules on each column, and picks one diagnosis for it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import compress, pairwise

from ....records.batch import Batch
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
from .diagnosis import Diagnosis, diagnose, reformatted
from .label_columns import follows_calendar, numbers_the_rows, rolls_over
from .stale import judge_staleness
from .stand_ins import judge_stand_ins
from .swaps import swapped
from .timeline import Moment, moments, slot_of
from .unchanged import resembles

VAGUE_RULES = ("format", "drift", "vanished_category")
"""The rules whose diagnosis gives way to a more specific one from `appearance`."""


class Distribution:
    def __init__(self, past: Past, policy: Policy) -> None:
        self._past = past.detailed
        self._columns: dict[str, Column] = {}
        self._known: dict[tuple[str, str], list[Summary]] = {}
        self._expectations: dict[str, dict[str, Expectation]] = defaultdict(dict)

    def judge(self, profile: Profile, tolerance: Tolerance) -> list[Finding]:
        if profile.rows == 0:
            return [skipped("distribution", "Distributions aren't judged in an empty table.")]
        problems = [f"{name} ({column.problem})" for name, column in profile.columns.items() if column.problem]
        unmeasured = [Finding.unknown("distribution", f"Could not summarise {listed(problems, 3)}.")] * bool(problems)
        findings = self._by_history(profile, tolerance)
        if self._past.on_ignored_date:
            return unmeasured + findings
        others = capped([*self._times(profile, tolerance), *judge_stand_ins(profile, self._past, tolerance)])
        # A column gets one finding, and a failure of its times leaves no place for the check's plain pass.
        told = {finding.column for finding in others} - {None}
        return unmeasured + others + [f for f in findings if (f.failed or not others) and f.column not in told]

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
        good = {name: self._good(name, profile.columns[name].type) for name in summaries}
        now = {name: summary for name, summary in summaries.items() if len(good[name]) >= LEARNING}
        if not now:
            return [learning("distribution", max(map(len, good.values())))]
        tolerance = tolerance.part(1, among=2 * len(now))  # About two metrics of a column are noisy enough to count.
        changed = {name: each for name, each in now.items() if not resembles(each, good[name], tolerance.effect_scale)}
        self._learn({name: profile.columns[name].type for name in changed if name not in self._columns})
        diagnoses = {n: found for n in now if (found := self._diagnosis(n, now[n], profile, n in changed, tolerance))}
        pairs = swapped([name for name in diagnoses if name in changed], changed, self._columns)
        findings = [self._swap(name, other) for name, other in pairs.items()]
        findings += [self._finding(n, found) for n, found in diagnoses.items() if n not in {*pairs, *pairs.values()}]
        usual, basis = f"Values are as usual in {counted(len(now), 'column')}", self._past.basis(len(self._past.rows))
        return capped(findings) or [passed("distribution", "drift", f"{usual}, from {basis}")]

    def _summaries(self, name: str, type: str) -> list[Summary | None]:
        columns = (batch.profile.columns.get(name) for batch in self._past.batches)
        return [column.summary if column and column.type == type else None for column in columns]

    def _good(self, name: str, type: str) -> list[Summary]:
        """Gives a column's summaries in the good batches in which it had this type, oldest first."""
        if (name, type) not in self._known:
            passing = (self._past.marks("distribution", name) != Mark.FLAGGED).tolist()
            self._known[name, type] = list(filter(None, compress(self._summaries(name, type), passing)))
        return self._known[name, type]

    def _diagnosis(self, name: str, now: Summary, profile: Profile, moved: bool, limits: Tolerance) -> Diagnosis | None:
        """Gives the most specific account of a column's fault, unless it is only a label that has moved on."""
        type, past = profile.columns[name].type, self._past
        departures = self._columns[name].departures(now, self._expectations[name], limits) if moved else {}
        found, good = diagnose(self._columns[name], now, departures) if moved else None, self._good(name, type)
        if type != "boolean" and (not found or found.rule in VAGUE_RULES):
            found = judge_appearance(now, good, limits) or found
        if not found or numbers_the_rows(now, good[-1], profile.rows or 0):
            return None
        if profile.columns[name].times or rolls_over(now, list(filter(None, self._summaries(name, type)))):
            found = reformatted(self._columns[name], now, departures) if departures else None  # Only its look counts.
        batches = [*compress(past.batches, past.marks("distribution", name) != Mark.FLAGGED)]
        return None if found and follows_calendar(name, [*batches, Batch(at=past.at, profile=profile)]) else found

    def _learn(self, types: Mapping[str, str]) -> None:
        for name, type in types.items():
            self._columns[name] = Column(self._summaries(name, type), self._past.marks("distribution", name))
        series = {(name, metric): one for name in types for metric, one in self._columns[name].series.items()}
        for (name, metric), expectation in expectations(self._past.schedule, series).items():
            self._expectations[name][metric] = expectation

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
            return adopted(anomaly, self._lasted(name, found.severity) or self._recurred(name, found))
        return adopted(anomaly, departure.expectation.adoption_reason(departure.value, departure.band, found.severity))

    def _recurred(self, name: str, found: Diagnosis) -> str | None:
        """Adopts a moderate fault that keeps coming and going, for the rules that have no range to widen."""
        failures = [self._past.failed_rule(n, "distribution", name) == found.rule for n in range(len(self._past.rows))]
        episodes = sum(before and not after for before, after in pairwise(failures))
        return "recurred" if found.severity < Severity.HIGH and episodes >= ADOPTED_AFTER[found.severity] else None

    def _lasted(self, name: str, severity: Severity) -> str | None:
        return "lasted" if self._past.has_failed(ADOPTED_AFTER[severity], "distribution", name) else None
