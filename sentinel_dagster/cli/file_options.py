"""Defines the options of the commands that cut a table file into batches."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from datetime import date, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from .options import option_group
from .terminal import show_on_stderr

if TYPE_CHECKING:
    import polars as pl

    from ..backtest.periods import Period, Periods, RowTimes

_DAY = click.DateTime(["%Y-%m-%d"])


@dataclass(frozen=True)
class FileOptions:
    """The options for reading a table file. `None` stands for one that was not given."""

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

    @property
    def days(self) -> tuple[date | None, date | None]:
        return self.since and self.since.date(), self.until and self.until.date()

    def rows(self, path: Path, warn: Callable[[str], None] = show_on_stderr) -> tuple["pl.DataFrame", "RowTimes"]:
        """Reads all of the file's rows, and each one's time."""
        from ..backtest.periods import row_times
        from ..backtest.table_files import read_table

        file = read_table(path, encoding=self.encoding, time_format=self.time_format, warn=warn)
        return file.table, row_times(file, self.time_column, self.time_format, self.timezone, warn)

    def periods(self, path: Path, warn: Callable[[str], None] = show_on_stderr) -> "Periods":
        from ..backtest.periods import split

        return split(*self.rows(path, warn), self.period or "day", *self.days, warn)


file_options = option_group(
    "options",
    FileOptions,
    click.option("--time-column", metavar="NAME", help="Holds each row's time. Default: the only such column."),
    click.option(
        "--period", type=click.Choice(["hour", "day", "week", "month"]), help="One batch's length. Default: day."
    ),
    click.option("--timezone", metavar="ZONE", help="Whose calendar cuts the periods. Default: the column's, or UTC."),
    click.option("--since", type=_DAY, metavar="DATE", help="The first day to use, as 2024-01-31."),
    click.option("--until", type=_DAY, metavar="DATE", help="The last day to use."),
    click.option("--time-format", metavar="FORMAT", help="How dates are spelt where that is unclear, as %d/%m/%Y."),
    click.option("--encoding", metavar="NAME", help="Of a CSV file. Default: UTF-8, or its byte-order mark."),
)
