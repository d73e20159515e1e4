"""sqlglot's classes, under names that hold for every release that we support."""

from typing import TYPE_CHECKING

from sqlglot import exp

if TYPE_CHECKING:
    from sqlglot.expressions import DType as Type
    from sqlglot.expressions import Expr as Sql
else:
    Sql, Type = exp.Expression, exp.DataType.Type

__all__ = ["Sql", "Type"]
