"""Lists what was learned of a table, in words, and how to overrule each thing."""

import json
from collections.abc import Iterator
from typing import Literal, NamedTuple

from ..records.batch import Batch
from ..records.relations import Key, Reference, Total, joined
from ..records.wording import listed, percent

_FOUND_BY = {
    "policy": "the policy",
    "dbt": "dbt",
    "join": "a join",
    "name": "its name",
    "data": "the data",
}


class Learned(NamedTuple):
    """One thing that is known of a table, and the setting that overrules it."""

    kind: Literal["time column", "key", "reference", "total"]
    text: str
    overrule: str
    rule: Key | Reference | Total | None = None
    """The rule, if the batch was held to it and passed."""


def learned_in(batch: Batch) -> list[Learned]:
    """Lists a batch's time column, keys, references and matching totals."""
    return list(_learned(batch))


def _learned(batch: Batch) -> Iterator[Learned]:
    profile = batch.profile
    outcomes = {
        (f.check, f.column, f.segment): f for f in batch.findings if f.rule in ("key", "orphans", "lost_keys", "total")
    }

    def entry(rule: Key | Reference | Total, text: str, check: str, column: str, parent: str | None = None) -> Learned:
        finding = outcomes.get((check, column, parent))
        state = "; not enforced in its newest batch" if finding is None else "; it fails now" if finding.failed else ""
        never = f"Policy(never_learn={json.dumps([column.partition(', ')[0]], ensure_ascii=False)})"
        is_declared = isinstance(rule, Reference) and rule.found_by == "policy"
        kind: Literal["key", "reference", "total"] = (
            "key" if isinstance(rule, Key) else "reference" if isinstance(rule, Reference) else "total"
        )
        is_sound = finding and not (finding.failed or finding.resolution)
        return Learned(kind, text + state, "Policy(references=…)" if is_declared else never, rule if is_sound else None)

    if periods := profile.periods:
        text = f"{periods.column}, by {periods.grain} (from {_FOUND_BY[periods.found_by]})"
        yield Learned("time column", text, 'Policy(time_column="…") or Policy(time_column=False)')
    if profile.key:
        yield Learned("key", f"{listed(profile.key)} (declared)", "Policy(key=…)")
    for key in (each for each in profile.keys or () if each.has_held):
        yield entry(key, f"{key} (from {_FOUND_BY[key.found_by]})", "duplicates", joined(key.columns))
    for reference in (each for each in profile.references or () if each.retry_on is None):
        count = reference.count
        orphans = f", with {percent(count.orphan_rows / count.rows)} orphans" if count and count.orphan_rows else ""
        text = (
            f"{listed(reference.columns)} refers to {reference.target}{orphans} (from {_FOUND_BY[reference.found_by]})"
        )
        yield entry(reference, text, "references", joined(reference.columns))
    for total in profile.totals:
        name, days = total.column or "rows", " by period" if total.by_period else ""
        if ("references", name, total.parent) in outcomes:  # Two totals that were equal once say little.
            yield entry(total, " matches ".join(total.sides) + days, "references", name, total.parent)
