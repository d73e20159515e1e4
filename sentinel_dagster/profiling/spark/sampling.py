"""The one sample that reaches the driver, bounded in rows and in bytes."""

import polars as pl

from ..partitions import rows_by_part
from ..scope import SEED
from ..tally import Tally
from .expressions import sampled
from .table import Table

MAX_TEXT_BYTES = 64 << 20
"""The sample passes through the driver's heap, which is the user's too."""


def samples_of(table: Table, tallies: list[Tally], text_bytes: list[int]) -> list[dict[str, pl.Series]]:
    """For each part. `text_bytes` is how much text a sample of all its rows would hold."""
    if not table.sampled or not any(tally.rows for tally in tallies):
        return [{} for _ in tallies]
    most_rows, most_bytes = table.scope.sample_rows(len(tallies)), MAX_TEXT_BYTES / len(tallies)
    shares = ", ".join(
        f"{min(most_rows / max(tally.rows, 1), most_bytes / max(size, 1))}d"
        for tally, size in zip(tallies, text_bytes, strict=True)
    )
    columns = {name: table.columns[name] for name in table.sampled}
    values = [f"{sampled(column, table.dtypes[name])} as {column}" for name, column in columns.items()]
    chosen = table.frame.where(f"rand({SEED}) < array({shares})[part]").selectExpr("part", *values)
    found = pl.DataFrame(chosen.toArrow())
    parts = rows_by_part(found["part"].to_numpy(), len(tallies))
    return [{name: found[column][rows] for name, column in columns.items()} for rows in parts]
