"""Brings a small frame to the driver."""

from typing import Any

import pyarrow as pa

from .tagging import is_connect


def to_arrow(frame: Any) -> pa.Table:
    """Collects a frame as Arrow. Spark 3.5 has no `toArrow`, and going through pandas would change its types."""
    if hasattr(type(frame), "toArrow"):
        return frame.toArrow()
    if is_connect(frame.sparkSession):
        client = frame.sparkSession.client
        batches = client.to_table(frame._plan.to_proto(client))[0].to_batches()
    else:
        batches = frame._collect_as_arrow()
    if not batches:
        return pa.table({name: pa.array([], pa.int32()) for name in frame.columns})
    table = pa.Table.from_batches(batches)
    return table.cast(pa.schema(map(_in_utc, table.schema)))


def _in_utc(field: pa.Field) -> pa.Field:
    """Changes a timestamp's zone to UTC, since the session's may have a name that only Java knows."""
    return field.with_type(pa.timestamp("us", "UTC")) if pa.types.is_timestamp(field.type) and field.type.tz else field
