"""Brings the columns of a profile in format 1, which kept more of their values, within today's limits."""

from typing import TYPE_CHECKING, Any

from .rounding import safe_mode, safe_number, safe_quantiles, safe_times, spread_of
from .summary import QUANTILES, SEVERAL

if TYPE_CHECKING:
    import numpy as np

Fields = dict[str, Any]


def round_column(column: Fields, rows: int) -> None:
    """Rounds a stored column's numbers in place, as if its rows were measured today."""
    for summary in filter(None, (column.get("summary"), column.get("added"))):
        _round_summary(summary)
    summary, values = column.get("summary") or {}, rows - (column.get("nulls") or 0)
    filled = summary.get("sampled", values) - summary.get("blanks", 0)
    if (mean := column.pop("mean", None)) is not None and not 0 < filled < SEVERAL:
        column["mean"] = safe_number(mean, filled, spread=spread_of(summary.get("quantiles", ())))
    if 0 < values - (column.get("zeros") or 0) < SEVERAL:
        column.pop("abs_sum", None)
    if (times := column.get("times")) and times.get("seconds"):
        times["seconds"] = safe_times(times["seconds"], values)


def _round_summary(summary: Fields) -> None:
    sampled, quantiles = summary["sampled"], summary.get("quantiles", ())
    if len(quantiles) == QUANTILES:
        summary["quantiles"] = safe_quantiles(_rows_behind(quantiles, sampled))
    if isinstance(mode := summary.get("mode"), int | float):
        summary["mode"] = safe_mode(float(mode), summary.get("commonest", 0), spread_of(summary.get("quantiles", ())))
    if summary.get("magnitude") is not None and sampled - summary.get("blanks", 0) < SEVERAL:
        summary.update({field: round(summary.get(field, 0), 1) for field in ("magnitude", "magnitude_spread")})


def _rows_behind(quantiles: list[float], sampled: int) -> "np.ndarray":
    """Rebuilds sorted numbers that have these quantiles. Up to 25 rows, they are the very numbers."""
    import numpy as np

    if sampled >= QUANTILES * SEVERAL:  # Each quantile already stands for five rows.
        return np.repeat(np.array(quantiles, float), SEVERAL)
    ranks = np.arange(1, 2 * QUANTILES, 2) * sampled // (2 * QUANTILES)
    return np.asarray(np.interp(np.arange(sampled), ranks, quantiles))
