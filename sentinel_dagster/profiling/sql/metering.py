"""How the engine asks whether it may scan a table, and reports what its statements cost."""

from contextvars import ContextVar
from typing import NamedTuple

from ...records.errors import Unmeasurable
from ...records.profile import NotScanned

HOW_TO_SCAN = 'Policy(scan="full") would measure every row.'


class Refusal(NamedTuple):
    """Why a table isn't scanned."""

    reason: str
    """A clause that follows "since"."""
    advice: str = HOW_TO_SCAN
    may_count: bool = True
    """Whether a cheap query may still count the rows of its partitions."""
    scanned_today: bool = False
    too_large: bool = False
    """Whether fewer of its rows might be allowed."""

    def recorded(self, sentence: str) -> NotScanned:
        """Gives the refusal as a profile stores it. `sentence` says what was read instead."""
        if self.advice is HOW_TO_SCAN:
            return NotScanned(reason=sentence, remedy="scan")
        return NotScanned(reason=f"{sentence} {self.advice}")


class OverLimit(Unmeasurable):
    """A statement was not run, since it would pass a limit on cost."""


class Meter:
    """The account of one table's queries. This one has no limit, and serves outside a Dagster step."""

    def reserve(self, size: int, passes: int = 2) -> Refusal | None:
        """Sets aside the cost of reading this many bytes so many times, or says why that isn't allowed."""
        return None

    def charge(self, size: int, seconds: float) -> None:
        """Records what one statement cost."""

    def note_timeout(self) -> None:
        """Records that a statement was stopped at `query_timeout`."""


METER: ContextVar[Meter] = ContextVar("meter", default=Meter())  # noqa: B039 (it holds no state)
