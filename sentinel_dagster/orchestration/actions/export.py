"""Exports history and findings as three flat tables, whose column names need no quoting in SQL."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC
from pathlib import Path
from typing import Any, Literal

import dagster as dg
import polars as pl

from ...records.batch import Batch
from .queries import history

_TIME = pl.Datetime("us", "UTC")
_BATCH = {"asset": str, "batch_id": int, "batch_at": _TIME, "partition_key": str, "run_id": str}

SCHEMAS: dict[str, dict[str, Any]] = {
    "batches": _BATCH
    | {"row_count": int, "duplicates": int, "seconds": float, "anomalies": int, "severity": str}
    | {"accepted_by": str, "accepted_reason": str},
    "columns": _BATCH
    | {"column_name": str, "column_type": str, "nulls": int, "null_rate": float, "infinite": int, "mean": float},
    "findings": _BATCH
    | dict.fromkeys(["check_name", "rule_name", "status", "severity", "column_name", "segment", "message"], str)
    | {"metric": str, "observed": float, "expected": float, "low": float, "high": float, "resolution": str},
}
"""The columns of each table. Those of the findings are named as in `DeltaLog`, so one query serves both."""


def history_tables(instance: dg.DagsterInstance, keys: Iterable[dg.AssetKey]) -> dict[str, pl.DataFrame]:
    parts = {name: [pl.DataFrame(schema=schema)] for name, schema in SCHEMAS.items()}
    for key in keys:
        batches = history(instance, key, limit=sys.maxsize // 2)[::-1]
        for name, rows_of in (("batches", _batch), ("columns", _columns), ("findings", _findings)):
            rows = [(*_identity(key, batch), *row) for batch in batches for row in rows_of(batch)]
            parts[name].append(pl.DataFrame(rows, schema=SCHEMAS[name], orient="row"))
    return {name: pl.concat(frames) for name, frames in parts.items()}


def write(tables: Mapping[str, pl.DataFrame], folder: Path, form: Literal["parquet", "delta"]) -> dict[str, Path]:
    """Writes the tables into a folder. It replaces an earlier export, and refuses to overwrite anything else."""
    paths = {name: folder / (name if form == "delta" else f"{name}.parquet") for name in tables}
    for path in paths.values():
        if path.exists() and not _is_export(path):
            raise ValueError(f"{path} holds something else than an earlier export. Choose another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    for name, path in paths.items():
        if form == "delta":
            tables[name].write_delta(path, mode="overwrite", delta_write_options={"schema_mode": "overwrite"})
        else:
            draft = path.with_name(f".{path.name}")
            tables[name].write_parquet(draft)
            draft.replace(path)
    return paths


def _is_export(path: Path) -> bool:
    try:
        schema = pl.scan_delta(str(path)).collect_schema() if path.is_dir() else pl.read_parquet_schema(path)
    except Exception:  # deltalake raises anything from OSError to a bare Exception.
        return False
    return _BATCH.keys() <= set(schema)


def _identity(key: dg.AssetKey, batch: Batch) -> tuple[Any, ...]:
    return key.to_user_string(), batch.storage_id, batch.at.astimezone(UTC), batch.partition, batch.run_id


def _batch(batch: Batch) -> Iterator[tuple[Any, ...]]:
    profile, anomalies, acceptance = batch.profile, batch.anomalies, batch.acceptance
    worst = str(anomalies[0].severity) if anomalies else None
    accepted = (acceptance.by, acceptance.reason) if acceptance else (None, None)
    yield profile.rows, profile.duplicates, profile.seconds, len(anomalies), worst, *accepted


def _columns(batch: Batch) -> Iterator[tuple[Any, ...]]:
    rows = batch.profile.rows
    for name, column in batch.profile.columns.items():
        rate = column.nulls / rows if rows and column.nulls is not None else None
        yield name, column.type, column.nulls, rate, column.infinite, column.mean


def _findings(batch: Batch) -> Iterator[tuple[Any, ...]]:
    for f in batch.findings:
        about = f.check, f.rule, f.status, f.severity and f.severity.value, f.column, f.segment, f.message
        yield *about, f.metric, f.value, f.expected, f.low, f.high, f.resolution
