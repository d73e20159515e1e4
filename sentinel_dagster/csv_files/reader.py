"""Finds the table in a CSV file as people save it: any common separator, a title above, a total below."""

import csv
import io
import logging
import re
import unicodedata
from collections import Counter
from itertools import islice
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.csv

from ..records.wording import counted

MAX_CHARACTERS = 2_000_000_000
MAX_ROW_BYTES = 16 * 2**20
HEADER_WITHIN_ROWS = 100

_SEPARATORS = ",;\t|"
_TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt):?", re.IGNORECASE)

log = logging.getLogger(__name__)


def read_cells(path: Path, encoding: str) -> pl.DataFrame:
    """Every column as trimmed text, with null for an empty cell."""
    text = _read_text(path, encoding)
    if not text.strip():
        raise ValueError(f"{path} is empty.")
    separator, header, lines_above, body_start = _find_header(text)
    cells = _parse(text[body_start:], separator, len(header), path)
    cells = cells.select(pl.all().str.strip_chars().replace("", None)).filter(pl.any_horizontal(pl.all().is_not_null()))
    if lines_above:
        log.warning(f"Skipped {counted(lines_above, 'line')} above the header of {path.name!r}.")
    return _named(_without_units_and_total(cells), header)


def _read_text(path: Path, encoding: str) -> str:
    source = pa.input_stream(path) if path.is_file() else path.open("rb")  # Arrow unpacks .gz, .bz2 and .zst.
    try:
        with io.TextIOWrapper(source, encoding) as file:
            pieces = list(islice(iter(lambda: file.read(1_000_000), ""), MAX_CHARACTERS // 1_000_000 + 1))
    except UnicodeError:
        raise ValueError(
            f"{path} is not {encoding} text. Name its encoding, such as --encoding cp1252 or --encoding utf-16."
        ) from None
    except LookupError:
        raise ValueError(f"There is no encoding {encoding!r}.") from None
    if sum(map(len, pieces)) > MAX_CHARACTERS:
        raise ValueError(f"{path} holds more than {MAX_CHARACTERS:,} characters. Save it as Parquet.")
    return unicodedata.normalize("NFC", "".join(pieces).removeprefix("\ufeff"))


def _find_header(text: str) -> tuple[str, list[str], int, int]:
    """The separator, the names, how many lines precede them, and where the rows start."""
    lines = io.StringIO(text[:MAX_ROW_BYTES]).readlines(2**20)
    readings = {separator: _first_rows(lines, separator) for separator in _SEPARATORS}
    separator = max(readings, key=lambda candidate: _regularity(readings[candidate]))
    rows = readings[separator]
    if not rows:
        raise ValueError("The file has no header row. Is it a CSV file?")
    # A title fills fewer cells than the header does. Only a saved index leaves the first name empty.
    width = _usual_width(rows)
    filled = [sum(map(bool, cells[1:])) if len(cells) == width else -1 for cells, _, _ in rows]
    position = next(index for index, count in enumerate(filled) if count >= 0.75 * max(filled))
    header, first_line, end_line = rows[position]
    return separator, header, first_line, sum(map(len, lines[:end_line]))


def _first_rows(lines: list[str], separator: str) -> list[tuple[list[str], int, int]]:
    """The cells of each row that has any, with the range of its lines."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, start = [], 0
    try:
        for row in islice(reader, HEADER_WITHIN_ROWS):
            if any(cells := [cell.strip() for cell in row]):
                rows.append((cells, start, reader.line_num))
            start = reader.line_num
    except csv.Error:  # A cell longer than the csv module allows: the rows before it are enough.
        pass
    return rows


def _usual_width(rows: list[tuple[list[str], int, int]]) -> int:
    return Counter(len(cells) for cells, _, _ in rows).most_common(1)[0][0] if rows else 0


def _regularity(rows: list[tuple[list[str], int, int]]) -> tuple[int, int]:
    width = _usual_width(rows)
    return (sum(len(cells) == width for cells, _, _ in rows), width) if width > 1 else (0, 0)


def _parse(body: str, separator: str, width: int, path: Path) -> pl.DataFrame:
    positions = [str(position) for position in range(width)]
    ragged = []

    def skip_if_blank(row: pyarrow.csv.InvalidRow) -> str:
        if not row.text.strip(f" \t`{separator}"):
            return "skip"
        ragged.append(row)
        return "error"

    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(body.encode() or b"\n"),
            pyarrow.csv.ReadOptions(column_names=positions, block_size=MAX_ROW_BYTES, use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True, invalid_row_handler=skip_if_blank),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(positions, pa.large_string())),
        )
    except pa.ArrowInvalid as error:
        if not ragged:
            raise ValueError(f"{path} has a row of over {MAX_ROW_BYTES // 2**20} MB, or an unclosed quote.") from error
        row = ragged[0]
        raise ValueError(
            f"Row {row.number:,} of {path} has {counted(row.actual_columns, 'cell')}, and the header has {width}: "
            f"{row.text[:80]!r}. Is the file cut short, or does a value with {separator!r} lack its quotes?"
        ) from None
    if table.num_rows and "\n" in table.column(width - 1)[-1].as_py() and not body.rstrip().endswith('"'):
        raise ValueError(f"Row {table.num_rows:,} of {path} opens a quote that is never closed.")
    return pl.DataFrame(table)


def _without_units_and_total(cells: pl.DataFrame) -> pl.DataFrame:
    if cells.height < 3:
        return cells
    first, second, last = ([cell for cell in cells.row(index) if cell] for index in (0, 1, -1))
    if len(first) < len(second) and not re.search(r"\d", "".join(first)) and re.search(r"\d", "".join(second)):
        log.warning(f"Skipped the row below the header, which looks like units: {first[:5]!r}.")
        cells = cells[1:]
    if _TOTAL.fullmatch(last[0]) and (cells.to_series() == last[0]).sum() <= 1:
        log.warning("Skipped the last row, which is a total.")
        cells = cells[:-1]
    return cells


def _named(cells: pl.DataFrame, header: list[str]) -> pl.DataFrame:
    columns: dict[str, pl.Series] = {}
    for position, (name, column) in enumerate(zip(header, cells, strict=True), start=1):
        if name or column.count():  # A separator at the end of each line makes no column.
            name = name or f"column {position}"
            columns[f"{name} ({position})" if name in columns else name] = column
    return pl.DataFrame(columns)
