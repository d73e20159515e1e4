"""Reads each table of a scan, within the limits on cost, and counts the orphans between them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, date, datetime
from functools import partial
from typing import Any

from ....detection import judge
from ....detection.periods.bad_days import bad_days
from ....profiling import profile
from ....profiling.scope import Scope
from ....profiling.sql.by_day import rows_by_day
from ....profiling.sql.dialects import database_of
from ....profiling.sql.metering import METER, Meter, Refusal
from ....profiling.sql.references import Description, ParentTable, described, with_references
from ....profiling.sql.selection import Selection
from ....records.alerts.graph import Graph
from ....records.errors import TryLater, Unmeasurable, safe_cause
from ....records.finding import Finding, Severity
from ....records.profile import Profile
from ....records.scan import Rule, Scan
from ....records.spending import GIB
from ....records.wording import counted, listed, percent
from ....relations.candidates import Candidates
from ....relations.from_dbt import DbtRelations
from ...capture.stored.location import Connection
from .origins import at_their_origins
from .tables import Table

NEARLY, NEARLY_IN_DBT = 0.05, 0.7
"""The share of repeats up to which a key shows. dbt's `unique_key` may also be a date that rows are replaced by."""
PASSES = 3.5
"""How often a table is usually read: for its counts, its repeated rows, its sample, and some columns once more."""
Progress = Callable[[str, Sequence[str]], Iterable[str]]


class Allowance(Meter):
    """Holds all the queries of one scan to a number of bytes and of minutes."""

    def __init__(self, gigabytes: float, minutes: float) -> None:
        self._gigabytes, self._minutes, self._seconds, self.bytes = gigabytes, minutes, 0.0, 0

    def reserve(self, size: int, passes: int = 2) -> Refusal | None:
        if self._seconds >= 60 * self._minutes:
            return Refusal(f"the scan has had its {self._minutes:g} minutes", "Raise --max-minutes.", may_count=False)
        if self.bytes + passes * size > self._gigabytes * GIB:
            return Refusal(f"the scan would pass {self._gigabytes:g} GiB", "Raise --max-gb.", may_count=False)
        return None

    def charge(self, size: int, seconds: float) -> None:
        self.bytes, self._seconds = self.bytes + size, self._seconds + seconds


