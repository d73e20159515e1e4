"""Splits a Spark frame, classic or Connect. Only counts come to the driver."""

import uuid
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from pyspark.errors import AnalysisException, PySparkException
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from ....profiling.partitions import Split
from ....profiling.spark.partitions import with_part
from ....profiling.spelling import label
from ..counts import RowCounts
from .rules import BROKEN_RULES, QUOTED, SEPARATOR, Rule, find_column, no_such_column, refuse_taken_name
from .split import MAX_SOURCES, CountsByGroup


@dataclass(frozen=True)
class SparkResults:
    results: DataFrame
    """Has each original row as the struct `row`, and a flag `broke_N` for each rule."""
    row: str
    rules: Sequence[Rule]
    schema: T.StructType
    by: str | None

    @property
    def valid(self) -> DataFrame:
        return self.results.where(~F.col("rejected")).select(f"{self.row}.*")

    @property
    def rejected(self) -> DataFrame:
        names = [F.when(F.col(f"broke_{n}"), F.lit(rule.name)) for n, rule in enumerate(self.rules)]
        return self.results.where("rejected").select(
            f"{self.row}.*", F.concat_ws(SEPARATOR, *names).alias(BROKEN_RULES)
        )

    def groups(self, *, by_source: bool, partitions: Split | None = None) -> CountsByGroup | None:
        flags = ["rejected", *(f"broke_{n}" for n in range(len(self.rules)))]
        by = self.by if by_source else None
        columns = {name: f"c{n}" for n, name in enumerate(partitions.columns if partitions else ())}
        keyed = self.results.select(
            F.lit(0).alias("part"),
            (self._field(by) if by else F.lit(0)).alias("source"),
            *(self._field(name).alias(alias) for name, alias in columns.items()),
            *flags,
        )
        grouped = (with_part(keyed, partitions, columns) if partitions else keyed).groupBy("part", "source")
        tallied = grouped.agg(F.count("*").alias("rows"), *(F.count_if(flag).alias(flag) for flag in flags))
        with _naming_the_rule(self.rules):
            counted = tallied.limit(MAX_SOURCES + 1).collect()
        if len(counted) > MAX_SOURCES:
            return None
        return {
            (part, label(source) if by else None): RowCounts(
                rows=rows, rejected=rejected, rules={r.name: n for r, n in zip(self.rules, broke, strict=True) if n}
            )
            for part, source, rows, rejected, *broke in counted
        }

    def _field(self, name: str) -> Column:
        return _nan_as_null(F.col(self.row).getField(name), self.schema[name].dataType)


def apply_to_spark(table: DataFrame, rules: Sequence[Rule], by: str | None) -> SparkResults:
    schema = table.schema
    refuse_taken_name(schema.names)
    by = by and find_column(by, schema.names, "by")
    # With a name of its own, this plan's cache is never taken for that of a later split of the same files.
    row = f"row_{uuid.uuid4().hex}"
    repeats = Counter(schema.names)
    visible = [_nan_as_null(F.col(_quoted(f.name)), f.dataType).alias(f.name) for f in schema if repeats[f.name] == 1]
    seen = table.select(F.struct("*").alias(row), *visible)
    flags = [_broken(rule, seen, row, schema.names).alias(f"broke_{n}") for n, rule in enumerate(rules)]
    any_flag = F.greatest(F.lit(False), *(f"broke_{n}" for n in range(len(rules))))
    # Cached, so that the counts and both halves come from one run of the plan: a second could give other rows.
    with _naming_the_rule(rules):
        results = seen.select(row, *flags).withColumn("rejected", any_flag).persist()
    return SparkResults(results, row, rules, schema, by)


def _broken(rule: Rule, seen: DataFrame, row: str, columns: Sequence[str]) -> Column:
    # Spark alone reads "a b" as text, which is never null.
    sql = QUOTED.sub(lambda quoted: _quoted(quoted[1]) if quoted[1] in columns else quoted[0], rule.sql)
    predicate = F.expr(f"({sql}\n)")
    try:
        kind = seen.select(row, predicate).schema[-1].dataType
    except AnalysisException as error:
        raise _explained(error, rule, columns) from None
    if not isinstance(kind, T.BooleanType | T.NullType):
        raise rule.not_a_predicate(kind.simpleString())
    return ~predicate.cast("boolean").eqNullSafe(True)


def _explained(error: AnalysisException, rule: Rule, columns: Sequence[str]) -> ValueError:
    condition = error.getCondition() or ""
    if condition.startswith("UNRESOLVED_COLUMN"):
        name = (error.getMessageParameters() or {}).get("objectName", "").replace("`", "")
        return no_such_column(name, columns, f"The quarantine rule {rule.name!r}")
    if condition == "MISSING_GROUP_BY":
        return rule.not_a_predicate("one value for the whole table (an aggregate needs OVER)")
    problem = "is not a SQL expression" if condition.startswith("PARSE") else "can't be run on this table"
    return rule.error(f"{problem}: {str(error).strip().splitlines()[0][:300]}")


@contextmanager
def _naming_the_rule(rules: Sequence[Rule]) -> Iterator[None]:
    """An error that no rule caused lies in the user's own plan, and stays as it is."""
    try:
        yield
    except PySparkException as error:
        fragments = [context.fragment() for context in error.getQueryContext()]
        for rule in rules:
            if any(fragment and fragment in rule.sql for fragment in fragments):
                raise rule.failed_on_a_value(error.getCondition() or type(error).__name__) from None
        raise


def _nan_as_null(column: Column, kind: T.DataType) -> Column:
    return F.when(~F.isnan(column), column) if isinstance(kind, T.FloatType | T.DoubleType) else column


def _quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"
