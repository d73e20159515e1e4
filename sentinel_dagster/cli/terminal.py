"""Prints to the terminal so that users' text stays text, with no markup read and no escape code let through."""

import json
import os
import sys
from collections.abc import Iterable, Iterator
from functools import cache, partial
from typing import TextIO, TypeVar

import click
from pydantic_core import to_jsonable_python
from rich import box
from rich.console import Console, RenderableType
from rich.progress import track
from rich.table import Table
from rich.text import Text

from ..records.finding import Finding
from ..records.wording import printable

T = TypeVar("T")

GATE_FAILED = 2
"""The exit status of a command whose gate failed, such as a breached budget."""

_SEVERITY_STYLES = {"LOW": "dim", "MEDIUM": "yellow", "HIGH": "red", "CRITICAL": "bold red"}


def text(value: object, style: str = "") -> Text:
    """Makes any value safe to print. Use it for all that a user may have named."""
    return Text(printable(value), style)


def severity_text(severity: str | None) -> Text:
    return text(severity or "", _SEVERITY_STYLES.get(severity or "", ""))


def table(*headers: str, rows: Iterable[Iterable[object]], numbers: Iterable[str] = ()) -> Table:
    """Builds a table whose cells are safe to print. The columns named in `numbers` align right."""
    shown = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for header in headers:
        shown.add_column(text(header), justify="right" if header in numbers else "left", overflow="fold")
    for row in rows:
        shown.add_row(*(cell if isinstance(cell, Text) else text(cell) for cell in row))
    return shown


def show(*parts: RenderableType) -> None:
    """Prints each part to stdout, on its own lines. A plain string is made safe, and is not wrapped."""
    for part in parts:
        _console().print(text(part) if isinstance(part, str) else part, soft_wrap=isinstance(part, str | Text))


def show_on_stderr(message: str) -> None:
    """Prints a message to stderr, with its control characters spelt out."""
    click.echo("\n".join(map(printable, message.split("\n"))), err=True)


def with_progress(label: str, items: Iterable[T], total: int | None = None) -> Iterator[T]:
    """Yields the items while it draws a progress bar on stderr, if that is a terminal."""
    console = Console(stderr=True)
    yield from track(items, label, total=total, console=console, transient=True, disable=not console.is_terminal)


def finding_json(finding: Finding) -> dict[str, object]:
    """Converts a finding to JSON, with only the fields whose form stays the same between releases."""
    about = {"check", "rule", "status", "severity", "column", "segment", "where", "predicate", "query"}
    numbers = {"metric", "value", "expected", "low", "high"}
    return finding.model_dump(include=about | numbers) | {"message": finding.message}


def show_json(value: object) -> None:
    print(json.dumps(plain_json(value), indent=2), file=reserve_stdout(), flush=True)


def plain_json(value: object) -> object:
    """Converts a value, with its records and times, to strict JSON types. NaN and infinity become null."""
    loose = json.dumps(value, default=partial(to_jsonable_python, fallback=str))
    return json.loads(loose, parse_constant=lambda _: None)


@cache
def reserve_stdout() -> TextIO:
    """Gives the real stdout, and sends all else that writes there (users' definitions, a JVM) to stderr."""
    sys.stdout.flush()
    reserved = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    return reserved


@cache
def _console() -> Console:
    # In a pipe or a CI log, rich's 80 columns would break the sentences that people search for.
    return Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 200)