class Survey:
    """One scan. `sizes` asks only the catalog, so that a person can see the cost before `run` reads any row."""

    def __init__(self, connection: Connection, tables: Mapping[str, Table], allowance: Allowance) -> None:
        self._connection, self._tables, self._allowance = connection, tables, allowance
        self._described: dict[str, Description] = {}
        self._profiles: dict[str, Profile] = {}
        self._gaps: dict[str, list[str]] = defaultdict(list)

    def sizes(self, progress: Progress) -> dict[str, int]:
        """Gives the bytes that reading each table will take, by its name. A table that is too large counts none."""
        for node in progress("Sizing", list(self._tables)):
            with self._attempt(node, "Not read."):
                self._described[node] = described(self._database(node))
        return {self._tables[node].name: int(PASSES * self._size(node)) for node in self._described}

    def run(self, project: str, graph: Graph, relations: DbtRelations, progress: Progress) -> Scan:
        now, found, rules = datetime.now(UTC), {}, list[Rule]()
        for node in progress("Reading", list(self._described)):
            with self._attempt(node, "Not read."):
                self._read(node)
        candidates = Candidates(graph, lambda: self._profiles)
        for node in progress("Comparing", list(self._profiles)):
            with self._attempt(node, "Not judged."):
                measured = self._with_references(node, candidates, relations, now.date())
                own = list(self._rules(node, measured))
                rules += [rule for rule, _ in own]
                found[node] = self._findings(node, measured, [(rule, what) for rule, what in own if rule.query], now)
        names = {node: table.name for node, table in self._tables.items()}
        return Scan(
            project=project,
            at=now,
            read=len(found),
            bytes=self._allowance.bytes,
            bad_days=at_their_origins(found, graph, names),
            rules=tuple(sorted(rules, key=lambda rule: not rule.exceptions)),
            gaps=dict(self._gaps),
        )

    def _read(self, node: str) -> None:
        table = self._tables[node]
        measured = profile(self._connection.table(table.location), policy=table.policy)
        if measured.not_scanned:
            self._gaps[measured.not_scanned.reason].append(table.name)
        elif not (measured.periods and measured.periods.grain == "day"):
            why = "No rows." if measured.rows == 0 else "No days to compare, so only keys and references were checked."
            self._gaps[why].append(table.name)
        if measured.scan == "full" or measured.periods:
            self._profiles[node] = measured

    def _with_references(self, node: str, candidates: Candidates, relations: DbtRelations, today: date) -> Profile:
        def propose(measured: Profile) -> list[tuple[Any, Any]]:
            allowed = {name for name in self._described if self._tables[name].policy.scan != "metadata"}
            suggested = [each for each in relations.references(node) if each.parent in allowed]
            never = self._tables[node].policy.never_learn
            chosen = candidates.of(node, measured, suggested=suggested, earlier=(), never_learn=never, today=today)
            table_of = partial(partial, self._connection.table)
            return [(e, ParentTable(table_of(self._tables[e.parent].location), self._described)) for e in chosen]

        columns, policy = self._described[node].columns, self._tables[node].policy.with_hints(references=propose)
        selection = Selection(self._database(node), columns, Scope.of(list(columns), policy, None))
        return with_references(selection, self._size(node), [self._profiles[node]])[0]

    def _rules(self, node: str, measured: Profile) -> Iterator[tuple[Rule, tuple[str, str]]]:
        """Yields each key and reference, with its check and the words for what the rows do that break it."""
        name, rows = self._tables[node].name, measured.rows or 1

        def some(count: int | None, verb: str, verbs: str) -> str:
            return f"{counted(count, 'row')} ({percent(count / rows)}) {verb if count > 1 else verbs}" if count else ""

        for key in measured.keys or ():
            if key.repeats is not None and key.repeats <= (NEARLY_IN_DBT if key.found_by == "dbt" else NEARLY) * rows:
                rule = Rule(name, f"{key} is a key", some(key.repeats, "repeat it", "repeats it"), key.query)
                yield rule, ("duplicates", f"repeat the key {key}")
        for each in measured.references or ():
            if each.count:
                parent, own = self._tables[each.parent].name, listed(each.columns)
                orphans = some(each.count.orphan_rows, "are orphans", "is an orphan")
                rule = Rule(name, f"{own} refers to {listed(each.parent_columns)} of {parent}", orphans, each.query)
                yield rule, ("references", f"have a value of {own} that {parent} lacks")

    def _findings(
        self, node: str, measured: Profile, broken: Sequence[tuple[Rule, tuple[str, str]]], now: datetime
    ) -> list[Finding]:
        """Judges the newest days as a first build would, and each older day by those around it."""
        policy, periods, columns = self._tables[node].policy, measured.periods, self._described[node].columns
        if periods is None or periods.grain != "day":
            return []
        time, size = columns[periods.column], 3 * self._size(node) // len(columns)
        counts = {
            what: rows_by_day(self._database(node), rule.query or "", time, size)
            for rule, what in (broken if time.type in ("date", "timestamp") else ())
        }
        newest = [f for f in judge(measured, [], policy, at=now) if f.periods and f.status == "fail"]
        return [*(f for f in newest if f.severity != Severity.LOW), *bad_days(periods.table, policy, counts)]

    def _database(self, node: str) -> Any:
        table = self._tables[node]
        return database_of(self._connection.table(table.location), table.policy.query_timeout)

    def _size(self, node: str) -> int:
        columns, column_bytes = self._described[node]
        return (column_bytes or 0) * len(columns)

    @contextmanager
    def _attempt(self, node: str, outcome: str) -> Iterator[None]:
        """Charges a table's queries to the scan, and notes why they failed, so that the other tables are still read."""
        token, table = METER.set(self._allowance), self._tables[node]
        try:
            yield
        except Exception as error:
            is_absent = any(words in str(error) for words in ("does not exist", "There is no table", "Not found"))
            cause = str(error) if isinstance(error, Unmeasurable | TryLater) else safe_cause(error, table.policy)
            cause = "There is no such table in this target, or no right to read it" if is_absent else cause
            self._gaps[f"{outcome} {cause.rstrip('.')}."].append(table.name)
        finally:
            METER.reset(token)
