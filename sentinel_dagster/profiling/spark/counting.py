"""Every exact count from one scan.

Each row becomes a hash, and a pattern of bits that says which of its values are null or infinite. The two are
grouped separately, so the patterns collapse before the shuffle, and little but the hashes crosses the network.
"""

from itertools import starmap
from typing import Any

from pyspark.sql import functions as f

from ..local.arrow_column import column_of_arrow
from ..partitions import factorise
from ..tally import MAX_SEGMENTS_COUNTED, Tally
from .expressions import hashable, is_float, logical_type, sampled_bytes
from .table import Table

_BITS = 63


def count(table: Table) -> tuple[list[Tally], list[int]]:
    """For each part its tally, and the bytes of text in its sampled columns."""
    scope = table.scope
    floats = [name for name in scope.measured if is_float(table.dtypes[name])]
    flags = [f"isnull({table.columns[name]})" for name in scope.measured]
    flags += [f"abs({table.columns[name]}) = double('inf')" for name in floats]
    groups = _groups(table, flags, scope.segment_by)
    if too_many := groups.num_rows > MAX_SEGMENTS_COUNTED + scope.parts:
        groups = _groups(table, flags, None)

    types = {name: logical_type(dtype) for name, dtype in table.dtypes.items()}
    tallies = [Tally(scope, types=types, too_many_segments=too_many) for _ in range(scope.parts)]
    text_bytes = [0] * scope.parts
    labels, codes = factorise(column_of_arrow(groups["segment"]).values())
    for code, group in zip(codes, groups.drop_columns("segment").to_pylist(), strict=True):
        tally, (distinct, rows, size, *flagged) = tallies[group["part"]], group["counts"]
        if group["hashed"]:
            tally.duplicates = rows - distinct if scope.compared else 0
            continue
        tally.rows += rows
        text_bytes[group["part"]] += size
        tally.segment_rows[labels[code]] += rows
        tally.infinite.update(dict(zip(floats, flagged[len(scope.measured) :], strict=True)))
        for name, nulls in zip(scope.measured, flagged, strict=False):
            if nulls:
                tally.nulls[name] += nulls
                tally.segment_nulls[name][labels[code]] += nulls
    return tallies, text_bytes


def _groups(table: Table, flags: list[str], segment_by: str | None) -> Any:
    """For each part, a row about its hashes, and a row for each segment with how often each flag is set."""
    compared = {table.columns[name]: table.dtypes[name] for name in table.scope.compared}
    row = ", ".join([*_patterns([f"isnull({column})" for column in compared]), *starmap(hashable, compared.items())])
    patterns = {f"bits{n}": pattern for n, pattern in enumerate(_patterns(flags))}
    text = [sampled_bytes(table.columns[name]) for name in table.sampled if logical_type(table.dtypes[name]) == "text"]
    reduced = table.frame.selectExpr(
        "part",
        # 96 bits: among a billion rows, 64 would collide one time in 37.
        f"xxhash64({row or 0}) as high",
        f"hash({row or 0}) as low",
        f"{'0' if segment_by is None else table.columns[segment_by]} as segment",
        *(f"{pattern} as {name}" for name, pattern in patterns.items()),
        f"{_sum(text)} as size",
    )
    sets = [["part", "high", "low"], ["part", "segment", *patterns]]
    counted = reduced.groupingSets(sets, *reduced.columns[:-1]).agg(f.expr("count(1) n"), f.expr("sum(size) size"))
    sums = ["count(1)", "sum(n)", "sum(size)"]
    sums += [f"sum(n * getbit(bits{n // _BITS}, {n % _BITS}))" for n in range(len(flags))]
    groups = counted.groupBy("part", f.expr("isnotnull(high) as hashed"), "segment")
    totals = groups.agg(f.expr(f"array({', '.join(sums)}) as counts"))
    return (totals if segment_by is None else totals.limit(MAX_SEGMENTS_COUNTED + table.scope.parts + 1)).toArrow()


def _patterns(flags: list[str]) -> list[str]:
    """Whole numbers with a bit for each flag."""
    bits = [f"if({flag}, {1 << (n % _BITS)}L, 0L)" for n, flag in enumerate(flags)]
    return [_sum(bits[n : n + _BITS]) for n in range(0, len(bits), _BITS)]


def _sum(terms: list[str]) -> str:
    """By halves, since a chain of a thousand terms overflows the stack of Spark's analyser."""
    if len(terms) < 2:
        return terms[0] if terms else "0L"
    return f"({_sum(terms[: len(terms) // 2])} + {_sum(terms[len(terms) // 2 :])})"
