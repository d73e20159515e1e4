"""Runs each wanted check on a profile, and divides the false-alarm budget among them."""

from collections.abc import Container, Sequence
from datetime import datetime
from pkgutil import resolve_name
from typing import Literal, Protocol

from ..records.batch import DETAILED_BATCHES, Batch, Window
from ..records.columns import find_columns
from ..records.finding import Finding
from ..records.profile import Profile
from ..records.settings.checks import CHECKS, wanted_checks
from ..records.settings.policy import Policy
from .appended.judge import Loads
from .appended.loads import appended_tables
from .comparable import comparable_past
from .findings import excused, not_yet_adopted
from .freshness import judge_age
from .history import Past
from .periods.judge import ByPeriod, after_reset
from .reruns import without_reruns
from .shapes import for_shape
from .stats.expectation import Tolerance

FALSE_ALARMS = {"low": 0.003, "medium": 0.015, "high": 0.05}
"""The chance that noise alone fails a batch, or a day of faster batches, at each sensitivity."""
EFFECT_SCALES = {"low": 1.5, "medium": 1.0, "high": 0.6}
"""The factor by which each sensitivity multiplies the smallest change that is reported."""
Z_THRESHOLD_EFFECT_SCALE = 0.25
"""The same under a `z_threshold`. More would overrule the user's limit, and none would report a single row."""
STRICTER_EFFECT = 0.2
"""The smallest reported change grows with this power of the strictness, as real tails are heavier than any model's."""


class Judge(Protocol):
    """The interface of a check. It learns from the history once, and can then judge any number of profiles."""

    def __init__(self, past: Past, policy: Policy) -> None: ...

    def judge(self, profile: Profile, tolerance: Tolerance) -> list[Finding]:
        """Gives at least one finding. `tolerance` holds this check's share of the false-alarm budget."""


class Baseline:
    """Holds what the checks learned from a history. That is most of the work, so one baseline judges many profiles."""

    def __init__(self, history: Sequence[Batch], policy: Policy, *, at: datetime, window: Window | None = None) -> None:
        # To the checks a watched batch is a failed one, so it teaches nothing.
        batches = without_reruns(
            [_with_fields(each.unwatched(), policy) for each in history[-policy.max_history :]], at
        )
        self.earlier_batches = batches
        """The history, without the attempts that this batch or another is a rerun of."""
        past = Past(batches, at, set(policy.ignore_dates))
        alike, self._excuse = comparable_past(past, policy, window or Window())
        if self._excuse:
            policy = policy.model_copy(update={"min_rows": None})
        self._policy, self._per_day = policy, past.newest(lambda profile: profile.rows != 0).schedule.per_day
        self._past = past
        # A partition's history is other partitions, which hold other rows.
        self._is_partition = window is not None or len({batch.partition for batch in batches[-DETAILED_BATCHES:]}) > 1
        self._judges: dict[str, Judge] = {}
        self._loads: dict[str, Loads] = {}
        tables = appended_tables(batches)
        for check in (CHECKS[name] for name in wanted_checks(policy)):
            if check.judge:
                read = alike if check.follows_calendar else past
                self._judges[check.name] = resolve_name(f"{__package__}.checks.{check.judge}")(read, policy)
                if tables:
                    self._loads[check.name] = Loads(check.name, tables, read, policy)

    def judge(
        self,
        profile: Profile,
        *,
        sensitivity: Literal["low", "medium", "high"] | None = None,
        only: Container[str] = CHECKS,
        strictness: float = 1,
    ) -> list[Finding]:
        """Gives at least one finding for each profile check that the policy wants, or for `only` some of them.

        `strictness` divides the chance of a false alarm.
        """
        policy, sensitivity = self._policy, sensitivity or self._policy.sensitivity
        profile = profile.with_fields(policy.ignore)
        if ignored := find_columns(policy.ignore, profile.columns):
            columns = {name: column for name, column in profile.columns.items() if name not in ignored}
            profile = profile.model_copy(update={"columns": columns})
        scale = Z_THRESHOLD_EFFECT_SCALE if policy.z_threshold else EFFECT_SCALES[sensitivity]
        shares = max(1, sum(CHECKS[name].share for name in self._judges))
        chance = FALSE_ALARMS[sensitivity] / shares / self._per_day / strictness
        budget = Tolerance(chance, scale * strictness**STRICTER_EFFECT, policy.z_threshold)
        profile = profile.model_copy(update={"periods": None}) if self._is_partition else profile
        by_period = ByPeriod.of(profile, self._past, policy)
        checks = (check for check in self._judges if check in only)
        return [finding for check in checks for finding in self._findings(check, profile, budget, by_period)]

    def _findings(self, check: str, profile: Profile, budget: Tolerance, by_period: ByPeriod | None) -> list[Finding]:
        tolerance = budget.part(CHECKS[check].share)
        findings = self._judges[check].judge(profile, tolerance)
        if check in self._loads:
            findings = self._loads[check].joined(findings, profile, tolerance)
        is_excused = self._past.on_ignored_date or (self._excuse is not None and CHECKS[check].follows_calendar)
        if by_period:
            findings = by_period.joined(check, findings, tolerance, excused=is_excused)
        findings = for_shape(check, after_reset(check, findings, profile, self._past), profile, self._past)
        if check == "volume" and not is_excused:
            findings += judge_age(profile, self._policy, self._past.at)
        findings = [excused(not_yet_adopted(finding, self._past), self._excuse) for finding in findings]
        if check not in profile.problems:
            return findings
        return [Finding.unknown(check, profile.problems[check]), *(f for f in findings if f.rule != "skipped")]


def _with_fields(batch: Batch, policy: Policy) -> Batch:
    profile = batch.profile.with_fields(policy.ignore).hiding(policy.named_private)
    return batch if profile is batch.profile else batch.model_copy(update={"profile": profile})


def judge(
    profile: Profile, history: Sequence[Batch], policy: Policy, *, at: datetime, window: Window | None = None
) -> list[Finding]:
    """Gives at least one finding for each profile check. The history holds comparable earlier batches, oldest first."""
    return Baseline(history, policy, at=at, window=window).judge(profile)
