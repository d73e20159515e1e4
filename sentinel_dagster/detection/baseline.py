"""What a history leads us to expect of the next batch."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from ..records.batch import Batch
from ..records.finding import Finding
from ..records.policy import Policy
from ..records.profile import Profile
from .checks.distribution.check import Distribution
from .checks.duplicates import Duplicates
from .checks.duration import Duration
from .checks.nulls.check import Nulls
from .checks.schema.check import Schema
from .checks.volume.check import Volume
from .checks.volume.segments import Segments
from .history import Past
from .stats.expectation import Tolerance

SHARES = {"volume": 0.5, "nulls": 0.2, "duplicates": 0.15, "schema": 0.0, "distribution": 0.1, "duration": 0.05}
"""Of a batch's false-alarm budget. Each check divides its share among its columns."""

_CHECKS: dict[str, type[Volume | Nulls | Duplicates | Schema | Distribution | Duration]] = {
    "volume": Volume,
    "nulls": Nulls,
    "duplicates": Duplicates,
    "schema": Schema,
    "distribution": Distribution,
    "duration": Duration,
}


class Baseline:
    """Learning is most of the work, so one baseline can judge several profiles of the same time."""

    def __init__(self, history: Sequence[Batch], policy: Policy, *, at: datetime) -> None:
        history = history[-policy.max_history :]
        ignored = set(policy.ignore_dates)
        past = Past([batch for batch in history if batch.at.date() not in ignored], at)
        self._policy = policy
        self._checks = {
            name: check(Past(history, at) if ignored and check is Schema else past, policy)
            for name, check in _CHECKS.items()
            if name not in policy.skip
        }
        self._segments = Segments(past, policy) if policy.segment_by and at.date() not in ignored else None

    def judge(self, profile: Profile, *, sensitivity: Literal["low", "medium", "high"] | None = None) -> list[Finding]:
        """At least one finding for each table check that the policy doesn't skip."""
        policy = self._policy.model_copy(update={"sensitivity": sensitivity}) if sensitivity else self._policy
        if policy.ignore:
            columns = {name: column for name, column in profile.columns.items() if name not in policy.ignore}
            profile = profile.model_copy(update={"columns": columns})
        budget = Tolerance.of(policy)
        return [found for check in self._checks for found in self._check(check, profile, budget.part(SHARES[check]))]

    def _check(self, check: str, profile: Profile, tolerance: Tolerance) -> list[Finding]:
        if self._segments and profile.segments and check in ("volume", "nulls"):
            half = tolerance.part(0.5)
            by_segment = self._segments.volume if check == "volume" else self._segments.nulls
            findings = self._checks[check].judge(profile, half) + by_segment(profile, half)
        else:
            findings = self._checks[check].judge(profile, tolerance)
        if check not in profile.problems:
            return findings
        return [Finding.unknown(check, profile.problems[check]), *(f for f in findings if f.rule != "skipped")]


def judge(profile: Profile, history: Sequence[Batch], policy: Policy, *, at: datetime) -> list[Finding]:
    """At least one finding for each table check. The history holds comparable earlier batches, oldest first."""
    return Baseline(history, policy, at=at).judge(profile)
