"""One null rate beside its band."""

from ....records.finding import Finding, Severity
from ....records.wording import percent, quoted
from ...findings import adopted, failed, passed
from ...history import Past
from ...stats.expectation import Band, Expectation
from ...stats.rates import angle, share_of

METRIC = "null_rate"
MIN_EFFECT = 0.03
HARMFUL = 0.25


def judge_null_rate(
    name: str, share: float, band: Band, expectation: Expectation, past: Past, segment: str | None = None
) -> Finding:
    expected, high = share_of(band.expected), share_of(band.high)
    where = "" if segment is None else f" in segment {quoted(segment)}"
    message = (
        f"{name} is {percent(share)} null{where}; "
        f"expected at most {percent(high)} from {past.source(expectation.count)}."
    )
    fields = {"column": name, "segment": segment, "metric": METRIC}
    numbers = {"value": share, "expected": expected, "low": 0, "high": high}
    if angle(share) in band:
        return passed("nulls", "rate", message, **fields, **numbers)
    if share == 1:
        return failed("nulls", "all_null", Severity.CRITICAL, message, **fields, **numbers)
    severity = Severity.HIGH if share - expected >= HARMFUL else Severity.MEDIUM
    anomaly = failed("nulls", "rate", severity, message, **fields, **numbers)
    return adopted(anomaly, expectation.excuse(angle(share), band, severity))
