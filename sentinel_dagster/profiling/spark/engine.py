"""The engine for Spark frames."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as f

from ...records.errors import Unmeasurable
from ..engines import Engine
from ..measurements import Measurements
from ..scope import Scope
from ..spelling import column_names
from .counting import count
from .expressions import without_nan
from .partitions import with_part
from .periods import tally_of
from .sampling import add_samples
from .tagging import PROFILING_TAG, job_tag

if TYPE_CHECKING:
    from ..aggregates import Aggregate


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
        with job_tag(self._frame.sparkSession, PROFILING_TAG):
            frame = self._prepared(columns, scope)
            parts, text_bytes = count(frame, columns, scope)
            add_samples(frame, columns, parts, text_bytes)
            parts[0].group = partial(tally_of, frame, columns)
            if scope.metrics:
                from ..metrics import measure_metrics

                measure_metrics(parts, partial(_run_metrics, frame, columns))
        return parts

    def _prepared(self, columns: dict[str, str], scope: Scope) -> DataFrame:
        """Selects the needed columns with NaN as null, and the position of each row's partition as "part"."""
        dtypes = dict(zip(self.names, (field.dataType for field in self._frame.schema), strict=True))
        kept = [f"{without_nan(columns[name], dtypes[name])} as {columns[name]}" for name in scope.needed]
        frame = self._frame.toDF(*columns.values()).selectExpr("int(0) as part", *kept)
        return with_part(frame, scope.split, columns) if scope.split else frame


def _run_metrics(
    frame: DataFrame, columns: dict[str, str], aggregates: Sequence["Aggregate"], empty: bool
) -> dict[int, Sequence[Any]]:
    values = [f.expr(aggregate.sql("spark", columns)) for aggregate in aggregates]
    found = frame.limit(0).agg(f.lit(0), *values) if empty else frame.groupBy("part").agg(*values)
    return {part: row for part, *row in found.collect()}
