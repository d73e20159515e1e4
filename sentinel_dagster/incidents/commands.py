"""Works out what an alert offers to accept, and the shell commands that do so."""

import shlex
from collections.abc import Iterable, Iterator

from ..records.alerts.incident import FailedBatch, Failure
from ..records.settings.checks import accepted_as, check_named

MAX_COMMANDS = 20

AcceptOptions = dict[str, str]
"""The arguments of `accept`, by name."""


def each_finding(batches: Iterable[tuple[Failure, FailedBatch]]) -> Iterator[AcceptOptions]:
    """Yields the options that accept one finding and no other."""
    for failure, batch in batches:
        # The finding that counts the rest has no column, and its options would accept every one.
        for finding in (
            f for f in batch.findings if f.status == "fail" and f.rule != "more" and is_acceptable(failure)
        ):
            # Where one of our own metrics is all that fails, the check's name is enough.
            is_alone = len(batch.findings) == 1 and finding.check != "metrics" and not finding.column
            name = accepted_as(finding)
            column = None if is_alone and name == finding.metric else name
            yield _options(failure, column=column, partition=None if failure.origin else batch.partition)


def each_flagged_partition(failures: Iterable[Failure]) -> Iterator[AcceptOptions]:
    """Yields the options that accept a partition which still holds flagged data: its one check, or all of it."""
    flagged: dict[tuple[str, str], AcceptOptions] = {}
    for failure in (failure for failure in failures if is_acceptable(failure) and not failure.latest.unmeasured):
        for partition in sorted(failure.flagged):
            options = _options(failure, asset=failure.asset, partition=partition)
            if flagged.setdefault((failure.asset, partition), options) != options:
                flagged[failure.asset, partition].pop("check", None)
    yield from flagged.values()


def accept_commands(choices: Iterable[AcceptOptions]) -> list[str]:
    """Gives the first few commands, each once."""
    return list(dict.fromkeys(map(_command, choices)))[:MAX_COMMANDS]


def is_acceptable(failure: Failure) -> bool:
    """Says whether a person can accept a failure: its check is one of ours that allows it, and still exists."""
    check = check_named(failure.check)
    return check is not None and check.acceptable and failure.ending != "removed"


def _options(failure: Failure, **more: str | None) -> AcceptOptions:
    options = {"asset": failure.blamed, "check": failure.latest.findings[0].check, **more}
    return {name: value for name, value in options.items() if value is not None}


def _command(options: AcceptOptions) -> str:
    asset = _quoted(options["asset"])
    flags = [f"--{name} {_quoted(value)}" for name, value in options.items() if name != "asset"]
    return " ".join(["sentinel accept", *([*flags, "--", asset] if asset.startswith("-") else [asset, *flags])])


def _quoted(text: str) -> str:
    """Quotes for a shell. What can't be printed is spelt in bytes, as bash and zsh read them, to stay on one line."""
    if text.isprintable():
        return shlex.quote(text)
    return "$'" + "".join(f"\\x{byte:02x}" for byte in text.encode(errors="replace")) + "'"
