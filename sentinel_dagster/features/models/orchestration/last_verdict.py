"""Finds what was said of a model since its training: the last verdict, and the last acceptance."""

from contextlib import suppress

from pydantic import Field

from ....orchestration.store.events import JUDGEMENT, stored_in
from ....records.batch import Acceptance
from ....records.judgement import Judgement
from ....records.stored import Stored, UnreadableRecord
from ....records.verdict import Verdict, verdict_in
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
    for event in model.observations(after=training):
        newest = max(newest, event.storage_id)
        if event.storage_id <= last.read_until:
            break
        with suppress(UnreadableRecord):
            judgement = stored_in(event, JUDGEMENT, Judgement)
            # A check in a run only repeats an acceptance. The act itself is outside any run.
            if judgement and judgement.acceptance and not event.run_id:
                accepted = {"accepted_at": event.storage_id, "acceptance": judgement.acceptance, "state": None}
                return last.model_copy(update={**accepted, "read_until": newest})
            carrier = next((f for f in judgement.findings if "bookmark" in f.evidence), None) if judgement else None
            if carrier and last.verdict is None:
                stored = LastVerdict.unpack(carrier.evidence["bookmark"])
                if stored.training == training:  # The check of an earlier training may end late.
                    last = stored.model_copy(update={"verdict": verdict_in([carrier])})
    return last.model_copy(update={"read_until": newest})
