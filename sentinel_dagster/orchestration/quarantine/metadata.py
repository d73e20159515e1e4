"""Counts as the Dagster UI shows them."""

from collections.abc import Sequence
from typing import Any

import dagster as dg

from ...records.quarantine import QuarantineCounts
from ...records.wording import percent

COUNTS = "sentinel/quarantine"
_SHOWN = 20


def shown(counts: QuarantineCounts) -> dict[str, Any]:
    """A number that the UI plots, then the worst rules and sources."""
    whole = counts.whole
    rules = sorted(whole.rules.items(), key=lambda item: -item[1])
    sources = sorted(counts.sources.items(), key=lambda item: -item[1].rate)
    tables = {
        "rejected_by_rule": _table(("rule", "rejected"), rules),
        "rejected_by_source": _table(
            ("source", "rows", "rejected", "rate"),
            [(name, tally.rows, tally.rejected, percent(tally.rate)) for name, tally in sources],
        ),
    }
    return {"rejected_rows": whole.rejected, **{name: table for name, table in tables.items() if table.records}}


def _table(columns: Sequence[str], rows: Sequence[Sequence[str | int]]) -> dg.TableMetadataValue:
    lines = [dict(zip(columns, row, strict=True)) for row in rows[:_SHOWN]]
    if len(rows) > _SHOWN:
        lines.append({**dict.fromkeys(columns, ""), columns[0]: f"… and {len(rows) - _SHOWN:,} more"})
    schema = dg.TableSchema([dg.TableColumn(name) for name in columns])
    return dg.MetadataValue.table([dg.TableRecord(line) for line in lines], schema)
