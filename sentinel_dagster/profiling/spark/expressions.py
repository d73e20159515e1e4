"""Our definitions of type, null and equality in Spark SQL. As text, they cost one call to the JVM for all columns."""

from pyspark.sql import types as t

from ...records.profile import LogicalType
from ..scope import LONGEST_SAMPLED_TEXT

_TYPES: tuple[tuple[type | tuple[type, ...], LogicalType], ...] = (
    (t.NumericType, "number"),
    (t.BooleanType, "boolean"),
    ((t.StringType, t.CharType, t.VarcharType), "text"),
    (t.BinaryType, "binary"),
    (t.DateType, "date"),
    ((t.TimestampType, t.TimestampNTZType), "timestamp"),
    (t.AnsiIntervalType, "duration"),
    (t.ArrayType, "list"),
    ((t.StructType, t.MapType), "struct"),
    (t.NullType, "unknown"),
)
_NEWER_TYPES: dict[str, LogicalType] = {"TimeType": "time", "CalendarIntervalType": "duration"}
"""Types that are listed by name, since Spark 3.5 lacks them."""


def logical_type(dtype: t.DataType) -> LogicalType:
    known = (name for kinds, name in _TYPES if isinstance(dtype, kinds))
    return next(known, _NEWER_TYPES.get(type(dtype).__name__, "other"))


def is_float(dtype: t.DataType) -> bool:
    return isinstance(dtype, t.FloatType | t.DoubleType)


def without_nan(column: str, dtype: t.DataType) -> str:
    return f"nanvl({column}, null)" if is_float(dtype) else column


def sampled(column: str, type: LogicalType) -> str:
    forms = {"number": f"double({column})", "text": f"left({column}, {LONGEST_SAMPLED_TEXT})"}
    return forms.get(type, column)


def sampled_bytes(column: str, type: LogicalType) -> str:
    """Writes the SQL that estimates the bytes which a text or struct value takes in the sample."""
    if type == "struct":
        return f"bigint(ifnull(octet_length(string({column})), 0))"
    return f"bigint(least(ifnull(octet_length({column}), 0), {LONGEST_SAMPLED_TEXT}))"


def hashable(value: str, dtype: t.DataType, depth: int = 0) -> str:
    """Writes the SQL by which to hash a value, since Spark's hashes run lists together and refuse maps.

    They also skip nulls, so the caller must hash whether `value` itself is null.
    """
    item = f"item{depth}"
    if isinstance(dtype, t.MapType):
        entry = _inner(f"{item}.key", dtype.keyType, depth) + ", " + _inner(f"{item}.value", dtype.valueType, depth)
        return f"size({value}), sort_array(transform(map_entries({value}), {item} -> xxhash64({entry})))"
    if isinstance(dtype, t.ArrayType):
        return f"size({value}), transform({value}, {item} -> xxhash64({_inner(item, dtype.elementType, depth)}))"
    if isinstance(dtype, t.StructType):
        fields = (_inner(f"{value}.`{f.name.replace('`', '``')}`", f.dataType, depth) for f in dtype.fields)
        return ", ".join(fields) or "0"
    return f"string({value})" if logical_type(dtype) == "other" else value


def _inner(value: str, dtype: t.DataType, depth: int) -> str:
    return f"isnull({value}), {hashable(value, dtype, depth + 1)}"
