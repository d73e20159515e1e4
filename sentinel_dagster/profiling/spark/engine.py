"""The engine for Spark frames."""

from pyspark.sql import DataFrame

from ...records.errors import Unmeasurable
from ..engines import Engine
from ..measurements import Measurements
from ..scope import Scope
from ..spelling import column_names
from .counting import count
from .expressions import without_nan
from .partitions import with_part
from .sampling import add_samples
from .tagging import as_profiling


class SparkEngine(Engine):
    def __init__(self, frame: DataFrame) -> None:
        if frame.isStreaming:
            raise Unmeasurable(
                "A streaming frame has no end to measure. Point Policy(source=…) at the table that it writes."
            )
        self._frame = frame
        self.names = column_names(frame.columns)

    def measure(self, scope: Scope) -> list[Measurements]:
        # Plain names, so that no name of the user's enters SQL.
        columns = {name: f"c{position}" for position, name in enumerate(self.names)}
        with as_profiling(self._frame.sparkSession):
            frame = self._prepared(columns, scope)
            parts, text_bytes = count(frame, columns, scope)
            add_samples(frame, columns, parts, text_bytes)
        return parts

    def _prepared(self, columns: dict[str, str], scope: Scope) -> DataFrame:
        """The needed columns with NaN as null, and the position of each row's partition as "part"."""
        dtypes = dict(zip(self.names, (field.dataType for field in self._frame.schema), strict=True))
        kept = [f"{without_nan(columns[name], dtypes[name])} as {columns[name]}" for name in scope.needed]
        frame = self._frame.toDF(*columns.values()).selectExpr("int(0) as part", *kept)
        return with_part(frame, scope.split, columns) if scope.split else frame
