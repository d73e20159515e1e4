"""The value that stands for a table in a database. It imports nothing heavy."""

from dataclasses import KW_ONLY, dataclass, field
from typing import Any


@dataclass(frozen=True)
class SqlTable:
    """A table or view in a database, which is measured where it lives. Nothing runs until it is profiled.

    Args:
        name: The name as SQL spells it, such as `analytics.orders` or `"db"."Orders"`, or a tuple of its parts.
            A part without quotes changes case as it does in the database.
        connection: An open DB-API connection, an SQLAlchemy engine or connection, a BigQuery client, or a
            function that runs the SQL that it is given and returns the rows. It is never committed or closed.
        dialect: sqlglot's name for the database, such as "snowflake". Only a function needs it.
        where: An SQL condition. Only the rows that meet it are measured.
        is_view: Says that this is a view, for a database whose catalog we can't read.
    """

    name: str | tuple[str, ...]
    connection: Any = field(repr=False)
    _: KW_ONLY
    dialect: str | None = None
    where: str | None = None
    is_view: bool = False
