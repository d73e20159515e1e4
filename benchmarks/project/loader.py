"""The loader, which copies what has arrived in a source system into the warehouse."""

from datetime import datetime
from pathlib import Path

import duckdb
import pandas as pd

STAMPS = {"app.usage": "received", "billing.invoices": "synced"}
"""The column in which a table gets the time of its load."""


def load(database: Path, feed: dict[str, pd.DataFrame], source: str, now: datetime) -> None:
    """Adds the day's rows to each table of the source. The first load brings the whole history."""
    with duckdb.connect(database) as connection:
        is_first = not connection.execute("from information_schema.schemata where schema_name = ?", [source]).fetchall()
        connection.execute(f"create schema if not exists {source}")
        for table in (name for name in feed if name.startswith(f"{source}.")):
            connection.register("feed", feed[table])
            stamp = f", arrives::timestamp + interval {now.hour} hour as {STAMPS[table]}" if table in STAMPS else ""
            rows = f"select * exclude (arrives){stamp} from feed where arrives"
            if is_first:
                connection.execute(f"create table {table} as {rows} <= date '{now.date()}'")
            else:
                connection.execute(f"insert into {table} {rows} = date '{now.date()}'")
        if source == "billing":
            connection.execute("""
                delete from billing.customers as old
                where modified < (select max(modified) from billing.customers where id = old.id)
            """)
