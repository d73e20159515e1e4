"""Maps a database's column types to the logical types that every engine shares."""

import re
from dataclasses import dataclass
from typing import Self

from sqlglot import exp
from sqlglot.errors import SqlglotError

from ...records.profile import LogicalType
from .syntax import Sql, Type

_PARAMETERS = re.compile(r"(?is)[(<].*[)>]|(?<=^interval).*| collate .*")
_ZONED = {Type.TIMESTAMPTZ, Type.TIMESTAMPLTZ}
_TYPES: tuple[tuple[set[Type], LogicalType], ...] = (
    ({Type.BIT}, "other"),  # A number to sqlglot, but it can't be cast to one.
    (set(exp.DataType.NUMERIC_TYPES), "number"),
    ({Type.BOOLEAN}, "boolean"),
    ({*exp.DataType.TEXT_TYPES, Type.BPCHAR, Type.ENUM, Type.UUID}, "text"),
    ({Type.BINARY, Type.VARBINARY, Type.BLOB}, "binary"),
    ({Type.DATE, Type.DATE32}, "date"),
    ({Type.TIME, Type.TIMETZ, getattr(Type, "TIME_NS", Type.TIME)}, "time"),  # sqlglot 28.0 lacks the last.
    (set(exp.DataType.TEMPORAL_TYPES), "timestamp"),
    ({Type.INTERVAL}, "duration"),
    ({Type.ARRAY, Type.LIST, Type.VECTOR}, "list"),
    ({Type.STRUCT, Type.MAP, Type.OBJECT}, "struct"),
)


@dataclass(frozen=True)
class Column:
    name: str
    type: LogicalType
    sql_type: Type = Type.UNKNOWN

    @classmethod
    def of(cls, name: str, declared: str, dialect: str) -> Self:
        """Makes a column from its name and its type as the catalog spells it. An unknown type becomes "other"."""
        # The parameters don't matter here, and some catalogs cut long ones short.
        plain = "array" if declared.endswith("]") else _PARAMETERS.sub("", declared)
        try:
            sql_type = exp.DataType.build(plain, dialect=dialect).this
        except (SqlglotError, ValueError):
            return cls(name, "other")
        return cls(name, next((logical for types, logical in _TYPES if sql_type in types), "other"), sql_type)

    @property
    def is_float(self) -> bool:
        return self.sql_type in exp.DataType.FLOAT_TYPES

    @property
    def has_zone(self) -> bool:
        return self.sql_type in _ZONED

    @property
    def is_plain(self) -> bool:
        """Says whether every database can compare the column's values."""
        return self.type not in ("list", "struct", "other")

    @property
    def reference(self) -> Sql:
        return exp.column(self.name, quoted=True)
