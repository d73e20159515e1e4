"""Errors as they may be stored and sent. An engine's error can quote a cell, and ours never does."""

import sys
from typing import TYPE_CHECKING

from .wording import cause

if TYPE_CHECKING:
    from .settings.policy import Policy


class Unmeasurable(ValueError):
    """A table can't be measured as it was asked. The text is our own, and quotes no value of the table."""


class TryLater(Unmeasurable):
    """A table can't be measured now, but may be later, as when its server has gone silent or time has run out."""

    def __init__(self, cause: str, *, was_tried: bool) -> None:
        super().__init__(cause)
        self.was_tried = was_tried
        """False for a table that was passed over because of the trouble with another."""


def safe_cause(error: BaseException, policy: "Policy") -> str:
    """An exception in one line. Under a policy with private columns, another's text goes to stderr alone."""
    if not policy.private or isinstance(error, Unmeasurable):
        return cause(error)
    # Not through a logger, since Dagster can copy those into its event log.
    print(f"sentinel: {cause(error)}", file=sys.stderr)
    return f"{type(error).__name__}, whose text may quote a private value and is only in the step's stderr"
