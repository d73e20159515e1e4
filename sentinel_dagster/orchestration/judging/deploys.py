"""Traces a batch's failures to the deploy with which they began."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property

from ...detection.deploys import course_of, is_moderate
from ...detection.findings import adopted
from ...detection.history import OVERFLOW_RULE
from ...detection.reruns import without_reruns
from ...detection.stats.expectation import ADOPTED_AFTER
from ...incidents.faults import columns_of, is_hit
from ...records.batch import Batch
from ...records.code import CodeChange, Deploy
from ...records.finding import Finding, Severity
from ...records.settings.checks import DATA_CHECKS, PROFILE_CHECKS
from ...records.wording import listed
from ..guard import guarded
from .ancestors import ancestor, monitored_above
from .code import code_of, has_code, included_models
from .subject import Subject

_FROM_ABOVE = "It comes from the tables above."


def with_code(subject: Subject) -> Subject:
    """Notes in the subject's batch which code built it, unless an earlier judgement has."""
    if subject.batch.code is None and not set(subject.checks).isdisjoint(PROFILE_CHECKS):
        with guarded(subject.log, f"read the code of {subject.asset}", subject.policy):
            code = code_of(subject.project, subject.asset, subject.history, subject.materialization)
            return replace(subject, batch=subject.batch.model_copy(update={"code": code}))
    return subject


def with_deploys(subject: Subject, findings: Sequence[Finding]) -> Sequence[Finding]:
    """Gives the findings with the deploy behind each failure, and with the added columns that are no news as notes."""
    if any(finding.status == "fail" for finding in findings):
        with guarded(subject.log, f"look for a deploy above {subject.asset}", subject.policy):
            tracer = _Tracer(subject)
            return [tracer.traced(f) if f.status == "fail" and f.check in DATA_CHECKS else f for f in findings]
    return findings


