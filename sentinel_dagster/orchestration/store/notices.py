"""Lets a step send one message about the whole project, such as that its daily limit on scans was reached."""

import dagster as dg

from ...records.stored import Stored
from .events import as_metadata
from .reserved import OUTBOX, reserved_observation

NOTICE = "sentinel/notice"
EVERY_LOCATION = "sentinel/incidents"


class Notice(Stored):
    """A message that opens no incident. It goes to the channels that take summaries."""

    key: str
    """The message's id. Notices with the same key are sent only once."""
    asset: str
    """Any monitored asset, which tells the code location whose sensor is to send it, or else `EVERY_LOCATION`."""
    title: str
    text: str


def post_notice(instance: dg.DagsterInstance, notice: Notice) -> None:
    """Puts a notice into the outbox, where the alert sensor finds it."""
    instance.report_runless_asset_event(reserved_observation(OUTBOX, {NOTICE: as_metadata(notice)}))
