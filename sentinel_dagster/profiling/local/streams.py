"""Reads lazy frames, Arrow streams and Arrow datasets as streams of slices."""

from collections.abc import Iterable, Iterator
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl
import pyarrow as pa

from ..engines import Engine
from ..measurements import Measurements
from ..scope import Scope
from ..spelling import column_names
from .column import SLICE_BYTES, Frame, slice_rows
from .from_arrow import column_of_arrow, frame_of_arrow
from .from_polars import frame_of_polars
from .streamed import measure_stream

DUCKDB_BATCH_ROWS = 4_096


class LazyEngine(Engine):
    """Runs a Polars plan, narrowed to the columns and the partitions that are needed."""

    def __init__(self, plan: pl.LazyFrame) -> None:
        self._plan, self._schema = plan, plan.collect_schema()
        self.names = self._schema.names()

    def measure(self, scope: Scope) -> list[Measurements]:
        plan, names = self._plan, self.names
        for dimension in scope.split.dimensions if scope.split else ():
            dtype = self._schema[dimension.column]
            if span := dimension.span(dtype):
                least, greatest = (pl.lit(bound).cast(dtype) for bound in span)
                plan = plan.filter(pl.nth(names.index(dimension.column)).is_between(least, greatest))
        needed = scope.needed or names[:1]
        if len(needed) < len(names):
            plan = plan.select(pl.nth([names.index(name) for name in needed]))
        return measure_stream(map(frame_of_polars, _slices(plan, slice_rows(len(needed)))), scope)


class ArrowEngine(Engine):
    """Reads anything that has `__arrow_c_stream__`."""

    def __init__(self, source: Any) -> None:
        if hasattr(source, "to_arrow_reader"):  # Left to itself, DuckDB hands over a million rows at a time.
            source = source.to_arrow_reader(DUCKDB_BATCH_ROWS)
        elif hasattr(source, "fetch_arrow_reader"):  # Before DuckDB 1.5. It would close the user's own relation.
            source = source.select("*").fetch_arrow_reader(DUCKDB_BATCH_ROWS)
        self._reader = pa.RecordBatchReader.from_stream(source)
        self.names = _names(self._reader.schema)

    def measure(self, scope: Scope) -> list[Measurements]:
        return measure_stream(_frames(self._reader), scope)


class DatasetEngine(Engine):
    """Scans an Arrow dataset, such as a folder of Parquet files."""

    def __init__(self, dataset: Any) -> None:
        self._dataset = dataset
        self.names = _names(dataset.schema)

    def measure(self, scope: Scope) -> list[Measurements]:
        scan = partial(
            self._dataset.scanner,
            columns=scope.needed,
            filter=_dataset_filter(self._dataset.schema, scope),
            batch_readahead=2,
            fragment_readahead=1,
        )
        row_bytes = _bytes(scan(batch_size=100).head(100)) // 100
        batches = scan(batch_size=min(65_536, 1 + SLICE_BYTES // (1 + row_bytes))).to_batches()
        return measure_stream(_frames(batches), scope)


def _slices(plan: pl.LazyFrame, rows: int) -> Iterator[pl.DataFrame]:
    """Runs a plan once, and yields its rows in order. Before Polars 1.34 they can only stream into a file."""
    if hasattr(plan, "collect_batches"):
        yield from plan.collect_batches(chunk_size=rows)
        return
    if not plan.collect_schema():
        return
    with TemporaryDirectory() as folder:
        plan.sink_parquet(file := f"{folder}/rows.parquet", compression="lz4", statistics=False, row_group_size=rows)
        stored = pl.scan_parquet(file)
        for start in range(0, stored.select(pl.len()).collect().item(), rows):
            yield stored.slice(start, rows).collect()


def _bytes(rows: Any) -> int:
    try:
        return int(rows.nbytes)
    except pa.ArrowTypeError:  # Older releases can't size a slice of string views.
        return int(rows.get_total_buffer_size())


def _names(schema: Any) -> list[str]:
    """Lists the columns, without the unnamed index that pandas writes beside them."""
    return [name for name in column_names(schema.names) if not name.startswith("__index_level_")]


def _frames(batches: Iterable[Any]) -> Iterator[Frame]:
    """Cuts large Arrow batches and joins small ones, since each slice has a fixed cost."""
    held, rows, size = [], 0, 0
    for batch in (whole.slice(n, 250_000) for whole in batches for n in range(0, whole.num_rows, 250_000)):
        held.append(batch)
        rows, size = rows + batch.num_rows, size + _bytes(batch)
        if 2 * rows >= slice_rows(batch.num_columns) or size >= SLICE_BYTES:
            yield frame_of_arrow(pa.Table.from_batches(held))
            held, rows, size = [], 0, 0
    if held:
        yield frame_of_arrow(pa.Table.from_batches(held))


def _dataset_filter(schema: Any, scope: Scope) -> Any:
    import pyarrow.dataset as ds

    wanted = ds.scalar(True)
    for dimension in scope.split.dimensions if scope.split else ():
        kind = schema.field(dimension.column).type
        # Arrow can't compare the other types with a plain date or text.
        is_plain = kind in (pa.string(), pa.large_string()) or pa.types.is_date(kind) or pa.types.is_timestamp(kind)
        if is_plain and (span := dimension.span(column_of_arrow(pa.array([], kind)).values().dtype)):
            wanted &= (ds.field(dimension.column) >= span[0]) & (ds.field(dimension.column) <= span[1])
    return wanted
