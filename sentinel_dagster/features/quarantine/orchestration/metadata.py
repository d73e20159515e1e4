"""Shows the counts of rejected rows in Dagster's UI."""

from typing import Any

from ....orchestration.judging.results import table_of
from ....records.wording import percent
from ..counts import QuarantineCounts

COUNTS = "sentinel/quarantine"


def counts_metadata(counts: QuarantineCounts) -> dict[str, Any]:
    """Converts counts to metadata: a number that the UI plots, then tables of rules and sources, worst first."""
    rules = sorted(counts.whole.rules.items(), key=lambda item: -item[1])
    sources = sorted(counts.sources.items(), key=lambda item: -item[1].rate)
    tables = {
        "rejected_by_rule": [{"rule": name, "rejected": f"{rejected:,}"} for name, rejected in rules],
        "rejected_by_source": [
            {"source": name, "rows": f"{tally.rows:,}", "rejected": f"{tally.rejected:,}", "rate": percent(tally.rate)}
            for name, tally in sources
        ],
    }
    return {"rejected_rows": counts.whole.rejected, **{name: table_of(rows) for name, rows in tables.items() if rows}}
