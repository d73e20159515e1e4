"""How the check step grows from 30 related dbt tables to 300, as ratios in one run: python benchmarks/many_tables.py

Three dimensions are shared by many marts. A mart has orders, which refer to the dimensions and to another mart's
orders, their lines, which have a composite key, and a daily summary whose total matches. All marts use the same column
names, so names alone would pair every table with every other. The second build is measured, after a day's new rows.
It fails if our statements, their length or our CPU time grow clearly faster than the tables.
"""

import argparse
import contextlib
import io
import re
import sys
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import dagster as dg
import duckdb
from dagster_dbt import DbtCliResource, DbtProject, dbt_assets
from dbt.adapters.duckdb.environments.local import DuckDBCursorWrapper
from dbt_build import QUIET
from profiling_support import against

import sentinel_dagster as sentinel

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.support.dbt import offline_dbt, parse, write_project

OUR_COMMENT = "/* sentinel_dagster */"
ALLOWANCE = {"statements": 1.25, "characters of SQL": 1.25, "CPU seconds": 1.5}
"""How many times faster than the marts each cost may grow. Work on every pair would grow 11 times faster."""

DAYS, ORDERS_A_DAY = 20, 50
DIMENSIONS = {"customer": 400, "product": 150, "shop": 40}
DIMENSION = "select {first} + n as {name}_id, '{name} ' || n % 9 as {name}_kind from range({rows}) as t(n)"
MART = {
    "orders": """
        select {first} + e.n as order_id, {first_of_other} + e.n // 2 as earlier_order_id, c.customer_id, s.shop_id,
            e.happened_at as ordered_at, (5 + hash(e.n, {mart}) % 9000 / 100)::decimal(9, 2) as amount
        from {{{{ source('raw', 'events') }}}} as e
        join ref(customers) as c on c.customer_id = e.customer_id
        join ref(shops) as s on s.shop_id = e.shop_id
        {join_to_other}
    """,
    "lines": """
        select o.order_id, l.line_no, p.product_id, o.ordered_at, o.amount / 2 as amount
        from ref(orders_{mart}) as o
        cross join range(1, 3) as l(line_no)
        join ref(products) as p on p.product_id = 2000 + (o.order_id * 7 + l.line_no) % 150
    """,
    "daily": """
        select o.ordered_at::date as day, o.shop_id, count(*) as lines, sum(l.amount) as total
        from ref(lines_{mart}) as l
        join ref(orders_{mart}) as o on o.order_id = l.order_id
        group by 1, 2
    """,
}


def models(tables: int) -> dict[str, str]:
    """Gives the SQL of each model, by its name."""
    found = {
        f"{name}s": DIMENSION.format(name=name, first=1000 * place, rows=rows)
        for place, (name, rows) in enumerate(DIMENSIONS.items(), 1)
    }
    for mart in range(1, tables // len(MART)):
        other = max(mart // 2, 1)
        join = f"join ref(orders_{other}) as o on o.order_id = {other * 100_000} + e.n // 2" if other < mart else ""
        blanks = {"mart": mart, "first": mart * 100_000, "first_of_other": other * 100_000, "join_to_other": join}
        found |= {f"{name}_{mart}": sql.format(**blanks) for name, sql in MART.items()}
    return {name: re.sub(r"ref\((\w+)\)", r"{{ ref('\1') }}", sql) for name, sql in found.items()}


def load(folder: Path, until_days_ago: int) -> None:
    """Fills the one source."""
    with duckdb.connect(folder / "shop.duckdb") as database:
        database.execute(f"""
            create schema if not exists raw;
            create or replace table raw.events as
            select n, 1000 + n * 37 % 400 as customer_id, 3000 + n * 11 % 40 as shop_id,
                current_date - {DAYS} + to_seconds(n * 86400 // {ORDERS_A_DAY}) as happened_at
            from range({(DAYS - until_days_ago) * ORDERS_A_DAY}) as t(n)
        """)


def measure(folder: Path, tables: int) -> dict[str, float]:
    """Builds a project twice, and gives the cost of all that follows dbt in the second run."""
    sql = models(tables)
    files = {f"models/{name}.sql": text for name, text in sql.items()}
    parse(write_project(folder, files | {"models/sources.yml": "sources: [{name: raw, tables: [{name: events}]}]"}))
    project, dbt_ended, statements = DbtProject(folder), [], []

    @dbt_assets(manifest=project.manifest_path)
    def shop(context: dg.AssetExecutionContext, dbt: DbtCliResource):
        yield from dbt.cli(["build"], context=context).stream()
        dbt_ended.append(time.process_time())

    def counted(cursor, statement, *arguments, execute=DuckDBCursorWrapper.execute, **options):
        if OUR_COMMENT in statement:
            statements.append(statement)
        return execute(cursor, statement, *arguments, **options)

    defs = sentinel.monitor(dg.Definitions([shop], resources={"dbt": DbtCliResource(project)}))
    job = defs.resolve_implicit_global_asset_job_def()
    with dg.DagsterInstance.ephemeral() as instance, patch.object(DuckDBCursorWrapper, "execute", counted):
        for days_ago in (1, 0):
            load(folder, days_ago)
            statements.clear()
            with contextlib.redirect_stdout(io.StringIO()):
                job.execute_in_process(QUIET, instance=instance)
        seconds = time.process_time() - dbt_ended[-1]
        for name in sql:
            rows = [batch.profile.rows for batch in sentinel.history(instance, name)]
            assert len(rows) == 2 and all(rows), f"{name} was not measured in both builds."
    assert len(statements) >= tables, "Our statements no longer pass through the cursor that counts them."
    return dict(zip(ALLOWANCE, (len(statements), sum(map(len, statements)), seconds), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, nargs=2, default=(30, 300), metavar=("FEW", "MANY"))
    few, many = parser.parse_args().tables
    if not 6 <= few < many or few % 3 or many % 3:
        parser.error("--tables takes two rising multiples of 3, from 6.")
    with tempfile.TemporaryDirectory() as scratch, offline_dbt(scratch):
        small, large = (measure(Path(scratch, str(tables)), tables) for tables in (few, many))
    print(f"The second check step | {few} tables | {many} tables | ratio")
    linear = (many - len(DIMENSIONS)) / (few - len(DIMENSIONS))  # Only the marts multiply.
    missed = False
    for cost, allowance in ALLOWANCE.items():
        ratio, most = large[cost] / small[cost], allowance * linear
        print(f"{cost} | {round(small[cost], 1):,} | {round(large[cost], 1):,} | {against(ratio, round(most, 2))}")
        missed |= ratio > most
    raise SystemExit(missed)


if __name__ == "__main__":
    main()
