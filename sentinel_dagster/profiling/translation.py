"""Rewrites the aggregates that a database lacks, or that give another result there than in DuckDB."""

from __future__ import annotations  # sqlglot 28, which an older dagster-dbt requires, has no exp.Expr.

from sqlglot import exp

from ..records.errors import Unmeasurable

MAX_EXACT_VALUES = 10_000
"""The most values that Trino's MIN(x, n) keeps. A percentile of more is the database's approximate one."""

_SYNONYMS = {"mean": exp.Avg, "std": exp.Stddev, "percentile": exp.PercentileCont}
_PERCENTILES = (exp.Median, exp.PercentileCont, exp.PercentileDisc, exp.Quantile)
_TRINO = {
    "nth": f"ELEMENT_AT(MIN({{x}}, {MAX_EXACT_VALUES}), GREATEST(CAST({{n}} AS BIGINT), 0) + 1)",
    "approximate": "APPROX_PERCENTILE({x}, {share})",
    "mode": "ARRAY_MAX(TRANSFORM(MAP_ENTRIES(HISTOGRAM({x})), e -> ROW(e[2], e[1])))[2]",
}
_BIGQUERY = {
    "nth": f"ARRAY_AGG({{x}} IGNORE NULLS ORDER BY {{x}} LIMIT {MAX_EXACT_VALUES})"
    "[SAFE_OFFSET(GREATEST(CAST({n} AS INT64), 0))]",
    "approximate": "APPROX_QUANTILES({x}, 1000)[SAFE_OFFSET(CAST(1000 * {share} AS INT64))]",
    "mode": "APPROX_TOP_SUM({x}, IF({x} IS NULL, 0, 1), 1)[SAFE_OFFSET(0)].value",
}
_TEMPLATES = {
    "trino": _TRINO,
    "athena": _TRINO,
    "bigquery": _BIGQUERY,
    "postgres": {"mode": "MODE() WITHIN GROUP (ORDER BY {x})"},
}
_ROUNDS_AVERAGES = ("trino", "athena", "redshift", "tsql")
"""The dialects whose average keeps the scale of a decimal, or of an integer, so that a rate of 0.25 becomes 0.3."""


def translated(tree: exp.Expr, dialect: str) -> str:
    """Writes a metric's SQL in a dialect. Raises `Unmeasurable`, with what to write instead, where it can't."""
    root = exp.Paren(this=tree)  # The whole metric may be the call that is replaced.
    for unknown in list(root.find_all(exp.Anonymous)):
        if synonym := _SYNONYMS.get(unknown.name.lower()):
            unknown.replace(synonym.from_arg_list(unknown.expressions))
    for call in reversed(list(root.find_all(exp.Func))):
        if isinstance(call, exp.Avg) and dialect in _ROUNDS_AVERAGES:
            value = call.this.expressions[0] if isinstance(call.this, exp.Distinct) else call.this
            value.replace(exp.paren(value) * exp.cast("1", "DOUBLE"))
        elif isinstance(call, _PERCENTILES):
            _rewrite_percentile(call, dialect)
        elif call.key == "mode" or (isinstance(call, exp.Anonymous) and call.name.lower() == "mode"):
            _rewrite_mode(call, dialect)
    return str(root.this.sql(dialect, comments=False))


def _rewrite_percentile(call: exp.Expr, dialect: str) -> None:
    templates = _TEMPLATES.get(dialect, {})
    is_approximate = isinstance(call, exp.ApproxQuantile)
    if dialect == "duckdb" or (is_approximate and dialect in ("spark", "databricks")):
        return
    whole, value, descending = _operand(call)
    given = call.this if isinstance(call.parent, exp.WithinGroup) else call.expression or call.args.get("quantile")
    share, x = f"({given.sql(dialect)})" if given else "0.5", value.sql(dialect)
    is_discrete = isinstance(call, exp.PercentileDisc | exp.Quantile) and not is_approximate
    if "nth" not in templates:  # sqlglot would write an approximate one for Spark.
        name, order = "PERCENTILE_DISC" if is_discrete else "PERCENTILE_CONT", " DESC" * descending
        whole.replace(exp.var(f"{name}({given.sql(dialect) if given else 0.5}) WITHIN GROUP (ORDER BY {x}{order})"))
        return
    sign = "-" * descending
    x = sign + exp.cast(value, "DOUBLE").sql(dialect)
    place = f"(CEIL({share} * COUNT({x})) - 1)" if is_discrete else f"({share} * (COUNT({x}) - 1))"
    low, high = (templates["nth"].format(x=x, n=f"{rounding}({place})") for rounding in ("FLOOR", "CEIL"))
    exact = low if is_discrete else f"{low} + ({high} - {low}) * ({place} - FLOOR({place}))"
    approximate = templates["approximate"].format(x=x, share=share)
    whole.replace(exp.var(f"({sign}IF(COUNT({x}) <= {MAX_EXACT_VALUES}, {exact}, {approximate}))"))


def _rewrite_mode(call: exp.Expr, dialect: str) -> None:
    if dialect == "redshift":
        raise Unmeasurable("Redshift has no mode(). Write the share of one value, as in avg((x = 1)::int).")
    if template := _TEMPLATES.get(dialect, {}).get("mode"):
        whole, value, _ = _operand(call)
        whole.replace(exp.var(template.format(x=value.sql(dialect))))


def _operand(call: exp.Expr) -> tuple[exp.Expr, exp.Expr, bool]:
    """Gives a call with its clauses, the value that it aggregates with any FILTER folded in, and if that descends."""
    whole, descending = call, False
    if isinstance(call.parent, exp.WithinGroup):
        whole, order = call.parent, call.parent.expression.expressions[0]
        value, descending = order.this, bool(order.args.get("desc"))
    else:
        value = call.expressions[0] if isinstance(call, exp.Anonymous) else call.this
    if isinstance(value, exp.Distinct):
        raise Unmeasurable("This database has no median, percentile or mode of DISTINCT values. Leave that word out.")
    if isinstance(clause := whole.parent, exp.Filter):
        whole, value = clause, exp.case().when(clause.expression.this, value)
    return whole, value, descending
