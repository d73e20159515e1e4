"""The options of the commands that cut a table file into batches."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from datetime import datetime
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    import polars as pl

    from ..backtest.periods import Period

_DAY = click.DateTime(["%Y-%m-%d"])
_OPTIONS = [
    click.option("--time-column", metavar="NAME", help="Holds each row's time. Default: the only such column."),
    click.option(
        "--period", type=click.Choice(["hour", "day", "week", "month"]), help="One batch's length. Default: day."
    ),
    click.option("--timezone", metavar="ZONE", help="Whose calendar cuts the periods. Default: the column's, or UTC."),
    click.option("--since", type=_DAY, metavar="DATE", help="The first day to use, as 2024-01-31."),
    click.option("--until", type=_DAY, metavar="DATE", help="The last day to use."),
    click.option("--time-format", metavar="FORMAT", help="How dates are spelt where that is unclear, as %d/%m/%Y."),
    click.option("--encoding", metavar="NAME", help="Of a CSV file. Default: utf-8."),
]


@dataclass(frozen=True)
class FileOptions:
    """How to read a file. `None` stands for an option that was not given."""

    time_column: str | None
    period: "Period | None"
    timezone: str | None
    since: datetime | None
    until: datetime | None
    time_format: str | None
    encoding: str | None

    @property
    def given(self) -> list[str]:
        return ["--" + field.name.replace("_", "-") for field in fields(self) if getattr(self, field.name)]

    def rows(self, path: Path) -> tuple["pl.DataFrame", "pl.Series"]:
        """The rows that were asked for, in the order of time, and each one's time."""
        from ..backtest.periods import between, row_times
        from ..backtest.table_files import read_table

        table = read_table(path, encoding=self.encoding or "utf-8", time_format=self.time_format)
        times = row_times(table, self.time_column, self.time_format, self.timezone)
        return between(table, times, self.since and self.since.date(), self.until and self.until.date())


def file_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the options, and passes them on as `options: FileOptions`."""

    @wraps(command)
    def with_options(**others: Any) -> None:
        options = FileOptions(**{field.name: others.pop(field.name) for field in fields(FileOptions)})
        command(options=options, **others)

    decorated: Callable[..., None] = with_options
    for option in reversed(_OPTIONS):
        decorated = option(decorated)
    return decorated
