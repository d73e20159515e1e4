"""A stand-in for BigQuery's client, which runs its SQL on DuckDB and keeps to its documented rules."""

from types import SimpleNamespace

import duckdb
import pyarrow as pa
import sqlglot
from google.api_core.exceptions import BadRequest
from google.cloud import bigquery
from sqlglot import exp

TYPES = {"BIGINT": "INT64", "DOUBLE": "FLOAT64", "VARCHAR": "STRING", "TIMESTAMP": "DATETIME", "DATE": "DATE"}
TYPES["TIMESTAMP WITH TIME ZONE"] = "TIMESTAMP"
ROW_BYTES = 100


class BigQuery:
    """The dataset `shop`. A table with a partition column refuses any query, or dry run, that doesn't filter by it."""

    default_query_job_config = None

    def __init__(self):
        self.database, self.required, self.reads, self.refused = duckdb.connect(), {}, [], []
        self.database.execute("""
            set timezone = 'UTC'; create schema shop; create schema catalog;
            create table catalog.columns (table_name text, column_name text, data_type text, ordinal_position int,
                                          is_hidden text, is_partitioning_column text);
            create table catalog.table_options (table_name text, option_name text, option_value text);
            create table catalog.partitions (table_name text, partition_id text, total_rows int,
                                             total_logical_bytes int);
            create table catalog.__tables__ (table_id text, type int, row_count int, size_bytes int);
        """)

    def load(self, name, columns, partitioned_by=None, form="%Y%m%d"):
        self.database.from_arrow(pa.table(columns)).create(f"shop.{name}")
        run = self.database.execute
        for n, (column, type, *_) in enumerate(run(f"describe shop.{name}").fetchall()):
            marks = ["YES" if mark else "NO" for mark in (column == "_PARTITIONTIME", column == partitioned_by)]
            run("insert into catalog.columns values (?, ?, ?, ?, ?, ?)", [name, column, TYPES[type], n, *marks])
        sizes = f"count(*), count(*) * {ROW_BYTES} from shop.{name}"
        run(f"insert into catalog.__tables__ select '{name}', 1, {sizes}")
        if partitioned_by:
            self.required[name] = partitioned_by
            partition = f"strftime({partitioned_by}, '{form}')" if form else f"{partitioned_by}::text"
            run(f"insert into catalog.table_options values ('{name}', 'require_partition_filter', 'true')")
            run(
                f"insert into catalog.partitions select '{name}', coalesce({partition}, '__NULL__'), {sizes} group by 2"
            )

    def query(self, sql, job_config):
        tree, size = sqlglot.parse_one(sql, "bigquery"), 0
        for table in [each for each in tree.find_all(exp.Table) if each.db]:
            if "INFORMATION_SCHEMA" in table.sql() or table.name == "__TABLES__":
                table.replace(exp.table_(table.name.rpartition(".")[2], "catalog"))
            else:
                table.set("catalog", None)
                size += ROW_BYTES * (rows := self._rows_read(table, sql))
                self.reads += [] if job_config.dry_run else [rows]
        for values in list(tree.find_all(exp.IgnoreNulls)):  # DuckDB's ARRAY_AGG takes neither this nor a LIMIT.
            value = values.find(exp.Ordered).this.sql("duckdb")
            values.replace(exp.var(f"ARRAY_AGG({value} ORDER BY {value} NULLS LAST)"))
        found = [] if job_config.dry_run else self.database.execute(tree.sql("duckdb")).fetchall()
        found = [bigquery.Row(row, {f"f{n}": n for n in range(len(row))}) for row in found]
        return SimpleNamespace(result=lambda: found, total_bytes_processed=size, total_bytes_billed=size)

    def _rows_read(self, table, sql):
        """Only a predicate that names nothing but the partition column spares partitions."""
        column, where = self.required.get(table.name), table.parent_select.args.get("where")
        pending, filters = [where.this] if where else [], []
        for each in pending:
            if isinstance(each := each.unnest(), exp.And):
                pending += [each.left, each.right]
            elif {found.name for found in each.find_all(exp.Column)} == {column}:
                filters.append(each)
        if column and not filters:
            self.refused.append(sql)
            raise BadRequest(f"Cannot query over table '{table.name}' without a filter over column(s) '{column}'")
        count = exp.select("COUNT(*)").from_(table.copy()).where(*filters)
        return self.database.execute(count.sql("duckdb")).fetchone()[0]
