"""Judges each reference and each matching total of a batch."""

from ....records.finding import Finding
from ....records.profile import Profile
from ....records.settings.policy import Policy
from ...findings import passed, skipped
from ...history import Past
from ...stats.expectation import Tolerance
from .orphans import judge_orphans
from .totals import judge_total


class References:
    def __init__(self, past: Past, policy: Policy) -> None:
        self._past = Past(past.unfiltered, past.at).detailed

    def judge(self, profile: Profile, tolerance: Tolerance) -> list[Finding]:
        if profile.references is None:
            why = "The table is empty" if profile.rows == 0 else "The table's rows weren't read in a database"
            return [skipped("references", f"{why}, so it wasn't compared with other tables.")]
        findings = [
            *(judge_orphans(each, self._past) for each in profile.references if each.retry_on is None),
            *filter(None, (judge_total(each, self._past) for each in profile.totals)),
        ]
        # The first finding is the sentence of a check that passes.
        findings.sort(key=lambda finding: finding.rule in ("history", "excused"))
        return findings or [passed("references", "none", "No reference to another table, or matching total, is known")]
