"""Finds what was said of a model since its training: the last verdict, and the last acceptance."""

from collections import Counter
from contextlib import suppress

from pydantic import Field

from ....orchestration.store.events import JUDGEMENT, stored_in
from ....records.batch import Acceptance
from ....records.judgement import Judgement
from ....records.stored import Stored, UnreadableRecord
from .. import CHECK
from ..records import Verdict, verdict_in
from .versions import Versions


class LastVerdict(Stored):
    """Where a model's events were read to. Each verdict keeps it, so that the next reads only what came after."""

    training: int = 0
    """A storage id, as are the next two."""
    read_until: int = 0
    accepted_at: int | None = None
    acceptance: Acceptance | None = None
    state: str | None = None
    """Of the assets above, when the verdict was given."""
    verdict: Verdict | None = Field(default=None, exclude=True)


def last_verdict(model: Versions, training: int) -> LastVerdict:
    last, newest = LastVerdict(training=training), 0
    withdrawals: Counter[int | None] = Counter()  # By batch, those whose acceptance is still to be met.
    for event in model.observations(after=training):
        newest = max(newest, event.storage_id)
        if event.storage_id <= last.read_until:
            break
        with suppress(UnreadableRecord):
            if (judgement := stored_in(event, JUDGEMENT, Judgement)) is None:
                continue
            batch, acceptance = judgement.storage_id, judgement.acceptance
            if judgement.withdraws:
                last = LastVerdict(training=training)
                withdrawals[batch] += 1
            elif acceptance is None or event.run_id:  # A check in a run only repeats an acceptance.
                if last.verdict is None and not withdrawals:  # Else its bookmark may hold what was withdrawn.
                    last = _bookmarked(judgement, training) or last
            elif withdrawals[batch]:
                withdrawals[batch] -= 1
            elif acceptance.check in (None, CHECK) and acceptance.column is None:
                accepted = {"accepted_at": event.storage_id, "acceptance": acceptance, "state": None}
                return last.model_copy(update={**accepted, "read_until": newest})
    return last.model_copy(update={"read_until": newest})


def _bookmarked(judgement: Judgement, training: int) -> LastVerdict | None:
    carrier = next((finding for finding in judgement.findings if "bookmark" in finding.evidence), None)
    if carrier is None:
        return None
    stored = LastVerdict.unpack(carrier.evidence.get("bookmark"))
    # The check of an earlier training may end late.
    return stored.model_copy(update={"verdict": verdict_in([carrier])}) if stored.training == training else None
