"""Which references are worth a query."""

from datetime import date

import numpy as np
import pandas as pd

import sentinel_dagster as sentinel
from sentinel_dagster.records.alerts.graph import Graph
from sentinel_dagster.records.relations import OrphanCount, Reference
from sentinel_dagster.relations.candidates import Candidates

CODES = np.array([f"INV-{n:05}" for n in range(1000)])
TABLES = {
    "invoices": pd.DataFrame({"number": CODES}),
    "payments": pd.DataFrame({"reference": CODES[:900]}),
    "lines": pd.DataFrame({"document": np.repeat(CODES, 3)}),
}
PROFILES = {name: sentinel.profile(table) for name, table in TABLES.items()}


def link(table, parent, found_by="join", **more):
    own, key = (list(TABLES[name]) for name in (table, parent))
    return Reference(columns=own, parent=parent, parent_columns=key, found_by=found_by, **more)


def parents(table, *suggested, earlier=None, tables=TABLES):
    candidates = Candidates(Graph(dict.fromkeys(tables, ())), lambda: {name: PROFILES[name] for name in tables})
    found = candidates.of(
        table, PROFILES[table], suggested=suggested, earlier=earlier, never_learn=(), today=date(2024, 1, 1)
    )
    return [each.parent for each in found if each.retry_on is None]


def test_a_join_leads_to_the_key_and_of_two_keys_to_the_larger_table():
    assert (
        parents("lines", link("lines", "invoices")) == parents("payments", link("payments", "invoices")) == ["invoices"]
    )
    assert parents("invoices", link("invoices", "lines"), link("invoices", "payments")) == []


def test_codes_that_look_like_one_key_alone_are_tried_once_in_a_while():
    assert parents("lines", earlier=(), tables=["lines", "invoices"]) == ["invoices"]
    assert parents("lines", earlier=()) == []
    refuted = link("lines", "invoices", "data", retry_on=date(2024, 1, 5))
    assert parents("lines", earlier=[refuted], tables=["lines", "invoices"]) == []


def test_what_dbt_says_now_replaces_what_was_learned():
    held = link("lines", "payments", "name", count=OrphanCount(rows=1, values=1, parent_keys=1))
    assert parents("lines", earlier=[held]) == ["payments"]
    assert parents("lines", link("lines", "invoices", "dbt"), earlier=[held]) == ["invoices"]
