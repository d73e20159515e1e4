"""Takes every exact count in one scan.

Each row becomes a hash, and a pattern of bits that says which of its values are null or infinite. The two are
grouped separately, so the patterns collapse before the shuffle, and little but the hashes crosses the network.
"""

from itertools import starmap
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as f

from ..local.from_arrow import column_of_arrow
from ..measurements import MAX_SEGMENTS_COUNTED, Measurements
from ..partitions import factorise
from ..scope import Scope
from .arrow import to_arrow
from .expressions import hashable, is_float, logical_type, sampled_bytes
from .sampling import sampled_types

_BITS = 63


def count(frame: DataFrame, columns: dict[str, str], scope: Scope) -> tuple[list[Measurements], list[int]]:
    """Gives each partition's counts, and the bytes of text in its sampled columns."""
    dtypes = {name: frame.schema[columns[name]].dataType for name in scope.needed}
    floats = [name for name in scope.measured if is_float(dtypes[name])]
    flags = [f"isnull({columns[name]})" for name in scope.measured]
    flags += [f"abs({columns[name]}) = double('inf')" for name in floats]
    groups = _groups(frame, columns, scope, flags, scope.segment_by)
    if too_many := groups.num_rows > MAX_SEGMENTS_COUNTED + scope.parts:
        groups = _groups(frame, columns, scope, flags, None)

    types = {name: logical_type(dtype) for name, dtype in dtypes.items()}
    parts = [Measurements(scope, types=types, too_many_segments=too_many) for _ in range(scope.parts)]
    text_bytes = [0] * scope.parts
    labels, codes = factorise(column_of_arrow(groups["segment"]).values())
    for code, group in zip(codes, groups.drop_columns("segment").to_pylist(), strict=True):
        measured, (distinct, rows, size, *flagged) = parts[group["part"]], group["counts"]
        if group["hashed"]:
            measured.duplicates = rows - distinct if scope.compared else 0
            continue
        measured.rows += rows
        text_bytes[group["part"]] += size
        measured.segment_rows[labels[code]] += rows
        measured.infinite.update(dict(zip(floats, flagged[len(scope.measured) :], strict=True)))
        for name, nulls in zip(scope.measured, flagged, strict=False):
            if nulls:
                measured.nulls[name] += nulls
                measured.segment_nulls[name][labels[code]] += nulls
    return parts, text_bytes


def _groups(frame: DataFrame, columns: dict[str, str], scope: Scope, flags: list[str], segment_by: str | None) -> Any:
    """Runs the scan. Each partition gets a row of its hashes' counts, and a row of flag counts for each segment."""
    compared = {columns[name]: frame.schema[columns[name]].dataType for name in scope.compared}
    row = ", ".join([*_patterns([f"isnull({column})" for column in compared]), *starmap(hashable, compared.items())])
    patterns = {f"bits{n}": pattern for n, pattern in enumerate(_patterns(flags))}
    text = [
        sampled_bytes(columns[name], type)
        for name, type in sampled_types(frame, columns, scope).items()
        if type in ("text", "struct")
    ]
    reduced = frame.selectExpr(
        "part",
        # 96 bits: among a billion rows, 64 would collide one time in 37.
        f"xxhash64({row or 0}) as high",
        f"hash({row or 0}) as low",
        f"{'0' if segment_by is None else columns[segment_by]} as segment",
        *(f"{pattern} as {name}" for name, pattern in patterns.items()),
        f"{_sum(text)} as size",
    )
    # Two grouping sets, for which Spark 3.5 has no method.
    keys = [f"if(hashed, {name}, null) as {name}" for name in ("high", "low")]
    keys += [f"if(hashed, null, {name}) as {name}" for name in ("segment", *patterns)]
    doubled = reduced.selectExpr("*", "explode(array(true, false)) as hashed")
    counted = doubled.groupBy("part", "hashed", *map(f.expr, keys)).agg(f.expr("count(1) n"), f.expr("sum(size) size"))
    sums = ["count(1)", "sum(n)", "sum(size)"]
    sums += [f"sum(n * getbit(bits{n // _BITS}, {n % _BITS}))" for n in range(len(flags))]
    groups = counted.groupBy("part", "hashed", "segment")
    totals = groups.agg(f.expr(f"array({', '.join(sums)}) as counts"))
    return to_arrow(totals if segment_by is None else totals.limit(MAX_SEGMENTS_COUNTED + scope.parts + 1))


def _patterns(flags: list[str]) -> list[str]:
    """Packs SQL conditions into whole numbers, one bit for each."""
    bits = [f"if({flag}, {1 << (n % _BITS)}L, 0L)" for n, flag in enumerate(flags)]
    return [_sum(bits[n : n + _BITS]) for n in range(0, len(bits), _BITS)]


def _sum(terms: list[str]) -> str:
    """Adds SQL terms by halves, since a chain of a thousand overflows the stack of Spark's analyser."""
    if len(terms) < 2:
        return terms[0] if terms else "0L"
    return f"({_sum(terms[: len(terms) // 2])} + {_sum(terms[len(terms) // 2 :])})"
