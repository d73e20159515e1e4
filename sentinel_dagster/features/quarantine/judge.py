"""Judges the share of rejected rows, in the whole and in each source: against the limit, and against its past."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, cast

from scipy.special import bdtrc

from ...detection.findings import skipped
from ...detection.reruns import without_reruns
from ...records.batch import Batch
from ...records.finding import Evidence, Finding, Severity
from ...records.settings.policy import Policy
from ...records.wording import counted, listed, percent
from . import CHECK, METRIC
from .counts import QuarantineCounts, RowCounts, total
from .rates import MIN_BATCHES, PastRate, creep_of, has_doubled, mean_rate, recurs_weekly, usual_points

SURE_REJECTED_ROWS = 10
"""The rejected rows from which a source over the limit fails without a test for chance."""
CHANCE = 0.001
ADOPTED_AFTER = 5
"""The number of batches in a row after which a doubled rate becomes the usual one."""
BLAME_RATIO = 1.5
"""How many times the other rows' rate, or their rise, a source must have to be blamed."""
BLAME_CHANCE = 0.05
"""The accepted chance of blaming one of several sources that are in fact alike."""
USUAL_BATCHES = 28

RatesBySource = Mapping[str | None, Sequence[PastRate]]
"""The past rates of each source, and of the whole table under None."""


class CountsEvidence(Evidence):
    """The counts that a finding keeps, for later batches to compare with."""

    rows: int
    rejected: int
    rules: dict[str, int]
    sources: dict[str, list[int]]
    """Each source's rows, and its rejected rows."""


def judge_quarantine(
    counts: QuarantineCounts, history: Sequence[Batch], policy: Policy, *, at: datetime
) -> list[Finding]:
    """Judges one batch. The limit's finding for the whole comes first, and holds the counts that later ones read."""
    assert policy.max_quarantine_rate is not None
    if not counts.whole.rows:
        return [skipped(CHECK, "There were no rows, so there is no rate of rejected ones.")]
    history = without_reruns(history, at)
    comparable = counts.partitions == 1
    past = _past_rates([batch for batch in history if comparable and batch.at.date() not in policy.ignore_dates])
    judge = _RateJudge(counts, policy.max_quarantine_rate, at, past)
    whole = judge.limit_of(None)
    if whole.failed:
        return [whole]
    breaches = [judge.limit_of(source) for source in _over_the_limit(counts, policy.max_quarantine_rate)]
    if not comparable:
        return [whole, *breaches]
    warnings = list(judge.warnings(None))
    # What is said of the whole is not said again of each source.
    said, breached = {finding.rule for finding in warnings}, {finding.segment for finding in breaches}
    sources = [] if counts.private else [source for source in counts.sources if source not in breached]
    warnings += [finding for source in sources for finding in judge.warnings(source) if finding.rule not in said]
    return [whole, *breaches, *warnings]


@dataclass(frozen=True)
class _RateJudge:
    """Words the findings on one batch. A `source` of None stands for the whole."""

    counts: QuarantineCounts
    limit: float
    at: datetime
    past: dict[str | None, list[PastRate]]

    def tally(self, source: str | None) -> RowCounts:
        return self.counts.whole if source is None else self.counts.sources[source]

    def limit_of(self, source: str | None) -> Finding:
        spanned, severity = self.counts.partitions, Severity.HIGH if self.tally(source).rate > self.limit else None
        ending = f"; the limit is {percent(self.limit)}.{blame(self.counts, source, {})}"
        if source is None and spanned == 1:
            return self._finding("limit", None, ending, severity, evidence=_evidence(self.counts))
        note = f" Counted over all {spanned:,} partitions of the run." if source is None else ""
        return self._finding("limit", source, ending + note, severity)

    def warnings(self, source: str | None) -> Iterator[Finding]:
        tally, past = self.tally(source), self.past.get(source, [])
        now = PastRate(at=self.at, rows=tally.rows, rejected=tally.rejected)
        usual = usual_points(past, self.at, ADOPTED_AFTER)
        if len(usual) < MIN_BATCHES:
            if source is None:
                message = f"The usual rate is learning: {len(usual)} of {MIN_BATCHES} batches."
                yield Finding(check=CHECK, rule="jump", status="learning", message=message)
            return
        # The sources share one false-alarm budget between them.
        series = 1 if source is None else len(self.counts.sources)
        if has_doubled(now, usual, series) and not recurs_weekly(now, past):
            yield self._jump(source, usual, past)
        if creep := creep_of(now, past, self.limit, series):
            ending = (
                f", rising steadily from {percent(creep.start_rate)} over {counted(creep.days, 'day')}: at this pace "
                f"it reaches the limit of {percent(self.limit)} on {creep.reaches_limit:%Y-%m-%d}."
            )
            evidence = {"reaches_limit": creep.reaches_limit.date().isoformat()}
            ending += blame(self.counts, source, self.past)
            yield self._finding("creep", source, ending, Severity.MEDIUM, evidence=evidence)

    def _jump(self, source: str | None, usual: Sequence[PastRate], past: Sequence[PastRate]) -> Finding:
        mean = mean_rate(usual)
        ending = f", more than twice the mean of {percent(mean)} in {len(usual):,} recent batches."
        streak = past[-(ADOPTED_AFTER - 1) :]
        if len(streak) == ADOPTED_AFTER - 1 and all("jump" in point.failed for point in streak):
            ending += f" It has lasted {ADOPTED_AFTER} batches, and is adopted as the usual rate."
            return self._finding("jump", source, ending, None, expected=mean, resolution="adopted")
        # So far below the limit, it is worth showing but not worth an alert.
        severity = Severity.MEDIUM if self.tally(source).rate >= self.limit / 10 else Severity.LOW
        return self._finding("jump", source, ending + blame(self.counts, source, self.past), severity, expected=mean)

    def _finding(self, rule: str, source: str | None, ending: str, severity: Severity | None, **more: Any) -> Finding:
        tally = self.tally(source)
        rows = "rows" if source is None else f"the rows from {source}"
        share = _percent_unlike_limit(tally.rate, self.limit)
        return Finding(
            check=CHECK,
            rule=rule,
            status="fail" if severity else "pass",
            severity=severity,
            message=f"{share} of {rows} were rejected ({tally.rejected:,} of {tally.rows:,}){ending}",
            segment=source,
            metric=METRIC,
            value=tally.rate,
            high=self.limit,
            **more,
        )


