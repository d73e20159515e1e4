"""The duplicates check fails on any repeat of a declared or learned key, or on more repeated rows than usual."""

from ...records.finding import Finding, Severity
from ...records.profile import Profile
from ...records.settings.policy import Policy
from ...records.wording import counted, listed, percent
from ..findings import adopted, failed, learning, on_ignored_date, passed, skipped
from ..history import Past, floats
from ..stats.expectation import LEARNING, Tolerance
from ..stats.forecast import expectations
from ..stats.rates import Rate, angle, share_of
from .learned_keys import judge_learned_keys

MIN_EFFECT = 0.01
"""The smallest reported rise in the share of repeated rows. Less would report a few double clicks."""
HARMFUL = 0.2
"""A rise of this share is HIGH. Less would block more runs, and more would adopt a double load sooner."""
METRIC = "duplicate_rate"


class Duplicates:
    def __init__(self, past: Past, policy: Policy) -> None:
        self._past = past.detailed
        counts = floats(None if b.profile.key else b.profile.duplicates for b in self._past.batches)
        self._rate = Rate(
            counts,
            self._past.rows,
            self._past.marks("duplicates"),
            MIN_EFFECT,
            fewest=1,
            cluster_size=self._past.cluster_size,
        )
        self._expectation = expectations(self._past.schedule, {METRIC: self._rate.series}).get(METRIC)

    def judge(self, profile: Profile, tolerance: Tolerance) -> list[Finding]:
        if profile.rows == 0:
            return [skipped("duplicates", "Duplicates aren't judged in an empty table.")]
        if profile.duplicates is None or profile.rows is None:
            return [skipped("duplicates", "No count of duplicates was reported.")]
        if profile.key:
            finding = _by_key(profile.duplicates, profile.rows, profile.key)
        else:
            finding = self._by_history(profile.duplicates, profile.rows, tolerance)
        return [finding, *judge_learned_keys(profile, self._past)]

    def _by_history(self, count: int, rows: int, tolerance: Tolerance) -> Finding:
        share, expectation = count / rows, self._expectation
        if self._past.on_ignored_date:
            return on_ignored_date("duplicates", metric=METRIC, value=share)
        if expectation is None or expectation.count < LEARNING:
            return learning("duplicates", expectation.count if expectation else 0, metric=METRIC, value=share)
        band = self._rate.band(expectation, rows, tolerance)
        expected, high = share_of(band.expected), share_of(band.high)
        found = f"{count:,} of {counted(rows, 'row')} ({percent(share)})" if count else "No row"
        verb = "repeat an earlier row" if count > 1 else "repeats an earlier row"
        seen, basis = f"{found} {verb}", self._past.basis(expectation.count)
        numbers = {"metric": METRIC, "value": share, "expected": expected, "low": 0, "high": high}
        fields = {"norm": f"expected at most {percent(high)}", "basis": basis, **numbers}
        if angle(share) in band:
            return passed("duplicates", "rate", seen, **fields)
        severity = Severity.HIGH if share - expected >= HARMFUL else Severity.MEDIUM if count > 1 else Severity.LOW
        anomaly = failed("duplicates", "rate", severity, seen, **fields)
        return adopted(anomaly, expectation.adoption_reason(angle(share), band, severity))


def _by_key(count: int, rows: int, key: tuple[str, ...]) -> Finding:
    numbers = {"metric": METRIC, "value": count / rows, "expected": 0, "low": 0, "high": 0}
    if not count:
        return passed("duplicates", "key", f"No row repeats the key {listed(key)}", **numbers)
    seen = f"{count:,} of {counted(rows, 'row')} {'repeat' if count > 1 else 'repeats'} the key {listed(key)}"
    return failed("duplicates", "key", Severity.HIGH, seen, **numbers)
