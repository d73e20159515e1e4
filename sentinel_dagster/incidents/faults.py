"""Decides which kinds of fault can cause which below."""

from collections.abc import Callable, Mapping

from ..records.alerts.incident import Failure
from ..records.finding import Finding
from ..records.settings.checks import check_named

Columns = frozenset[str] | None
"""Some column names, or None where all are hit or nothing is known."""
ColumnReach = Callable[[str, frozenset[str]], Mapping[str, Columns]]
"""A function from some columns of an asset to those made from them. An asset that it leaves out may be hit anywhere."""

_SIGNS_OF_ROWS = {"vanished_category", "mix", "swapped"}
"""The rules that name a column, though it may only show that rows are missing, or be one of two."""
_COLUMN_CHECKS = {"nulls", "distribution", "schema"}
"""The checks whose findings depend only on the columns that they name."""
_ROW_COUNT_RULES = {"drop", "spike", "shrink", "empty"}


def can_cause(cause: Failure, above: str, symptom: Failure, finding: Finding, column_reach: ColumnReach) -> bool:
    """Says whether bad data of this kind can show as a finding below. Bad rows can show as anything."""
    added, columns = set[str | None](), set[str]()
    for fault in (each for batch in (cause.latest, cause.worst) for f in batch.findings for each in _itemized(f)):
        names = columns_of(fault)
        if (fault.check, fault.rule) == ("schema", "added"):
            added.add(fault.column)
        elif names is None or above != cause.asset or fault.check == "references" or fault.rule in _SIGNS_OF_ROWS:
            return True
        else:
            columns |= names
    shown = _itemized(finding)
    # A join renames a column whose name the added one has taken.
    if added and finding.check == "schema" and any(each.rule == "added" or each.column in added for each in shown):
        return True
    if not columns:
        return False
    hit = column_reach(above, frozenset(columns)).get(symptom.asset)
    return hit is None or not check_named(symptom.check) or any(_may_show(hit, each) for each in shown)


def resembles(cause: Failure, finding: Finding) -> bool:
    """Says whether a failure shows a finding's own fault: in whole rows, or by the same check in the same column."""

    def kind(fault: Finding) -> tuple[str, str | None] | None:
        return None if fault.check == "references" or columns_of(fault) is None else (fault.check, fault.column)

    return kind(finding) in map(kind, cause.latest.findings)


def columns_of(fault: Finding) -> Columns:
    """Gives the columns that a failure lies in, or None if it may be in whole rows."""
    is_of_rows = fault.check in ("volume", "duplicates") or fault.rule == "total"
    return None if is_of_rows or fault.column is None else frozenset([fault.column, *fault.column.split(", ")])


def is_hit(columns: Columns, column: str | None) -> bool:
    """Says whether a column, or a field of it, is among those hit. None asks about whole rows."""
    if columns is None or column is None:
        return columns is None
    names = {name.casefold().split(".")[0] for name in columns}
    # The database names an expression that has no alias, so it may be any column.
    return column.casefold().split(".")[0] in names or any("(" in name for name in columns)


def _itemized(finding: Finding) -> list[Finding]:
    """Gives one finding for each fault that a finding stands for."""
    others = [finding.replace(rule=rule, column=column) for rule, column, _ in finding.evidence.get("also", ())]
    return others if others and finding.rule == "more" else [finding, *others]


def _may_show(hit: frozenset[str], finding: Finding) -> bool:
    """Says whether a finding may come from some columns of its table, where whole rows are known to be sound."""
    if finding.status == "unknown" or finding.rule in ("dropped", "renamed"):  # Today's SQL tells nothing of these.
        return True
    if finding.check in _COLUMN_CHECKS and finding.rule != "swapped" and (names := columns_of(finding)):
        return any(is_hit(hit, name) for name in names)
    counts_rows = finding.check == "volume" and finding.rule in _ROW_COUNT_RULES and finding.segment is None
    return bool(hit) and not counts_rows
