"""Shows in the Dagster UI what is measured, what isn't and why, what was learned, and what it cost."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from functools import lru_cache
from time import monotonic
from typing import Any, NamedTuple

import dagster as dg

from ....incidents.repeats import short_hash
from ....records.stored import Record
from ....records.wording import counted, listed, markdown_text
from ....relations.learned import Learned, learned_in
from ...check_step.coverage import coverage_of
from ...definitions.project import Project
from ...judging.results import table_of
from ...store.recent import last_scanned, last_written
from ...store.reserved import COVERAGE, reserved_observation
from ...store.spending import recent_spending

FIRST_WAIT, LONGEST_WAIT = timedelta(minutes=2), timedelta(hours=6)
"""The least time between two refreshes. It doubles with each, and starts again with a deploy."""
SECONDS_A_TICK = 5
"""The time that one tick spends on reading assets. A large project takes several ticks."""
MAX_CHARACTERS = 60_000
"""About the most that the list of all assets holds, since Dagster+ refuses a large event."""

_FULL = "in full"
_WORDS = {"full": _FULL, "counts": "by counts only", "schema": "by schema only", "none": "not measured"}


class Refresh(Record):
    """When coverage was last worked out. It lives in the sensor's cursor, and losing it costs one more refresh."""

    definitions: str = ""
    events: str = ""
    """Hashes of the project's definitions, and of its newest events, at that time."""
    count: int = 0
    """The number of refreshes since the definitions changed."""
    at: datetime | None = None
    shown: str = ""
    """A hash of what the asset sentinel/coverage shows."""
    begun: str = ""
    """While a refresh takes several ticks, the hash of the events at its start. Later ones call for another."""

    def due_at(self, definitions: str, events: str, now: datetime) -> datetime | None:
        """Gives the time of the next refresh, or None while nothing has happened."""
        if self.at is None or self.at > now or definitions != self.definitions:
            return now
        wait = min(FIRST_WAIT * (1 << min(self.count - 1, 10)), LONGEST_WAIT)
        return None if events == self.events else self.at + wait

    def following(self, definitions: str, events: str, now: datetime, shown: str) -> "Refresh":
        count = self.count + 1 if definitions == self.definitions else 1
        return Refresh(definitions=definitions, events=self.begun or events, count=count, at=now, shown=shown)


class _Row(NamedTuple):
    extent: str
    why: str
    """Why it isn't measured in full, and what to add."""
    learned: list[Learned]


def show_coverage(
    instance: dg.DagsterInstance, project: Project, location: str, last: Refresh, deadline: float
) -> str | None:
    """Records the coverage unless it is shown already, and gives its hash. None means that assets are left to read."""
    rows, deadline = _rows_read(project), min(deadline, monotonic() + SECONDS_A_TICK)
    if not last.begun:
        rows.clear()
    with_events = set(instance.get_asset_keys())
    for asset in (asset for asset in project.specs if asset not in rows):
        if monotonic() > deadline:
            return None
        rows[asset] = _row(instance, project, asset, project.key(asset) in with_events)
    _rows_read.cache_clear()
    costs = [spent.sentence(f"on {spent.day} (UTC)") for spent in recent_spending(instance, project).values()]
    news, metadata = _summary(rows), {"code location": location} | _metadata(rows, costs)
    if (digest := short_hash(metadata)) != last.shown:
        instance.report_runless_asset_event(reserved_observation(COVERAGE, metadata, news=news))
    return digest


@lru_cache(maxsize=8)
def _rows_read(project: Project) -> dict[str, _Row]:
    """Gives the rows that earlier ticks of this refresh have read. The code server lives from one tick to the next."""
    return {}


def _row(instance: dg.DagsterInstance, project: Project, asset: str, has_events: bool) -> _Row:
    key = project.key(asset)
    newest = last_written(instance, key, None, 1) if has_events and project.has_table_checks(asset) else []
    batch = next(iter(newest), None)
    coverage = coverage_of(project, asset, batch)
    is_scanned = batch is None or (batch.findings and coverage.measured == "full")
    scanned = batch if is_scanned else last_scanned(instance, key)
    is_awaited = batch is None and project.has_table_checks(asset) and coverage.expected != "none"
    extent = "yet to run" if is_awaited else _WORDS[coverage.measured] if coverage.monitored else "not monitored"
    why = coverage.reason + (f" Add {coverage.advice}." if coverage.advice else "")
    return _Row(extent, "No run has written it yet." if is_awaited else why, learned_in(scanned) if scanned else [])


def _summary(rows: Mapping[str, _Row]) -> str:
    extents = Counter(row.extent for row in rows.values())
    first = f"{extents.pop(_FULL, 0):,} of {counted(len(rows), 'asset')} measured in full"
    rest = listed(f"{count:,} {extent}" for extent, count in sorted(extents.items()))
    return f"{first}; {rest}." if rest else f"{first}."


def _metadata(rows: Mapping[str, _Row], costs: list[str]) -> dict[str, Any]:
    lacking: dict[tuple[str, str], list[str]] = defaultdict(list)
    for asset, row in rows.items():
        if row.extent != _FULL:
            lacking[row.extent, row.why].append(asset)
    kinds = Counter(each.kind for row in rows.values() for each in row.learned)
    metadata: dict[str, Any] = {
        "measured in full": len(rows) - sum(map(len, lacking.values())),
        "learned": listed(counted(count, kind) for kind, count in kinds.items()) or "nothing yet",
        "cost": " ".join(costs) or "We ran no warehouse query on this day or the day before.",
    }
    if lacking:
        commonest = sorted(lacking.items(), key=lambda pair: -len(pair[1]))
        metadata["not in full"] = table_of(
            [{"assets": listed(names), "measured": extent, "why": why} for (extent, why), names in commonest]
        )
    return metadata | {"every asset": dg.MetadataValue.md(_markdown(rows))}  # Last, since the UI shows it whole.


def _markdown(rows: Mapping[str, _Row]) -> str:
    """Lists each asset with what was learned of it, as far as there is room. Those that have more to say come first."""
    parts: list[str] = []
    room = MAX_CHARACTERS
    for asset in sorted(rows, key=lambda asset: (not rows[asset].learned, rows[asset].extent == _FULL, asset)):
        part = "\n".join(_lines(asset, rows[asset]))
        if (room := room - len(part)) < 0:
            parts.append(f"And {counted(len(rows) - len(parts), 'more asset')}, which the report lists.")
            break
        parts.append(part)
    return "\n\n".join(parts)


def _lines(asset: str, row: _Row) -> Iterable[str]:
    yield f"**{markdown_text(asset)}**: {row.extent}. {markdown_text(row.why)}\n"
    for each in row.learned:
        yield f"- {each.kind.capitalize()}: {markdown_text(each.text)}. To overrule it: {markdown_text(each.overrule)}"
