"""Relates the tables that one step reads: what to look for in each, and which of their batches belong together."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache, partial
from threading import Lock
from typing import TYPE_CHECKING, Any

import dagster as dg

from ....profiling.sql import SqlTable
from ....records.profile import Profile
from ....records.relations import Key, Reference, Total
from ....records.settings.policy import Policy
from ...definitions.project import Project
from ...definitions.references import declared_references
from ...guard import guarded
from ...store.materializations import latest_materialization
from ...store.recent import guided_by, last_profile
from .dbt import locate_loaded_source
from .locating import locate, locate_source
from .location import Location

if TYPE_CHECKING:
    from ....relations.candidates import Candidates
    from ....relations.totals import Parent

Event = dg.EventLogRecord | None


class RelatedTables:
    """Knows the last profile of each table of a step, and the new one of each that was read. Threads share it."""

    def __init__(self, context: dg.AssetCheckExecutionContext, project: Project, assets: Collection[str]) -> None:
        instance = context.instance
        self._project, self._run_id, self._log = project, context.run.run_id, context.log
        self._assets = [asset for asset in assets if "references" in project.checks[asset]]
        self._last = cache(lambda asset: last_profile(instance, project.key(asset)))
        self._latest = cache(lambda asset: latest_materialization(instance, project.key(asset), None))
        self._read: dict[str, tuple[Profile, Event]] = {}
        self._described: dict[str, Any] = {}
        self._lock, self._candidates = Lock(), cache(self._new_candidates)

    def policy(self, asset: str, location: Location, build: Event, table_at: Callable[[Location], SqlTable]) -> Policy:
        """Gives the policy to measure a table with, which has hints of its keys and its references."""
        project = self._project
        policy = guided_by(self._last(asset), project.specs[asset], project.policies[asset])
        if location.connector is None:
            return policy
        keys: Sequence[Key] = ()
        # The SQL's lineage is worked out as it is asked for, by one thread at a time.
        with self._lock, guarded(self._log, f"read the keys of {asset} from dbt's manifest"):
            if node := project.dbt_nodes.get(asset):
                keys = project.sql.relations(asset).keys(node.unique_id)
        if "references" not in project.checks[asset]:
            return policy.with_hints(keys=keys)
        references = partial(self._references, asset, location, build, table_at)
        return policy.with_hints(keys=keys, references=references, exact_sums=location.where is None)

    def compared(self, asset: str, profile: Profile, event: Event, stored: Profile) -> Profile:
        """Completes a new profile with its totals, and the age of each parent. Tables must come parents first."""
        if profile.scan == "full" and profile.rows and self._project.specs[asset].partitions_def is None:
            self._read[asset] = profile, event
        if profile.references is None:
            return profile.model_copy(update={"exact_sums": {}})
        # A batch that is read again keeps the ratios of its first reading, when its sources had not yet moved on.
        first = {total.identity: total for total in stored.totals if stored.rows == profile.rows}
        with guarded(self._log, f"compare {asset} with other tables") as attempt:
            lags = ((each, None if each.retry_on else self._lag(each.parent, event)) for each in profile.references)
            references = tuple(each.model_copy(update={"lag": lag}) for each, lag in lags)
            totals = (first.get(t.identity, t) if t.ratio is None else t for t in self._totals(asset, profile, event))
            return profile.model_copy(update={"references": references, "totals": tuple(totals), "exact_sums": {}})
        problems = profile.problems | {"references": f"It could not be compared with other tables. {attempt.cause}."}
        return profile.model_copy(update={"references": None, "exact_sums": {}, "problems": problems})

    def _new_candidates(self) -> "Candidates":
        from ....relations.candidates import Candidates

        def profiles() -> Mapping[str, Profile]:
            return {asset: last for asset in self._assets if (last := self._last(asset))}

        return Candidates(self._project.graph, profiles)

    def _references(
        self, asset: str, location: Location, build: Event, table_at: Callable[[Location], SqlTable], profile: Profile
    ) -> list[tuple[Reference, Any]]:
        from ....profiling.sql.references import ParentTable

        last, found = self._last(asset), list[tuple[Reference, Any]]()
        declared = declared_references(asset, self._project.policies[asset], self._project.specs)
        with self._lock:
            proposed = self._candidates().of(
                asset,
                profile,
                suggested=[*declared, *self._suggested_by_dbt(asset)],
                earlier=last.references or () if last else None,
                never_learn=self._project.policies[asset].never_learn,
                today=datetime.now(UTC).date(),
            )
        for reference in proposed:
            has_held = reference.count or reference.problem
            if reference.retry_on:
                found.append((reference, None))
            elif where := self._beside(reference, location, build):
                found.append((self._with_key(reference), ParentTable(partial(table_at, where), self._described)))
            # One that has held stays while its parent is monitored, or its failure would seem to have ended.
            elif reference.found_by == "policy" or (has_held and self._may_read(reference.parent)):
                problem = f"No table of {reference.parent} is known on the same connection"
                found.append((reference.model_copy(update={"problem": problem, "count": None}), None))
        return found

    def _suggested_by_dbt(self, asset: str) -> Sequence[Reference]:
        if (node := self._project.dbt_nodes.get(asset)) is None:
            return []
        sql = self._project.sql
        named = ((each, sql.asset(each.parent)) for each in sql.relations(asset).references(node.unique_id))
        return [each.model_copy(update={"parent": name}) for each, name in named if name and self._may_read(name)]

    def _may_read(self, asset: str) -> bool:
        return asset in self._project.policies and self._project.policies[asset].scan != "metadata"

    def _with_key(self, reference: Reference) -> Reference:
        """Takes the parent's declared key, where a policy names the parent alone."""
        policy, node = self._project.policy(reference.parent), self._project.dbt_nodes.get(reference.parent)
        key = tuple(policy.key or (node.key if node else ()))
        last = None if reference.parent_columns or key else self._last(reference.parent)
        if last and reference.columns[0] not in last.columns:
            key = next((each.columns for each in last.keys or () if each.has_held), ())
        is_unnamed = not reference.parent_columns and len(key) == len(reference.columns)
        return reference.model_copy(update={"parent_columns": key}) if is_unnamed else reference

    def _beside(self, reference: Reference, child: Location, build: Event) -> Location | None:
        """Locates a parent's whole table, if the child's connection reaches it."""
        project, parent = self._project, reference.parent
        if parent not in project.policies or not (reference.found_by == "policy" or self._may_read(parent)):
            return None
        ways: list[Callable[[], Location | None]] = [
            lambda: locate_source(project, parent, build) if build and parent in project.dbt_nodes else None,
            lambda: locate(project, parent, self._latest(parent)),
            lambda: locate_loaded_source(project, parent, {}),
        ]
        found = (where for way in ways if (where := way()) and where.connector == child.connector)
        return next((replace(where, where=None) for where in found), None)

    def _lag(self, parent: str, event: Event) -> int | None:
        """Gives the seconds by which a parent was built earlier, or None if in one run. A source is always current."""
        node = self._project.dbt_nodes.get(parent)
        if parent not in self._project.definitions or (node and node.properties["resource_type"] == "seed"):
            return None
        built = self._read[parent][1] if parent in self._read else self._latest(parent)
        if built is None or built.run_id == (event.run_id if event else self._run_id):
            return None
        return round((event.timestamp if event else datetime.now(UTC).timestamp()) - built.timestamp)

    def _totals(self, asset: str, profile: Profile, event: Event) -> Sequence[Total]:
        from ....relations.totals import matching_totals

        project, node = self._project, self._project.dbt_nodes.get(asset)
        if asset not in self._read or event is None or (node and node.properties["resource_type"] == "snapshot"):
            return ()
        names: Sequence[str | None] = project.graph.parents[asset]
        if node and not node.is_source:
            names = list(map(project.sql.asset, project.sql.relations(asset).stored_parents(node.unique_id)))
        parents = {name: self._built_from(name, event) for name in names if name and name != asset}
        last = self._last(asset)
        return matching_totals(profile, parents, last.totals if last else (), project.policies[asset].never_learn)

    def _built_from(self, parent: str, event: dg.EventLogRecord) -> "Parent | None":
        """Gives a parent's profile if this step has read the very batch that the table was built from."""
        from ....relations.totals import Parent

        profile, built = self._read.get(parent, (None, None))
        if profile is None:
            return None
        if built:
            return Parent(profile) if built.run_id == event.run_id or built.timestamp < event.timestamp else None
        last = self._last(parent)
        unseen = 1 - (last.rows or 0) / (profile.rows or 1) if last else 0
        return Parent(profile, max(unseen, 0)) if event.run_id == self._run_id else None