class _Tracer:
    def __init__(self, subject: Subject) -> None:
        self._subject, self._project, self._asset = subject, subject.project, subject.asset

    @cached_property
    def _history(self) -> list[Batch]:
        """The earlier batches. Reruns don't count towards adoption, nor do batches that ran without their checks."""
        history = without_reruns([batch.unwatched() for batch in self._subject.history], self._subject.batch.at)
        return [batch for batch in history if batch.code] or history

    def traced(self, finding: Finding) -> Finding:
        before, last, lasted = course_of(finding, self._history)
        if added := _added_columns(finding):
            return self._added(finding, added, before)
        if last and last.deploy:
            return self._continued(finding.replace(origin=last.origin), last, last.deploy, before, lasted)
        if last or before is None:
            return finding
        # A parent that lost keys is at fault for its orphans, so the deploy is sought above that parent.
        asset = finding.origin or self._asset
        changes = {
            changed: change
            for changed, change in self._changes(asset, before).items()
            if self._reaches(changed, change.columns, finding, asset)
        }
        if not changes or self._has_other_cause(finding, asset, before):
            return finding
        changed = self._likeliest(changes, asset)
        origin, model = self._named(changed, changes[changed])
        return finding.replace(origin=origin, deploy=Deploy(model=model, is_moderate=is_moderate(finding)))

    def _continued(self, finding: Finding, last: Finding, deploy: Deploy, before: Batch | None, failed: int) -> Finding:
        """Adopts a moderate shift that has lasted, unless a fault above may have become part of it."""
        # A new unit in one slice looks moderate in the whole column, until its rows are found again.
        was_new_unit = last.check == "distribution" and bool(last.slice) and not is_moderate(last)
        is_small = is_moderate(finding) and not was_new_unit
        finding = finding.replace(deploy=deploy.model_copy(update={"is_moderate": is_small}))
        if (
            is_small
            and failed >= ADOPTED_AFTER[Severity.MEDIUM]
            and not self._has_other_cause(finding, self._asset, before)
        ):
            return adopted(finding.replace(severity=Severity.MEDIUM), "lasted")
        return finding

    def _changes(self, asset: str, before: Batch) -> dict[str, CodeChange]:
        """Finds the asset's own change of code since an earlier batch, and those above it, nearest first."""
        batch, found = self._subject.batch, {}
        for each in (asset, *monitored_above(self._subject, asset)):
            if each == self._asset:
                if batch.code and batch.code.change and before.code and not batch.code.is_same(before.code):
                    found[each] = batch.code.change
            elif has_code(self._project, each) and (change := ancestor(self._subject, each).change):
                since, until = before.storage_id or float("inf"), batch.storage_id or float("inf")
                found |= {each: change} if since < (change.storage_id or 0) < until else {}
        return found

    def _has_other_cause(self, finding: Finding, asset: str, before: Batch | None) -> bool:
        """Says whether a new fault above, which no deploy explains, can have led to the finding."""
        return any(
            self._reaches(above, columns_of(fault), finding, asset)
            for above in (*([asset] if asset != self._asset else []), *monitored_above(self._subject, asset))
            for fault in ancestor(self._subject, above).faults_since(before)
        )

    def _reaches(self, origin: str, columns: Collection[str] | None, finding: Finding, asset: str) -> bool:
        """Says whether a change in some columns of `origin`, or with None in its rows, can show as the finding."""
        hit = self._project.sql.reached(origin, columns).get(asset, frozenset())
        if finding.rule in ("dropped", "renamed"):  # Today's SQL no longer tells of the column.
            return True
        if hit is None or asset != self._asset or finding.check in ("duplicates", "metrics"):
            return hit != frozenset()
        periods = self._subject.batch.profile.periods
        others = [column for _, column, _ in finding.evidence.get("also", ())]
        names = [finding.column, *others, periods.column if periods and finding.periods else None]
        return any(is_hit(hit, part) for name in filter(None, names) for part in name.split(", "))

    def _likeliest(self, changed: Collection[str], asset: str) -> str:
        """Picks the most upstream change that no sound table lies below, or else the nearest."""
        exposed, above = [asset], set(monitored_above(self._subject, asset))
        for each in exposed:
            parents = (parent for parent in self._project.graph.parents[each] if parent not in exposed)
            exposed += [
                parent for parent in parents if not (parent in above and ancestor(self._subject, parent).is_sound)
            ]
        return next((each for each in reversed(exposed) if each in changed), next(iter(changed)))

    def _named(self, asset: str, change: CodeChange) -> tuple[str, str]:
        """Gives the asset at which the incident opens, and the name of the changed model."""
        project = self._project
        if change.included is None:
            return asset, asset
        if unmonitored := project.sql.asset(change.included):
            return unmonitored, unmonitored
        # An ephemeral model is no asset, so all that include it name the same one of them.
        models = (each for each in project.dbt_nodes if has_code(project, each))
        first = min((each for each in models if change.included in included_models(project, each)), default=asset)
        return first, change.included.split(".", 2)[-1]

    def _added(self, finding: Finding, columns: list[str], before: Batch | None) -> Finding:
        """Lets a column pass if the team's code or a table above brought it. One that a source gained is LOW."""
        project, asset = self._project, self._asset
        node = project.dbt_nodes.get(asset)
        if asset not in project.definitions or (node and node.is_source):
            return finding.replace(severity=Severity.LOW)
        seen = f"{listed(columns)} were added" if finding.rule == OVERFLOW_RULE else finding.seen
        note = finding.replace(status="pass", severity=None, seen=seen)
        arrived = {
            name.casefold(): each.deploy
            for above in monitored_above(self._subject, asset)
            for each in ancestor(self._subject, above).findings
            if not each.failed or each.severity == Severity.LOW
            for name in _added_columns(each)
        }
        if all(name.casefold() in arrived for name in columns):
            deploy = arrived[columns[0].casefold()]
            return note.replace(deploy=deploy, note="" if deploy else _FROM_ABOVE)
        for changed, change in (self._changes(asset, before) if before else {}).items():
            if self._reaches(changed, change.columns, finding, asset):
                return note.replace(deploy=Deploy(model=self._named(changed, change)[1]))
        # An incremental model gains its parent's new column only with a full refresh, which may be weeks later.
        is_selected = node and all(project.sql.of(asset).column(node.unique_id, name) for name in columns)
        return note.replace(note=_FROM_ABOVE) if is_selected else finding


def _added_columns(finding: Finding) -> list[str]:
    """Names the columns that a finding reports as added, if it reports nothing else."""
    entries = (
        finding.evidence.get("also", []) if finding.rule == OVERFLOW_RULE else [[finding.rule, finding.column, None]]
    )
    is_added = finding.check == "schema" and all(rule == "added" for rule, _, _ in entries)
    return [column for _, column, _ in entries if column] if is_added else []
