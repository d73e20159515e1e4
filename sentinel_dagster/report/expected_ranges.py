"""Expected ranges for the batches that were never judged, such as seeded ones."""

from collections.abc import Sequence

from ..records.batch import Batch
from ..records.settings.checks import PROFILE_CHECKS
from ..records.settings.policy import Policy

_DRAWN = ("volume", "nulls", "metrics")


def with_ranges(batches: Sequence[Batch], policy: Policy) -> list[Batch]:
    """Each such batch gets what the ones before it led to expect. It alerted nobody, so it is never marked."""
    from ..detection import Baseline

    skipped = [check for check in PROFILE_CHECKS if check not in _DRAWN or check in policy.skip]
    drawn, filled = policy.overridden_by(Policy(skip=skipped)), list(batches)
    for place, batch in enumerate(batches[:-1]):  # The newest says how the asset is now, and stays as it is.
        if not batch.findings:
            found = Baseline(batches[:place], drawn, at=batch.at, window=batch.window).judge(batch.profile)
            unmarked = tuple(finding.model_copy(update={"status": "pass", "severity": None}) for finding in found)
            filled[place] = batch.model_copy(update={"findings": unmarked})
    return filled
