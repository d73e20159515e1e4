"""What was said of a model since its training: the last verdict, and the last acceptance."""

from contextlib import suppress
from dataclasses import dataclass, replace

import dagster as dg

from ....orchestration.store.events import JUDGEMENT, newest_first, stored_in
from ....records.batch import Acceptance
from ....records.finding import Finding
from ....records.judgement import Judgement
from ....records.stored import Stored, UnreadableRecord
from ....records.verdict import Verdict, verdict_in
from .versions import Versions


class VerdictCursor(Stored):
    """Kept with each verdict, so that the next one reads only what came after, however old the model is."""

    training: int = 0
    """A storage id, as are the next two."""
    read_until: int = 0
    accepted_at: int | None = None
    acceptance: Acceptance | None = None
    state: str | None = None
    """Of the assets above, when the verdict was given."""

    def kept_in(self, finding: Finding) -> Finding:
        return finding.model_copy(update={"evidence": {**finding.evidence, "bookmark": self.pack()}})


@dataclass(frozen=True)
class LastVerdict:
    bookmark: VerdictCursor
    verdict: Verdict | None = None


def last_verdict(model: Versions, training: int) -> LastVerdict:
    since = model.events._replace(after_storage_id=training)
    past, newest = LastVerdict(VerdictCursor(training=training)), 0
    for event in newest_first(model.instance.fetch_observations, since, page=5):
        newest = max(newest, event.storage_id)
        if event.storage_id <= past.bookmark.read_until:
            break
        with suppress(UnreadableRecord):
            if acceptance := _acceptance_in(event):
                past = _with(past, accepted_at=event.storage_id, acceptance=acceptance, state=None)
                break
            if past.verdict is None:
                past = _recorded_in(event, training) or past
    return _with(past, read_until=newest)


def _with(past: LastVerdict, **fields: object) -> LastVerdict:
    return replace(past, bookmark=past.bookmark.model_copy(update=fields))


def _acceptance_in(event: dg.EventLogRecord) -> Acceptance | None:
    """A check in a run only repeats an acceptance. The act itself is outside any run."""
    judgement = None if event.run_id else stored_in(event, JUDGEMENT, Judgement)
    return judgement.acceptance if judgement else None


def _recorded_in(event: dg.EventLogRecord, training: int) -> LastVerdict | None:
    """None too for a verdict on an earlier training, whose check ended late."""
    judgement = stored_in(event, JUDGEMENT, Judgement)
    carrier = next((f for f in (judgement.findings if judgement else ()) if "bookmark" in f.evidence), None)
    if carrier and (bookmark := VerdictCursor.unpack(carrier.evidence["bookmark"])).training == training:
        return LastVerdict(bookmark, verdict_in([carrier]))
    return None
