"""Splits a Spark frame, classic or Connect. Only counts come to the driver."""

import re
import uuid
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from py4j.protocol import Py4JJavaError
from pyspark.errors import AnalysisException, PySparkException
from pyspark.sql import Column, DataFrame, Row
from pyspark.sql import functions as F
from pyspark.sql import types as T

from ....profiling.partitions import Split
from ....profiling.spark.partitions import with_part
from .rules import (
    BROKEN_RULES,
    MAX_SOURCES,
    QUOTED,
    SEPARATOR,
    Rule,
    RuleResults,
    column_named,
    no_such_column,
    refuse_taken_name,
)

# Errors are read from their text, since Spark 3.5 has no methods for these parts.
_CONDITION = re.compile(r"\[([A-Z][A-Z_.]+)\] ")
_UNRESOLVED = re.compile(r"with name (.+?) cannot be resolved")
_UNDERLINED = re.compile(r"^(.+)\n( *)(\^+)$", re.MULTILINE)


def apply_on_spark(table: DataFrame, rules: Sequence[Rule], by: str | None) -> RuleResults:
    schema = table.schema
    refuse_taken_name(schema.names)
    by = by and column_named(by, schema.names, "by")
    # With a name of its own, this plan's cache is never taken for that of a later split of the same files.
    row = f"row_{uuid.uuid4().hex}"
    repeats = Counter(schema.names)
    visible = [_nan_as_null(F.col(_quoted(f.name)), f.dataType).alias(f.name) for f in schema if repeats[f.name] == 1]
    seen = table.select(F.struct("*").alias(row), *visible)
    flags = {f"broke_{n}": rule for n, rule in enumerate(rules)}
    flagged = seen.select(row, *(_broken(rule, seen, row, schema.names).alias(flag) for flag, rule in flags.items()))
    # Cached, so that the counts and both halves come from one run of the plan: a second could give other rows.
    with _rule_errors(rules):
        flagged = flagged.withColumn("rejected", F.greatest(F.lit(False), *flags)).persist()

    def field(name: str) -> Column:
        return _nan_as_null(F.col(row).getField(name), schema[name].dataType)

    def count(by: str | None, split: Split | None) -> list[Row] | None:
        columns = {name: f"c{n}" for n, name in enumerate(split.columns if split else ())}
        keys = {alias: field(name) for name, alias in columns.items()}
        keyed = flagged.withColumns({"part": F.lit(0), "source": field(by) if by else F.lit(0), **keys})
        groups = (with_part(keyed, split, columns) if split else keyed).groupBy("part", "source")
        with _rule_errors(rules):
            counted = groups.agg(F.count("*"), *map(F.count_if, ["rejected", *flags])).limit(MAX_SOURCES + 1).collect()
        return counted if len(counted) <= MAX_SOURCES else None

    names = F.concat_ws(SEPARATOR, *(F.when(F.col(flag), F.lit(rule.name)) for flag, rule in flags.items()))
    valid = flagged.where(~F.col("rejected")).select(f"{row}.*")
    rejected = flagged.where("rejected").select(f"{row}.*", names.alias(BROKEN_RULES))
    return RuleResults(valid, rejected, schema.names, rules, by, count)


def _broken(rule: Rule, seen: DataFrame, row: str, columns: Sequence[str]) -> Column:
    # Spark alone reads "a b" as text, which is never null.
    sql = QUOTED.sub(lambda quoted: _quoted(quoted[1]) if quoted[1] in columns else quoted[0], rule.sql)
    try:
        predicate = F.expr(f"({sql}\n)")
        kind = seen.select(row, predicate).schema[-1].dataType
    except AnalysisException as error:
        raise _rule_error(error, rule, columns) from None
    if not isinstance(kind, T.BooleanType | T.NullType):
        raise rule.not_a_predicate(kind.simpleString())
    return ~predicate.cast("boolean").eqNullSafe(True)


def _rule_error(error: AnalysisException, rule: Rule, columns: Sequence[str]) -> ValueError:
    condition = _condition(error)
    if condition.startswith("UNRESOLVED_COLUMN") and (name := _UNRESOLVED.search(str(error))):
        return no_such_column(name[1].replace("`", ""), columns, f"The quarantine rule {rule.name!r}")
    if condition == "MISSING_GROUP_BY":
        return rule.not_a_predicate("one value for the whole table (an aggregate needs OVER)")
    problem = "is not a SQL expression" if condition.startswith("PARSE") else "can't be run on this table"
    return rule.error(f"{problem}: {str(error).strip().splitlines()[0][:300]}")


@contextmanager
def _rule_errors(rules: Sequence[Rule]) -> Iterator[None]:
    """Says which rule failed on a value. Any other error lies in the user's own plan, and stays as it is."""
    try:
        yield
    except (PySparkException, Py4JJavaError) as error:
        fragments = [line[len(indent) :][: len(marks)] for line, indent, marks in _UNDERLINED.findall(str(error))]
        for rule in rules:
            if any(fragment in rule.sql for fragment in fragments):
                raise rule.failed_on_a_value(_condition(error)) from None
        raise


def _condition(error: Exception) -> str:
    found = _CONDITION.search(str(error))
    return found[1] if found else type(error).__name__


def _nan_as_null(column: Column, kind: T.DataType) -> Column:
    return F.when(~F.isnan(column), column) if isinstance(kind, T.FloatType | T.DoubleType) else column


def _quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"
