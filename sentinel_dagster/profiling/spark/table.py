"""A frame as the engine sees it."""

from dataclasses import dataclass
from typing import Self

from pyspark.sql import DataFrame
from pyspark.sql.types import DataType

from ...records.policy import Policy
from ..partitions import Split
from ..scope import Scope
from ..spelling import column_names
from .expressions import logical_type, without_nan
from .partitions import with_part


@dataclass(frozen=True)
class Table:
    """The needed columns under plain names, so that no name of the user's enters SQL, and with NaN as null."""

    frame: DataFrame
    """Its column "part" holds the position of each row's partition."""
    scope: Scope
    columns: dict[str, str]
    dtypes: dict[str, DataType]

    @classmethod
    def of(cls, frame: DataFrame, policy: Policy, split: Split | None) -> Self:
        fields = frame.schema.fields
        names = column_names(field.name for field in fields)
        scope = Scope.of(names, policy, split)
        columns = {name: f"c{position}" for position, name in enumerate(names)}
        dtypes = {name: field.dataType for name, field in zip(names, fields, strict=True)}
        kept = [f"{without_nan(columns[name], dtypes[name])} as {columns[name]}" for name in scope.needed]
        frame = frame.toDF(*columns.values()).selectExpr("int(0) as part", *kept)
        return cls(with_part(frame, split, columns) if split else frame, scope, columns, dtypes)

    @property
    def sampled(self) -> list[str]:
        return [name for name in self.scope.measured if self.scope.samples(logical_type(self.dtypes[name]))]
