"""A profile from the standard metadata that dbt, dlt, Sling and many hand-written assets report."""

import re
from functools import lru_cache
from typing import Any

import dagster as dg

from ...records.profile import ColumnProfile, LogicalType, Profile
from .events import COLUMN_SCHEMA, PARTITION_ROW_COUNT, ROW_COUNT, metadata_of

COUNT_KEYS = ("row_count", "num_rows", "num_records", "records", "rows_loaded")
"""The metadata keys under which assets commonly report their rows. Letter case and spaces don't matter."""
DBT_SECONDS = "Execution Duration"
DBT_CLOUD_SECONDS = "execution_duration"
SLING_SECONDS = "elapsed_time"
WHOLE_TABLE = (
    f"{ROW_COUNT} counts the whole table: report {PARTITION_ROW_COUNT} to have each partition's volume judged."
)

# The first match wins. Each covers the spellings of warehouses, pandas, Polars, Arrow and Spark.
_TYPE_NAMES: dict[LogicalType, str] = {
    "list": r"(large_?|fixed_size_)?(array|list)|.*\[\d*\]$",
    "struct": r"struct|record|map|row\b|dict\b|tuple",
    "duration": r"interval|duration|timedelta",
    "timestamp": r"timestamp|(small)?datetime",
    "date": r"date",
    "time": r"time",
    "boolean": r"bool|bit$",
    "number": r"(u|big|small|tiny|medium|huge|ubig|byte)?(int|serial)|(big)?(num|dec)|float|double|real"
    r"|(long|short|byte)(type|$)|fixed|(small)?money",
    "text": r"(large_?|n|var|nvar|bp)?(char|str|text|utf8)|(long|medium|tiny|ci)text|categor|enum|uuid|clob",
    "binary": r"(large_?|var)?(binary|byte)|blob",
    "unknown": r"(null|void|none|unknown|any|object|\?)?$",
}


def reported_profile(event: dg.EventLogRecord) -> Profile | None:
    """Gives the counts and schema that an event reports, or None if it has neither."""
    metadata = metadata_of(event)
    uncounted = event.partition_key is not None and ROW_COUNT in metadata and PARTITION_ROW_COUNT not in metadata
    rows = None if uncounted else _number(metadata.get(PARTITION_ROW_COUNT, metadata.get(ROW_COUNT)))
    if rows is None and (rows := common_count(event)) is not None:
        uncounted = False
    schema = metadata[COLUMN_SCHEMA].value if COLUMN_SCHEMA in metadata else None
    columns = schema.columns if isinstance(schema, dg.TableSchema) else ()
    if rows is None and not columns and not uncounted:
        return None
    return Profile(
        rows=None if rows is None else int(rows),
        columns={column.name: ColumnProfile(type=logical_type(column.type)) for column in columns},
        seconds=reported_seconds(event),
        notes=(WHOLE_TABLE,) if uncounted else (),
    )


def common_count(event: dg.EventLogRecord) -> float | None:
    """Gives the count under the first of `COUNT_KEYS`. In a run of many partitions it may be their total."""
    entries = {name.lower().replace(" ", "_"): entry for name, entry in metadata_of(event).items()}
    return next((count for name in COUNT_KEYS if (count := _number(entries.get(name))) is not None), None)


def reported_seconds(event: dg.EventLogRecord) -> float | None:
    """Gives the time that dbt took for this node, or Sling for this stream. With no count, Sling's is of them all."""
    metadata = metadata_of(event)
    if {"unique_id", DBT_CLOUD_SECONDS} <= metadata.keys():
        return _number(metadata[DBT_CLOUD_SECONDS])
    return _number(metadata.get(SLING_SECONDS if {"stream_name", "row_count"} <= metadata.keys() else DBT_SECONDS))


def is_reused(event: dg.EventLogRecord) -> bool:
    """Says whether this is the materialization of a node that dbt left as it was."""
    metadata = metadata_of(event)
    return "unique_id" in metadata and "status" in metadata and metadata["status"].value in ("no-op", "reused")


@lru_cache(maxsize=1024)
def logical_type(name: str) -> LogicalType:
    bare = re.sub(r"(nullable|lowcardinality)\(", "", name.strip().lower())
    return next((kind for kind, pattern in _TYPE_NAMES.items() if re.match(pattern, bare)), "other")


def _number(entry: dg.MetadataValue[Any] | None) -> float | None:
    value = None if entry is None else entry.value
    if isinstance(value, str) and re.fullmatch(r"[0-9]{1,18}", value):  # As Sling gives it.
        return int(value)
    return (
        value if isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < float("inf") else None
    )
