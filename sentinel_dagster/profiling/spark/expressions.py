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
    ((t.AnsiIntervalType, t.CalendarIntervalType), "duration"),
    (t.ArrayType, "list"),
    ((t.StructType, t.MapType), "struct"),
    (t.NullType, "unknown"),
)


def logical_type(dtype: t.DataType) -> LogicalType:
    if type(dtype).__name__ == "TimeType":  # Only newer releases have it.
        return "time"
    return next((name for kinds, name in _TYPES if isinstance(dtype, kinds)), "other")


def is_float(dtype: t.DataType) -> bool:
    return isinstance(dtype, t.FloatType | t.DoubleType)


def without_nan(column: str, dtype: t.DataType) -> str:
    return f"nanvl({column}, null)" if is_float(dtype) else column


def sampled(column: str, dtype: t.DataType) -> str:
    forms = {"number": f"double({column})", "text": f"left({column}, {LONGEST_SAMPLED_TEXT})"}
    return forms.get(logical_type(dtype), column)


def sampled_bytes(column: str) -> str:
    """Of a text column, to within the bytes of a character."""
    return f"bigint(least(ifnull(octet_length({column}), 0), {LONGEST_SAMPLED_TEXT}))"


def hashable(value: str, dtype: t.DataType, depth: int = 0) -> str:
    """Spark's hashes skip nulls, run one list into the next and refuse maps: so flag, measure and sort them."""
    item = f"item{depth}"
    if isinstance(dtype, t.MapType):
        entry = f"struct({hashable(f'{item}.key', dtype.keyType, depth + 1)}, "
        entry += f"{hashable(f'{item}.value', dtype.valueType, depth + 1)})"
        content = f"size({value}), sort_array(transform(map_entries({value}), {item} -> xxhash64({entry})))"
    elif isinstance(dtype, t.ArrayType):
        element = hashable(item, dtype.elementType, depth + 1)
        content = f"size({value}), transform({value}, {item} -> xxhash64({element}))"
    elif isinstance(dtype, t.StructType):
        fields = (hashable(f"{value}.`{f.name.replace('`', '``')}`", f.dataType, depth) for f in dtype.fields)
        content = ", ".join(fields) or "0"
    else:
        content = f"string({value})" if logical_type(dtype) == "other" else value
    return f"isnull({value}), {content}"
