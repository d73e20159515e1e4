"""SQLite."""

from sqlglot import exp

from ..columns import Column
from ..syntax import Sql
from .base import CatalogEntry, Database

_COLUMNS = "SELECT name, type FROM pragma_table_xinfo(the_table, the_schema) WHERE hidden <> 1"
_TYPE = "SELECT type FROM pragma_table_list(the_table) WHERE COALESCE(the_schema, schema) = schema"


class SQLite(Database):
    """A table in SQLite, which stores NaN as null, and times as text."""

    random = "RANDOM() / 18446744073709551616.0 + 0.5"

    def columns(self) -> list[Column]:
        return self.described(self.run(self._about_table(_COLUMNS)))

    def catalog_entry(self) -> CatalogEntry:
        return CatalogEntry(is_view=("table",) not in self.run(self._about_table(_TYPE)))

    def _about_table(self, template: str) -> Sql:
        return self.sql(template, the_table=self.relation.name, the_schema=self.relation.db or exp.null())
