"""A profile from the standard metadata that dbt, dlt, Sling and many hand-written assets report."""

import re
from functools import lru_cache
from typing import Any

import dagster as dg

from ...records.profile import ColumnProfile, LogicalType, Profile
from .events import COLUMN_SCHEMA, PARTITION_ROW_COUNT, ROW_COUNT, metadata_of

DBT_SECONDS = "Execution Duration"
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
    schema = metadata[COLUMN_SCHEMA].value if COLUMN_SCHEMA in metadata else None
    columns = schema.columns if isinstance(schema, dg.TableSchema) else ()
    if rows is None and not columns and not uncounted:
        return None
    return Profile(
        rows=None if rows is None else int(rows),
        columns={column.name: ColumnProfile(type=logical_type(column.type)) for column in columns},
        seconds=_number(metadata.get(DBT_SECONDS)),
        notes=(WHOLE_TABLE,) if uncounted else (),
    )


@lru_cache(maxsize=1024)
def logical_type(name: str) -> LogicalType:
    bare = re.sub(r"(nullable|lowcardinality)\(", "", name.strip().lower())
    return next((kind for kind, pattern in _TYPE_NAMES.items() if re.match(pattern, bare)), "other")


def _number(entry: dg.MetadataValue[Any] | None) -> float | None:
    value = None if entry is None else entry.value
    return value if isinstance(value, int | float) and 0 <= value < float("inf") else None
