"""Makes errors safe to store and send. An engine's error can quote a cell, and ours never does."""

import re
import sys
from typing import TYPE_CHECKING

from .personal import MASK, without_personal
from .wording import cause

if TYPE_CHECKING:
    from .settings.policy import Policy

MAX_LENGTH = 600

_NAMES_NO_VALUE = (
    r"\b(columns?|field|table|view|relation|schema|database|dataset|catalog|function|d?type|role|file|directory|path|"
    r"host|server at|port|line|errno|error|code|status|name|named|attribute|resource|option|mean|find|near|has it)"
)
_QUOTED = r"""(?<!\w)b?('.*?('(?!\w)|$)|".*?("(?!\w)|$)|`.*?(`|$))"""
_LONG_NUMBER = r"(?<![\w.:/-])-?(\d{4,}(\.\d+)?|\d+\.\d{2,})(?![\w/-]|\.\d)"
_POSSIBLE_VALUE = re.compile(
    rf"(?P<kept>{_NAMES_NO_VALUE}:? ({_QUOTED}|\d+)|^(\w+: )?\d+|`[a-z]\d+`|`str`)|{_QUOTED}|{_LONG_NUMBER}|"
    r"((?<=value: )|(?<=values: )|(?<=got: )|(?<=record: )|(?<=row: )).+",
    re.IGNORECASE,
)
"""Engines put a cell in quotes or after "value:". What follows a word such as "column" is a name, and is kept."""


class Unmeasurable(ValueError):
    """A table can't be measured as it was asked. The text is our own, and quotes no value of the table."""


class TryLater(Unmeasurable):
    """A table can't be measured now, but may be later, as when its server has gone silent or time has run out."""

    def __init__(self, cause: str, *, was_tried: bool) -> None:
        super().__init__(cause)
        self.was_tried = was_tried
        """False for a table that was passed over because of the trouble with another."""


def safe_cause(error: BaseException, policy: "Policy") -> str:
    """Gives an exception in one line, without the cells that it may quote.

    Under a policy that names private columns, none of an engine's text is trusted, and it goes to stderr alone.
    """
    if isinstance(error, Unmeasurable):
        return " ".join(str(error).split())[:MAX_LENGTH].rstrip(": .")
    if not policy.private:
        return cause(error) if isinstance(error, OSError | ImportError) else without_values(cause(error))
    # Not through a logger, since Dagster can copy those into its event log.
    print(f"sentinel: {without_values(cause(error))}", file=sys.stderr)
    return f"{type(error).__name__}, whose text may quote a private value and is only in the step's stderr"


def without_values(text: str) -> str:
    """Masks the quoted text, the long numbers and whatever looks personal in an error's text."""
    return without_personal(_POSSIBLE_VALUE.sub(lambda match: match["kept"] or MASK, text))
