"""A judgement as it reached the sensor, which is what incidents are made from."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime

from ..records.finding import Finding
from ..records.judgement import Judgement
from ..records.settings.checks import CHECK_PREFIX

LATE = "late"
"""The `check` of a finding about late data. Dagster has no such check."""


@dataclass(frozen=True, kw_only=True)
class CheckEvent:
    judgement: Judgement
    seen_at: datetime
    series: str = ""
    """The partition key without its time dimension."""
    run_id: str | None = None
    """The id of the run that judged the batch. Messages wait for that run, since it may report more."""
    foreign: bool = False
    """Whether it comes from another tool's checks."""
    declared: bool = True
    """False for another tool's check that no definition declares, such as a dbt source test."""

    @property
    def by_check(self) -> dict[str, list[Finding]]:
        """The findings by their check's name in Dagster, so that a user's own "volume" is not taken for ours."""
        findings = defaultdict(list)
        for finding in self.judgement.findings:
            findings[finding.check if self.foreign else CHECK_PREFIX + finding.check].append(finding)
        return findings
