"""The messages that report and raise no alarm: one run's summary, and the project's."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from ..records.alerts.notification import Notification
from ..records.judgement import Judgement
from ..records.settings.checks import CHECK_PREFIX
from ..records.wording import counted, listed
from .message import Link, cut

MAX_OPEN = 5


class RunSummary(NamedTuple):
    """What a feature has to say of one run, and the check that the message links to."""

    check: str
    heading: str
    notes: Sequence[str]


def run_notification(summary: RunSummary, judgement: Judgement, link: Link, now: datetime) -> Notification:
    """Makes the message for a run's summary."""
    name, url = (
        f"{summary.check}-{judgement.asset}-{judgement.run_id}",
        link(judgement.asset, CHECK_PREFIX + summary.check),
    )
    return Notification.for_summary(
        name, judgement.asset, now, summary.heading, summary.notes, url=url, run_id=judgement.run_id
    )


def project_summary(
    *,
    name: str,
    now: datetime,
    since: datetime,
    measured: Mapping[str, str],
    open_incidents: Sequence[Notification],
    endings: Sequence[str],
    feature_lines: Sequence[str],
    problems: Sequence[str],
    url: str | None,
    spending: Sequence[str] = (),
    doubts: Sequence[str] = (),
) -> Notification:
    """Words the state of a project, and what has happened in it since a time.

    `measured` gives each asset's coverage, `doubts` what else isn't healthy, and `endings` how each incident ended.
    """
    unchecked = [asset for asset, how in measured.items() if how == "none"]
    partly = sum(how in ("counts", "schema") for how in measured.values())
    coverage = f"{len(measured) - len(unchecked):,} of {counted(len(measured), 'asset')} measured"
    coverage += f", {partly:,} of them only by counts or schema" if partly else ""
    coverage += f"; {len(unchecked):,} unchecked: {listed(unchecked, 3)}." if unchecked else "."
    ended = f"{counted(len(endings), 'incident')} ended {period_since(since)}" + (
        f": {tally(endings)}." if endings else "."
    )
    heading = f"Summary: {counted(len(open_incidents), 'open incident') if open_incidents else 'no open incident'}"
    notes, entries = (
        (*problems, coverage, *doubts, ended, *spending, *feature_lines),
        cut("entries", open_incidents, MAX_OPEN),
    )
    return Notification.for_summary(name, "sentinel/incidents", now, heading, notes, url=url, **entries)


def period_since(since: datetime) -> str:
    """Words the time that a summary covers."""
    return f"since {since.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def tally(outcomes: Iterable[str]) -> str:
    """Counts outcomes in words, such as "3 met and 1 missed"."""
    return listed(f"{count:,} {what}" for what, count in Counter(outcomes).items())