def _over_the_limit(counts: QuarantineCounts, limit: float) -> Iterator[str]:
    for source, own in sorted(counts.sources.items(), key=lambda item: -item[1].rejected):
        is_sure = own.rejected >= SURE_REJECTED_ROWS
        if own.rate > limit and (is_sure or bdtrc(own.rejected - 1, own.rows, limit) < CHANCE / len(counts.sources)):
            yield source


def _percent_unlike_limit(rate: float, limit: float) -> str:
    """Writes the rate with enough digits that a breach never reads "5%; the limit is 5%"."""
    if rate <= limit or percent(rate) != percent(limit):
        return percent(rate)
    return next(f"{rate:.{digits}%}" for digits in range(1, 20) if f"{rate:.{digits}%}" != f"{limit:.{digits}%}")


def _evidence(counts: QuarantineCounts) -> CountsEvidence:
    sources = {} if counts.private else {name: [t.rows, t.rejected] for name, t in counts.sources.items()}
    whole = counts.whole
    return {"rows": whole.rows, "rejected": whole.rejected, "rules": whole.rules, "sources": sources}


def _past_rates(history: Sequence[Batch]) -> dict[str | None, list[PastRate]]:
    points: dict[str | None, list[PastRate]] = {}
    for batch in history:
        findings = [finding for finding in batch.findings if finding.check == CHECK]
        counts = next((cast(CountsEvidence, f.evidence) for f in findings if f.evidence.get("rows")), None)
        if counts is None:
            continue
        for source, (rows, rejected) in [(None, (counts["rows"], counts["rejected"])), *counts["sources"].items()]:
            own = [finding for finding in findings if finding.segment in (None, source)]
            failed = frozenset(finding.rule for finding in own if finding.failed)
            ending = next((finding.resolution for finding in own if finding.resolution), None)
            rules = counts["rules"] if source is None else {}
            point = PastRate(at=batch.at, rows=rows, rejected=rejected, rules=rules, failed=failed, resolution=ending)
            points.setdefault(source, []).append(point)
    return points


def blame(counts: QuarantineCounts, source: str | None, past: RatesBySource) -> str:
    """Words which sources and rule are most to blame. Given a past, only rows beyond the usual rate count."""
    past = {name: points[-USUAL_BATCHES:] for name, points in past.items()}
    suspects = _sources_above_usual(counts, past) if source is None else []
    culprits = [name for name in suspects if _is_to_blame(counts, name, past)]
    if culprits:
        named = listed((f"{name} ({percent(counts.sources[name].rate)} rejected)" for name in culprits), most=3)
        rule = _worst_rule([counts.sources[name] for name in culprits], past)
        return f" Most to blame: source{'s' * (len(culprits) > 1)} {named}{rule and ' and, there, ' + rule}."
    rule = _worst_rule([counts.whole if source is None else counts.sources[source]], past)
    sentences = f" Most to blame: {rule}." if rule else ""
    return sentences + (f" No source stands out, though {suspects[0]} adds the most." if suspects else "")


def _usual_rate(source: str | None, past: RatesBySource) -> float:
    points = past.get(source) or past.get(None)
    return mean_rate(points) if points else 0


def _sources_above_usual(counts: QuarantineCounts, past: RatesBySource) -> list[str]:
    """Lists the sources with more rejected rows than usual, the largest excess first."""
    excess = {name: tally.rejected - tally.rows * _usual_rate(name, past) for name, tally in counts.sources.items()}
    return sorted((name for name in excess if excess[name] > 0), key=lambda name: -excess[name])


def _is_to_blame(counts: QuarantineCounts, source: str, past: RatesBySource) -> bool:
    whole, own, usual = counts.whole, counts.sources[source], _usual_rate(source, past)
    if own.rows == whole.rows:
        return True
    others_excess = (whole.rejected - whole.rows * _usual_rate(None, past)) - (own.rejected - own.rows * usual)
    others_rise = max(others_excess / (whole.rows - own.rows), 0)
    chance = bdtrc(own.rejected - 1, own.rows, min(usual + others_rise, 1))
    return own.rate - usual > BLAME_RATIO * others_rise and bool(chance < BLAME_CHANCE / len(counts.sources))


def _worst_rule(tallies: Sequence[RowCounts], past: RatesBySource) -> str:
    now, before = total(tallies), total(past.get(None, []))
    if not now.rules:
        return ""
    rule = max(now.rules, key=lambda r: now.rules[r] - before.rules.get(r, 0) * now.rows / max(1, before.rows))
    return f"rule {rule} ({counted(now.rules[rule], 'row')})"
