"""Chooses the references whose orphans a table has counted: at most one for each column, so never one for each pair."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from datetime import date
from functools import cached_property

from ..records.alerts.graph import Graph
from ..records.columns import find_column, find_columns
from ..records.personal import words_of
from ..records.profile import ColumnProfile, Profile
from ..records.relations import FoundBy, Reference

MAX_LEARNED = 8
"""The most references that are learned for one table, each of which costs a statement in every build."""
MAX_REFUTED = 16
MIN_COVERED = 0.1
"""Numbers that only share a name with a key must span this share of it, or they may be any small numbers."""
LARGER = 1.02
"""A table that is joined one to one is the parent only at this multiple of the rows. Twins say nothing of that."""
_TABLE_PREFIX = re.compile(r"^(dim|fct|fact|stg|raw|src|base|int)_+")


class Candidates:
    """Proposes references among tables whose profiles are known, by the name and the look of their keys."""

    def __init__(self, graph: Graph, profiles: Callable[[], Mapping[str, Profile]]) -> None:
        self._graph, self._read_profiles = graph, profiles

    def of(
        self,
        table: str,
        profile: Profile,
        *,
        suggested: Sequence[Reference],
        earlier: Sequence[Reference] | None,
        never_learn: Sequence[str],
        today: date,
    ) -> list[Reference]:
        """Lists the references to count, and then the refuted ones, which have a `retry_on` and are only remembered.

        Args:
            table: The table's name in the graph.
            profile: Its new profile.
            suggested: The references that the policy, dbt and the joins suggest, in that order.
            earlier: Those of its last batch, or None if it has none. Names are then not tried, as no key is known.
            never_learn: The columns for which only a declared reference counts.
            today: The day, by which a refuted candidate may be due for another try.
        """
        refuted = {each.identity: each for each in earlier or () if each.retry_on and each.retry_on > today}
        # What the project no longer says, of a column for which it now says something else, is forgotten.
        said = {each.identity for each in suggested}
        columns_said = {columns for columns, _ in said}
        held = [
            each
            for each in earlier or ()
            if each.retry_on is None
            and each.found_by != "policy"
            and (each.identity in said or each.found_by in ("name", "data") or each.identity[0] not in columns_said)
        ]
        by_dbt = {each.identity for each in suggested if each.found_by == "dbt"} - refuted.keys()
        held = [each for each in held if each.identity in by_dbt or all(c != each.identity[0] for c, _ in by_dbt)]
        chosen = {each.identity[0]: each for each in suggested if each.found_by == "policy"}
        most, barred = len(chosen) + MAX_LEARNED, find_columns(never_learn, profile.columns)
        new = (each for each in suggested if each.found_by != "join" or self._is_likely(table, profile, each))
        for each in (*held, *new, *(() if earlier is None else self._by_name_or_look(table, profile))):
            columns = find_columns(each.columns, profile.columns)
            is_usable = len(columns) == len(each.columns) and set(barred).isdisjoint(columns)
            if is_usable and each.identity not in refuted and len(chosen) < most:
                chosen.setdefault(each.identity[0], each)
        is_open = len(refuted) < MAX_REFUTED
        counted = (each for each in chosen.values() if is_open or each in held or each.found_by == "policy")
        return [*counted, *refuted.values()]

    def _is_likely(self, table: str, profile: Profile, join: Reference) -> bool:
        """Says whether a join leads from this table to a key, and not from its key to a table that refers to it."""
        parent = self._profiles.get(join.parent)
        # Where both sides are keys, as with an invoice and its one payment, the larger table is the parent.
        is_smaller = parent is not None and (parent.rows or 0) > LARGER * (profile.rows or 0)
        if {name.casefold() for name in join.columns} in _keys_of(profile) and not is_smaller:
            return False
        name = find_column(join.parent_columns[0], parent.columns) if parent and len(join.columns) == 1 else None
        summary = parent.columns[name].summary if parent and name else None
        return not (summary and 2 * summary.distinct < summary.sampled) and join.parent not in self._graph.downstream(
            table
        )

    def _by_name_or_look(self, table: str, profile: Profile) -> Iterator[Reference]:
        own_keys = _keys_of(profile)
        for name, column in profile.columns.items():
            if column.is_nested:
                continue
            by_name, by_look = self._index.get(words_of(name), []), self._index.get(_look(column), [])
            # Many keys look alike, such as UUIDs. Then the look says nothing.
            parents = by_name or (by_look if len({key for _, key in by_look}) == 1 else [])
            if not parents or {name.casefold()} in own_keys or self._is_inherited(table, name):
                continue
            for parent, key in parents:
                fits = parent != table and _may_hold(column, self._profiles[parent], key, words_of(name))
                if fits and parent not in self._graph.downstream(table):
                    found_by: FoundBy = "name" if by_name else "data"
                    yield Reference(columns=(name,), parent=parent, parent_columns=(key,), found_by=found_by)
                    break

    def _is_inherited(self, table: str, name: str) -> bool:
        """Says whether a table upstream has this column too, so that its orphans are better counted there."""
        above = filter(None, map(self._profiles.get, self._graph.upstream(table)))
        return any(find_column(name, each.columns) and {name.casefold()} not in _keys_of(each) for each in above)

    @cached_property
    def _profiles(self) -> Mapping[str, Profile]:
        return self._read_profiles()

    @cached_property
    def _index(self) -> Mapping[Hashable, list[tuple[str, str]]]:
        """The tables and their keys, the most upstream first, by each name that refers to them and by their look."""
        index: dict[Hashable, list[tuple[str, str]]] = defaultdict(list)
        for table in (name for name in self._graph.parents_first if name in self._profiles):
            profile = self._profiles[table]
            for (key,) in (find_columns(each, profile.columns) or [""] for each in _keys_of(profile) if len(each) == 1):
                if key and not profile.columns[key].times:
                    own = [] if (words := words_of(key)) == "id" else [words]
                    for label in filter(
                        None, [*own, *(f"{stem}_{words}" for stem in _stems(table)), _look(profile.columns[key])]
                    ):
                        index[label].append((table, key))
        return index


def _keys_of(profile: Profile) -> list[set[str]]:
    """Lists a table's declared key and those that have held, in lower case."""
    learned = (key.columns for key in profile.keys or () if key.has_held and not key.valid_to)
    return [{name.strip('"`').casefold() for name in key} for key in (profile.key, *learned) if key]


def _stems(table: str) -> set[str]:
    """Gives the words by which a column may name a table: "customer" for "crm/dim_customers"."""
    name = _TABLE_PREFIX.sub("", words_of(table.rpartition("/")[2]))
    return {name, name.removesuffix("s"), name.removesuffix("es"), re.sub("ies$", "y", name)}


def _look(column: ColumnProfile) -> Hashable:
    """Gives what the values of a text column look like, if they are codes, and otherwise None."""
    summary = column.summary
    if summary is None or summary.length is None or summary.digits < 0.1 or column.times:
        return None
    return round(summary.length), summary.longest, *(round(4 * share) for share in (summary.upper, summary.lower))


def _may_hold(column: ColumnProfile, parent: Profile, key: str, name: str) -> bool:
    """Says whether a column's type and its number of values allow it to refer to a key."""
    if column.type != parent.columns[key].type or column.summary is None:
        return False
    is_bare_number = column.type == "number" and "_" not in name
    return not is_bare_number or column.summary.distinct >= MIN_COVERED * min(parent.rows or 0, column.summary.sampled)
