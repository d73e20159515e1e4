"""Groups a Spark frame by period, on the cluster."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as f
from pyspark.sql import types as t

from ...records.errors import Unmeasurable
from ..periods.grouped_sql import MAX_GROUPS, SPARK_SECONDS, GroupedSql, TimeSql
from ..periods.tally import Plan, Tally
from .arrow import to_arrow
from .tagging import PROFILING_TAG, job_tag


def tally_of(frame: DataFrame, columns: dict[str, str], plan: Plan) -> Tally:
    """Runs one aggregation, which reads only the plan's columns."""
    timed = filter(None, [plan.column, plan.load_column])
    sql = GroupedSql(plan, {name: _time(columns[name], frame.schema[columns[name]].dataType) for name in timed})
    sizes = {name: f"nullif(abs(double({columns[name]})), double('inf'))" for name in plan.measures}
    aggregates = sql.aggregates("period", columns, sizes)
    members = [f"{sql.member_key(columns[name])} as m{n}" for n, name in enumerate(plan.dimensions)]
    keyed = frame.selectExpr("*", f"{sql.period_key()} as period", *members)
    named = (f.expr(f"{aggregate} as a{n}") for n, aggregate in enumerate(aggregates.values()))
    groups = keyed.groupBy("period", *(f"m{n}" for n in range(len(members)))).agg(f.expr("count(1) as n"), *named)
    with job_tag(frame.sparkSession, PROFILING_TAG):
        found = to_arrow(groups.limit(MAX_GROUPS + 1)).to_pydict()
    if len(found["n"]) > MAX_GROUPS:
        raise Unmeasurable(f"it makes more than {MAX_GROUPS:,} groups")
    totals = {total: found[f"a{n}"] for n, total in enumerate(aggregates)}
    return sql.tally(found["n"], totals, [found[f"m{n}"] for n in range(len(members))])


def _time(column: str, dtype: t.DataType) -> TimeSql:
    if isinstance(dtype, t.DateType | t.TimestampType | t.TimestampNTZType):
        form = "zoned" if isinstance(dtype, t.TimestampType) else "date" if isinstance(dtype, t.DateType) else "plain"
        return TimeSql(SPARK_SECONDS[form].format(column), "seconds")
    return TimeSql(column, "number") if isinstance(dtype, t.NumericType) else TimeSql(f"string({column})", "text")
