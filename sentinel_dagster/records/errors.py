"""Errors as they may be stored and sent. An engine's error can quote a cell, and ours never does."""

import sys
from typing import TYPE_CHECKING

from .wording import cause

if TYPE_CHECKING:
    from .settings.policy import Policy


class Unmeasurable(ValueError):
    """A table can't be measured as it was asked. The text is our own, and quotes no value of the table."""


def safe_cause(error: BaseException, policy: "Policy") -> str:
    """An exception in one line. Under a policy with private columns, another's text goes to stderr alone."""
    if not policy.private or isinstance(error, Unmeasurable):
        return cause(error)
    # Not through a logger, since Dagster can copy those into its event log.
    print(f"sentinel: {cause(error)}", file=sys.stderr)
    return f"{type(error).__name__}, whose text may quote a private value and is only in the step's stderr"
