"""Finds the incident that each finding belongs to, in whatever order the findings arrive."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ..records.alerts.graph import Graph
from ..records.alerts.incident import Failure, Incident
from ..records.finding import Finding
from .correlation import CHECK_LAG, Causality
from .failures import ended, is_known, narrowed, repeats, without
from .faults import resembles
from .index import FailureIndex

_Found = tuple[Incident, Failure]


@dataclass(frozen=True)
class Grouping:
    """Places findings one by one, since a check may show a table's own fault beside the symptom of another's."""

    index: FailureIndex
    graph: Graph
    causality: Causality

    def add(self, failure: Failure, run_id: str | None, *, withdrawn: bool = False) -> None:
        """Puts each finding of a failed check into its incident, or into a new one."""
        if not failure.latest.unmeasured:
            self._leave_shared_cause(failure)
        placed: dict[tuple[str, str | None], list[Finding]] = defaultdict(list)
        opened: dict[str, Incident] = {}
        for finding in failure.latest.findings:
            part = narrowed(failure, [finding], finding.origin)
            known = self._continued(part)
            is_rerun = known is not None and part.latest.partition in known[1].flagged
            if not (is_rerun or withdrawn) and self._is_repeat(part):
                continue
            home, origin = (known[0], known[1].origin) if known else (self._home(part), part.origin)
            home = home or opened.get(part.blamed) or opened.setdefault(part.blamed, self.index.open(part))
            placed[home.id, origin].append(finding)
        parts = [(self.index.incidents[name], narrowed(failure, found, to)) for (name, to), found in placed.items()]
        for home, part in parts:
            home.acceptance = None if withdrawn else home.acceptance
            self.index.join(home, part, run_id)
        for home, part in parts:
            if home.id in self.index.incidents and not home.shared_cause:
                self._gather(home, part)

    def add_recovered(self, failure: Failure) -> None:
        """Reports a bad batch that a good one had replaced before we heard of it, as an incident that is over."""
        for origin in dict.fromkeys(finding.origin for finding in failure.latest.findings):
            part = narrowed(failure, [f for f in failure.latest.findings if f.origin == origin], origin)
            if not any(each.key == part.key for _, each in self._current(part.asset) if each.origin == part.origin):
                home = self._own(part) or self.index.open(part)
                self.index.put(home, ended(part.model_copy(update={"flagged": {}}), "recovered", self.index.now))

    def _continued(self, part: Failure) -> _Found | None:
        """Finds the failure that already has a finding's fault, at least as badly. Of several, it is the mildest."""
        (finding,) = part.latest.findings
        same = [(i, f) for i, f in self._current(part.asset) if f.key == part.key]
        if part.latest.unmeasured:
            return next(iter(same), None)
        known = [
            (incident, earlier)
            for incident, earlier in same
            if not incident.shared_cause
            and part.origin in (None, earlier.origin)
            and is_known(finding, earlier.latest.findings, same_rule=part.origin != earlier.origin)
            and not _is_fresh_symptom(part, earlier, incident)
        ]
        return min(known, key=lambda each: each[1].latest.severity, default=None)

    def _is_repeat(self, part: Failure) -> bool:
        """Says whether a rerun only shows what is known, and notes that it did, for the sake of what reads it next."""
        for incident, earlier in self.index.at(part.asset, resolved_too=True):
            if repeats(part, earlier) and not incident.unheard:
                self.index.put(incident, earlier.model_copy(update={"flagged": earlier.flagged | part.flagged}))
                return True
        return False

    def _home(self, part: Failure) -> Incident | None:
        """Finds the incident of a new or worse fault: that of its cause, or else the one that its asset has."""
        if cause := part.latest.cause:
            return self._sharing(cause, part) or self._own(part) or self._explaining(part)
        own = self._own(part)
        if _blames_code(part) or (own and any(_blames_code(f) and not f.ending for f in own.at_origin)):
            return own
        return self._explaining(part) or self._gone_on_from(part, own)

    def _gone_on_from(self, part: Failure, own: Incident | None) -> Incident | None:
        """Finds the incident of a fault that has no cause above: its asset's own, or one in which it is a symptom."""
        for incident, earlier in self.index.at(part.asset) if own is None else ():
            subjects = {finding.subject for finding in earlier.latest.findings}
            if earlier.slot == part.slot and not earlier.ending and part.latest.findings[0].subject in subjects:
                is_later = part.latest.at >= earlier.latest.at and all(each.ending for each in incident.at_origin)
                if not incident.shared_cause and (is_later or not _is_fresh_symptom(part, earlier, incident)):
                    return incident
        return own

    def _own(self, part: Failure) -> Incident | None:
        """Finds the incident that starts at the blamed asset, or in which that asset has bad rows as a symptom."""
        cause, finding = part.latest.cause, part.latest.findings[0]
        for incident, earlier in self._current(part.blamed):
            if earlier.blamed != part.blamed:
                continue
            if incident.shared_cause:
                is_home = bool(cause)
            elif incident.asset == part.blamed:
                # Other tables may follow with the same cause, and have no place in an incident about this one's data.
                is_home = not (cause and incident.announced and incident.id in self.index.with_anomalies)
            else:
                is_home = bool(part.origin) and self.causality.explains(earlier, part.blamed, part, finding)
            if is_home and not (_blames_code(part) and incident.asset != part.blamed):
                return incident
        return None

    def _sharing(self, cause: str, part: Failure) -> Incident | None:
        """Finds the incident of the tables that could not be measured for this cause."""
        for name in self.index.by_cause.get(cause, ()):
            alike = self.index.incidents.get(name)
            if alike and not alike.resolved_at and name not in self.index.with_anomalies:
                alike.shared_cause |= alike.asset != part.asset
                return alike
        return None

    def _leave_shared_cause(self, failure: Failure) -> None:
        for incident, earlier in self.index.at(failure.asset):
            if incident.shared_cause and earlier.key == failure.key and not earlier.ending:
                self.index.put(incident, ended(earlier, "recovered", self.index.now))

    def _explaining(self, part: Failure) -> Incident | None:
        """Finds the incident of a cause upstream. One that has ended opens again if its bad partition was read."""
        (finding,) = part.latest.findings
        over: _Found | None = None
        upstream = self.graph.upstream(part.blamed)
        causes = [(above, *found) for above in upstream for found in self.index.about(above, resolved_too=True)]
        # Of several causes that would do, one that shows the same fault is likelier than a nearer one.
        for above, incident, cause in sorted(causes, key=lambda each: not resembles(each[2], finding)):
            if cause.key != part.key and self.causality.explains(cause, above, part, finding):
                if not incident.resolved_at:
                    return incident
                over = (incident, cause) if over is None or cause.blamed == incident.asset else over
        return self._reopened(*over, part) if over and not part.latest.unmeasured else None

    def _reopened(self, over: Incident, cause: Failure, symptom: Failure) -> Incident:
        """Makes an ended failure active again, since its flagged partition has now spoilt another table."""
        batch = cause.worst if cause.worst.partition == symptom.latest.partition else cause.latest
        latest = batch.model_copy(update={"seen_at": symptom.latest.seen_at, "storage_id": symptom.latest.storage_id})
        again = Failure(
            **{name: getattr(cause, name) for name in ("asset", "origin", "check", "series", "storage_id", "declared")},
            latest=latest,
            flagged=cause.flagged,
            recalled=not over.unheard,
        )
        home = self._own(again) or self.index.open(again)
        self.index.join(home, again)
        return home

    def _gather(self, home: Incident, cause: Failure) -> None:
        """Takes over what was put down to an asset below only because its checks ran first."""
        for incident in list(self._below(cause, home)):
            if any(_blames_code(each) and not each.ending for each in incident.at_origin):
                continue
            failures = [each for each in incident.at_origin if not each.ending] or incident.at_origin
            explained = [(each, list(self._explained(cause, each))) for each in failures]
            older = incident.asset != cause.asset and _began_before(incident, failures, cause)
            is_whole = all(len(found) == len(each.latest.findings) for each, found in explained)
            if is_whole and not (incident.announced and (older or home.announced)):
                home = self.index.merge(home, incident)
                for blamed_since in (each for each in failures if each.key == cause.key and each.slot != cause.slot):
                    self.index.remove(home, blamed_since)
                continue
            for each, found in explained:
                if untold := [f for f in found if each.told is not None and not is_known(f, each.told)]:
                    self._move(incident, each, untold, home)

    def _below(self, cause: Failure, home: Incident) -> Iterable[Incident]:
        """Gives the incidents that start below a failure, or at its table where it now blames another."""
        below = {**self.graph.downstream(cause.asset), **(self.graph.downstream(cause.origin) if cause.origin else {})}
        found = (
            incident
            for asset in [*below, *([cause.asset] if cause.origin else [])]
            for incident, _ in self.index.about(asset)
            if incident.asset == asset != home.asset and not incident.shared_cause
        )
        return {incident.id: incident for incident in found}.values()

    def _explained(self, cause: Failure, symptom: Failure) -> Iterator[Finding]:
        upstream = self.graph.upstream(symptom.blamed)
        above = [asset for asset in dict.fromkeys([cause.asset, cause.blamed]) if asset in upstream]
        blamed = [each.subject for each in cause.latest.findings] if cause.key == symptom.key else []
        for finding in symptom.latest.findings:
            if finding.subject in blamed or any(self.causality.explains(cause, a, symptom, finding) for a in above):
                yield finding

    def _move(self, incident: Incident, failure: Failure, findings: list[Finding], home: Incident) -> None:
        moved = narrowed(failure, findings, failure.origin)
        partition = moved.latest.partition
        flagged = {} if partition is None else {partition: moved.latest.seen_at}
        self.index.join(home, moved.model_copy(update={"peak": None, "flagged": flagged, "told": ()}))
        if rest := without(failure, findings):
            self.index.put(incident, rest)
        else:
            self.index.remove(incident, failure)

    def _current(self, asset: str) -> list[_Found]:
        """Lists the failures about an asset that are active, or ended so lately that nobody has been told."""
        return [
            (incident, failure)
            for incident, failure in self.index.about(asset)
            if failure.ended_at is None or (incident.held_since and failure.ended_at >= incident.held_since)
        ]


def _blames_code(failure: Failure) -> bool:
    """Says whether a failure blames a deploy, which unlike lost keys can't be the symptom of anything above."""
    return any(each.deploy or (failure.origin and each.check != "references") for each in failure.latest.findings)


def _began_before(incident: Incident, failures: Iterable[Failure], cause: Failure) -> bool:
    """Says whether an incident was failing before its supposed cause, and so has a cause of its own."""
    written = cause.storage_id if not cause.origin else None
    earlier = (f for f in failures if f.storage_id != f.latest.storage_id and 0 < (f.storage_id or 0) < (written or 0))
    return cause.latest.seen_at - incident.opened_at > CHECK_LAG or any(earlier)


def _is_fresh_symptom(part: Failure, earlier: Failure, incident: Incident) -> bool:
    """Says whether a symptom is back after it passed, or is in another partition. Its cause may then be another."""
    partition = part.latest.partition
    is_elsewhere = partition is not None and partition not in earlier.flagged
    return earlier.blamed != incident.asset and (is_elsewhere or earlier.ending is not None)
