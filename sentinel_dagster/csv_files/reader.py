"""Finds the table in a CSV file: its separator, its header under any title, and its rows above any total."""

import io
import json
import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import polars as pl
import pyarrow as pa
import pyarrow.csv

from ..records.profile import Notation
from ..records.wording import counted
from .column_types import Warn, notation_of, typed

MAX_BYTES = 2_000_000_000
MAX_ROW_BYTES = 16 * 2**20
HEADER_WITHIN_ROWS = 100

_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
_TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt)( \(.*\))?:?", re.IGNORECASE)
_DATE = re.compile(r"\d{1,4}([-/.])\d\d?\1\d{1,4}")

log = logging.getLogger(__name__)


class FileTable(NamedTuple):
    table: pl.DataFrame
    row_numbers: pl.Series
    """The number of each row in the file, counted from 1 as a spreadsheet does."""
    notations: Mapping[str, Notation | None] = {}
    """How each column's numbers or times were written."""


def read_csv(
    path: Path,
    *,
    encoding: str | None = None,
    time_format: str | None = None,
    max_bytes: int = MAX_BYTES,
    warn: Warn = log.warning,
) -> FileTable:
    """Reads the whole file, also as .gz, .bz2 or .zst, or raises a `ValueError` that names the cause.

    `warn` is told what was skipped or assumed. Its messages, and the errors, may quote a cell.
    """
    content = _as_utf8(path, encoding, max_bytes)
    separator, width = _separator_and_width(content[: 2**20])
    rows, ragged = _parse(content, separator, width)
    if not ragged and "\n" in rows[-1, -1] and not content.rstrip().endswith(b'"'):
        raise ValueError(f"Row {rows.height:,} of {path} opens a quote that is never closed.")
    numbers = pl.int_range(1, rows.height + len(ragged) + 1, eager=True)
    rows = rows.select(pl.all().str.strip_chars().replace("", None), row=numbers.filter(~numbers.is_in(list(ragged))))
    rows = rows.filter(pl.any_horizontal(pl.exclude("row").is_not_null()))
    if rows.is_empty():
        raise ValueError(f"{path} is empty.")

    # A title fills fewer cells than the header does. Only a saved index leaves the first name empty.
    filled = [sum(map(bool, row[1:width])) for row in rows.head(HEADER_WITHIN_ROWS).rows()]
    header = next(index for index, count in enumerate(filled) if count >= 0.75 * max(filled))
    *names, header_row = rows.row(header)
    if header_row > 1:
        warn(f"Skipped {counted(header_row - 1, 'row')} above the header of {path.name!r}.")
    if 0 < len(dates := [name for name in names if _DATE.match(name or "")]) < 3:  # More are a column for each day.
        warn(f"Row {header_row:,} is read as the header, though it holds {dates[0][:40]!r}. Does the file lack one?")
    for number, row in ragged.items():
        if number > header_row and row.text.strip(f" \t`{separator}"):
            raise ValueError(
                f"Row {number:,} of {path} has {counted(row.actual_columns, 'cell')}, and the header has {width}: "
                f"{row.text[:80]!r}. Is the file cut short, or a quote missing?"
            )
    *cells, numbers = _without_units_and_total(rows[header + 1 :], warn)
    text = _by_unique_name(names, cells)
    table = typed(text, numbers, separator, time_format, warn)
    return FileTable(table, numbers, {column.name: notation_of(text[column.name], column) for column in table})


def _as_utf8(path: Path, encoding: str | None, max_bytes: int) -> bytes:
    with pa.input_stream(path.open("rb"), compression=_COMPRESSIONS.get(path.suffix.lower())) as file:
        content = file.read(max_bytes + 1)
    if len(content) > max_bytes:
        raise ValueError(f"{path} holds more than {max_bytes:,} bytes. Save it as Parquet.")
    encoding = encoding or json.detect_encoding(content)
    try:
        text = io.TextIOWrapper(io.BytesIO(content), encoding).read()
    except (UnicodeError, LookupError):
        raise ValueError(f"{path} is not {encoding} text. Name its encoding, such as --encoding cp1252.") from None
    return unicodedata.normalize("NFC", text.removeprefix("\ufeff").rstrip("\n") + "\n").encode()


def _separator_and_width(start: bytes) -> tuple[str, int]:
    """Picks the separator that cuts the most rows into the same number of cells, and gives that number too."""
    start = b"\n".join(start.split(b"\n")[:HEADER_WITHIN_ROWS]).decode(errors="ignore").encode() + b"\n"
    shapes = Counter((mark, row.actual_columns) for mark in ",;\t|" for row in _parse(start, mark, 1)[1].values())
    return max(shapes, key=lambda shape: (shapes[shape], shape[1]), default=(",", 1))


def _parse(content: bytes, separator: str, width: int) -> tuple[pl.DataFrame, dict[int, pyarrow.csv.InvalidRow]]:
    """Parses the rows that have `width` cells as text, and gives the other rows by their number."""
    positions, ragged = [str(position) for position in range(width)], {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        ragged[row.number] = row
        return "skip"

    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(content),
            pyarrow.csv.ReadOptions(column_names=positions, block_size=MAX_ROW_BYTES, use_threads=False),
            pyarrow.csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=set_aside
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(positions, pa.large_string())),
        )
    except pa.ArrowInvalid as error:
        raise ValueError(f"The file has a row of over {MAX_ROW_BYTES // 2**20} MB, or an unclosed quote.") from error
    return pl.DataFrame(table), ragged


def _without_units_and_total(rows: pl.DataFrame, warn: Warn) -> pl.DataFrame:
    if rows.height < 3:
        return rows
    first, second = ([cell for cell in rows.row(index)[:-1] if cell] for index in (0, 1))
    if len(first) < len(second) and not re.search(r"\d", "".join(first)) and re.search(r"\d", "".join(second)):
        warn(f"Skipped the row below the header, which looks like units: {first[:5]!r}.")
        rows = rows[1:]
    labels = ((column, column[-1]) for column in rows.drop("row"))
    if any(_TOTAL.fullmatch(label or "") and (column == label).sum() == 1 for column, label in labels):
        warn("Skipped the last row, which is a total.")
        rows = rows[:-1]
    return rows


def _by_unique_name(names: list[str | None], cells: list[pl.Series]) -> dict[str, pl.Series]:
    columns: dict[str, pl.Series] = {}
    for position, (name, column) in enumerate(zip(names, cells, strict=True), start=1):
        if name or column.count():  # A separator at the end of each line makes no column.
            name = name or f"column {position}"
            columns[f"{name} ({position})" if name in columns else name] = column
    return columns
