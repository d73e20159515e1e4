"""The options of the commands that cut a table file into batches."""

from dataclasses import dataclass, fields
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from .options import option_group

if TYPE_CHECKING:
    import polars as pl

    from ..backtest.periods import Period

_DAY = click.DateTime(["%Y-%m-%d"])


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

        file = read_table(path, encoding=self.encoding, time_format=self.time_format)
        times = row_times(file, self.time_column, self.time_format, self.timezone)
        return between(file.table, times, self.since and self.since.date(), self.until and self.until.date())

    def periods(self, path: Path) -> dict[datetime, "pl.DataFrame"]:
        """The rows of each period, by its start."""
        from ..backtest.periods import split

        return split(*self.rows(path), self.period or "day")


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
