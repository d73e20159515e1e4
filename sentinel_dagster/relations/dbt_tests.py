"""Writes learned rules as dbt's singular tests, which need no package and no change to the project's YAML."""

import json
import math
from collections.abc import Mapping
from typing import Any

from ..records.relations import Key, Reference, Total

HEADER = "-- Written by sentinel export."
ORPHAN_MARGIN = 2
"""A test allows this multiple of the share of orphans that the table has now."""
TOTAL_MARGIN = 0.01

Node = Mapping[str, Any]
"""A model, seed, snapshot or source, as dbt's manifest has it."""


def dbt_test(rule: Key | Reference | Total, table: Node, parent: Node | None) -> str | None:
    """Gives the SQL of a test that returns rows once the rule breaks, or None for a rule that a test can't express."""
    if isinstance(rule, Key):
        sql = _unique(rule, table)
    elif parent is None or (isinstance(rule, Total) and rule.by_period):
        return None
    else:
        sql = _no_orphans(rule, table, parent) if isinstance(rule, Reference) else _equal_totals(rule, table, parent)
    return f"{HEADER}\n{sql}\n"


def _unique(key: Key, table: Node) -> str:
    columns = ", ".join(map(_column, key.columns))
    conditions = [f"{_column(name)} is not null" for name in key.columns]
    if key.valid_to:
        current = (table.get("config") or {}).get("dbt_valid_to_current")
        conditions.append(
            f"({_column(key.valid_to)} is null{f' or {_column(key.valid_to)} = {current}' if current else ''})"
        )
    return (
        f"select {columns}, count(*) as copies\nfrom {_relation(table)}\nwhere {' and '.join(conditions)}\n"
        f"group by {columns}\nhaving count(*) > 1"
    )


def _no_orphans(reference: Reference, table: Node, parent: Node) -> str:
    def value(side: str, name: str) -> str:
        return (
            f"cast({side}.{_column(name)} as {{{{ dbt.type_string() }}}})"
            if reference.as_text
            else f"{side}.{_column(name)}"
        )

    pairs = list(zip(reference.columns, reference.parent_columns, strict=True))
    filled = " and ".join(f"child.{_column(own)} is not null" for own, _ in pairs)
    matching = " and ".join(f"{value('parent', key)} = {value('child', own)}" for own, key in pairs)
    orphans = (
        f"from {_relation(table)} as child\nwhere {filled}\n"
        f"  and not exists (select 1 from {_relation(parent)} as parent where {matching})"
    )
    if not (reference.count and reference.count.orphan_rows):
        return f"select child.*\n{orphans}"
    allowed = math.ceil(1000 * ORPHAN_MARGIN * reference.count.orphan_rows / reference.count.rows) / 1000
    return (
        f"with orphans as (\nselect count(*) as n\n{orphans}\n)\n"
        f"select n from orphans where n > {allowed} * (select count(*) from {_relation(table)})"
    )


def _equal_totals(total: Total, table: Node, parent: Node) -> str:
    def summed(name: str | None, node: Node) -> str:
        value = "count(*)" if name is None else f"coalesce(sum({_column(name)}), 0)"
        return f"(select {value} as total from {_relation(node)})"

    own, other = summed(total.column, table), summed(total.parent_column, parent)
    return (
        f"select child.total, parent.total as parent_total\nfrom {own} as child\ncross join {other} as parent\n"
        f"where abs(child.total - parent.total) > {TOTAL_MARGIN} * abs(parent.total)"
    )


def _relation(node: Node) -> str:
    if node["resource_type"] == "source":
        return f"{{{{ source({_text(node['source_name'])}, {_text(node['name'])}) }}}}"
    version = "" if node.get("version") is None else f", v={json.dumps(node['version'])}"
    return f"{{{{ ref({_text(node['package_name'])}, {_text(node['name'])}{version}) }}}}"


def _column(name: str) -> str:
    """Has dbt's adapter quote a column. It escapes nothing, so the quotes within the name are doubled here."""
    return f"{{{{ adapter.quote({_text(name.replace('`', '``').replace(chr(34), chr(34) * 2))}) }}}}"


def _text(value: str) -> str:
    """Writes a Jinja string, in which braces can't end the expression."""
    return json.dumps(value).replace("{", "\\u007b").replace("}", "\\u007d")
