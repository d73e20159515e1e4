"""Defines what the report says of one asset: why it isn't fully checked, and what else needs a look."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, get_args

from ..records.alerts.incident import Silence
from ..records.batch import Batch
from ..records.coverage import Coverage
from ..records.failed_run import FailedRun
from ..records.finding import Finding
from ..records.wording import listed
from .formatting import moment
from .history import HistorySummary

Shortfall = Literal[
    "could not be checked",
    "not measured",
    "never ran",
    "measured by schema only",
    "still learning",
    "measured by counts only",
    "not monitored",
]
"""The ways in which an asset can fall short of being fully checked, worst first."""

RECENT_TIMELINES = 10
"""The number of dynamic partitions, newest first, that count. One for each delivery would else learn for ever."""

_NOT_JUDGED = "Its newest batch was never judged: its checks crashed or were left out, or it is older than they are."
_EXECUTE = "Execute its checks in Dagster, and read that run's log."
_BUILD = "Materialize a model that reads it."
_SEED = "Wait for more runs, or load its past with sentinel seed."


@dataclass(frozen=True)
class Gap:
    """Why an asset isn't fully checked, and what would mend that."""

    kind: Shortfall
    why: str
    fix: str = ""
    partitions: tuple[str, ...] = ()
    """The partitions that have this gap, unless the whole asset has it."""

    @property
    def label(self) -> str:
        """The words that follow a number of assets, as in "2 with partitions still learning"."""
        that = "that " if self.kind in ("could not be checked", "never ran") else ""
        return f"with partitions {that}{self.kind}" if self.partitions else self.kind

    @property
    def rank(self) -> int:
        return get_args(Shortfall).index(self.kind)

    def of_partitions(self, names: Sequence[str]) -> "Gap":
        """Narrows the gap to some partitions, which its sentence then names."""
        which, them = _partitions(names), "them" if names[1:] else "it"
        why, fix = {
            "never ran": (f"{which} never ran while monitored.", f"Materialize {them}."),
            "still learning": (f"{which} {'are' if names[1:] else 'is'} still learning.", self.fix),
        }.get(self.kind, (f"{which}: {self.why}", self.fix))
        return Gap(self.kind, why, fix, tuple(names))


@dataclass(frozen=True)
class Concern:
    """Why an asset isn't healthy, though no check of its newest batch may fail."""

    kind: Literal["flagged data", "old data", "unusual data"]
    why: str
    fix: str = ""
    partitions: tuple[str, ...] = ()
    run_id: str | None = None
    """The run that failed."""


def _partitions(names: Sequence[str]) -> str:
    return f"{'Partitions' if names[1:] else 'Partition'} {listed(names)}"


@dataclass(frozen=True, kw_only=True)
class Section:
    """What a feature adds to an asset on the page. Its findings replace the stored ones of its check."""

    check: str
    title: str
    badge: str
    tone: str
    """The badge's colour and symbol: "healthy", "warning" or "error"."""
    summary: str
    notes: Sequence[Sequence[str]] = ()
    """Lists of sentences, each of which is folded after its first few."""
    findings: Sequence[Finding] = ()


@dataclass(frozen=True, kw_only=True)
class Asset:
    name: str
    group: str = ""
    coverage: Coverage
    checks: Sequence[str] = ()
    past: HistorySummary = field(default_factory=HistorySummary)
    sections: Sequence[Section] = ()
    silence: Silence | None = None
    url: str | None = None
    """The address of its page in the Dagster UI."""
    is_source: bool = False
    """Whether it is a dbt source with no checks in Dagster, which is read when its models are built."""
    timelines: Sequence[str] = ()
    """The static partitions that it declares, or the static parts of its partition keys, less any that went unread."""
    flagged: Mapping[str, str] = field(default_factory=dict)
    """The partitions that hold flagged data and that no open incident names, each with its finding, if known."""
    failed_runs: Sequence[FailedRun] = ()
    """The runs that failed to write it since it was last written, newest first."""

    @cached_property
    def concerns(self) -> list[Concern]:
        """Lists what needs a look beside the failed checks, worst first."""
        return list(filter(None, [self._flagged_data(), self._old_data(), self._unusual_data()]))

    @property
    def gap(self) -> Gap | None:
        """The worst reason why it isn't fully checked, or None if all that is newest was measured and judged."""
        return next(iter(self.gaps), None)

    @cached_property
    def gaps(self) -> list[Gap]:
        """Lists why it isn't fully checked, worst first. Where its partitions differ, each gap names its own."""
        names = self.timelines or list(self.past.newest)[:RECENT_TIMELINES]
        having: dict[Gap | None, list[str]] = defaultdict(list)
        for name in names:
            having[self._gap_of(self.past.newest.get(name))].append(name)
        if len(having) > 1:
            gaps = [gap.of_partitions(sorted(own)) for gap, own in having.items() if gap and all(own)]
        else:
            gaps = list(filter(None, having or [self._gap_of(self.past.latest)]))
        if self.past.unjudged:
            missed = Gap("could not be checked", "No check judged its last run.", _EXECUTE)
            gaps.append(missed.of_partitions(sorted(self.past.unjudged, reverse=True)))
        return sorted(gaps, key=lambda gap: gap.rank)

    def _flagged_data(self) -> Concern | None:
        if not (names := sorted(self.flagged, reverse=True)):
            return None
        told = next((name for name in names if self.flagged[name]), None)
        finding = (f" In {told}: " if names[1:] else " ") + self.flagged[told] if told else ""
        why = f"{_partitions(names)} {'were' if names[1:] else 'was'} flagged and never mended.{finding}"
        return Concern(
            "flagged data", why, f"Rerun {'or accept them' if names[1:] else 'it, or accept it'}.", tuple(names)
        )

    def _old_data(self) -> Concern | None:
        if not self.failed_runs:
            return None
        last, runs = self.failed_runs[0], len({each.run_id for each in self.failed_runs})
        names = sorted({each.partition for each in self.failed_runs if each.partition}, reverse=True)
        if names:
            why = f"{_partitions(names)} failed to be written. In the last such run {last.why}."
        else:
            failed = f"Its last {runs} runs failed, and in the newest" if runs > 1 else "Its last run failed:"
            latest = self.past.latest if self.past.latest and self.past.latest.run_id else None
            age = latest and f" Its data is that of {latest.partition or moment(latest.at) + ' UTC'}."
            why = f"{failed} {last.why}.{age or ''}"
        return Concern("old data", why, "Read the run's log, and run it again.", tuple(names), last.run_id)

    def _unusual_data(self) -> Concern | None:
        watched = [(b.partition, f) for b in self.past.newest.values() for f in b.findings if f.watched]
        if not watched:
            return None
        (partition, finding), names = watched[0], {partition for partition, _ in watched if partition}
        why = (f"{_partitions([partition])}: " if partition else "") + finding.message
        return Concern("unusual data", why, "Nothing is due: it alerts once it is confirmed.", tuple(sorted(names)))

    def _gap_of(self, latest: Batch | None) -> Gap | None:
        coverage = self.coverage
        lack = coverage.reason, f"Add {coverage.advice}." if coverage.advice else ""
        if not coverage.monitored:
            return Gap("not monitored", *lack)
        again = _BUILD if self.is_source else _EXECUTE
        if latest is None or (latest.run_id is None and not latest.findings):
            if self.is_source:
                return Gap("not measured", "No run has read this source yet.", _BUILD)
            return Gap("never ran", "No run has written it since monitoring began.", "Materialize it.")
        if not latest.findings:
            return Gap("could not be checked", _NOT_JUDGED, again)
        applies = {"restatement": latest.profile.periods, "references": latest.profile.references}
        due = (check for check in self.checks if applies.get(check, True))
        if missing := [check for check in due if all(f.check != check for f in latest.findings)]:
            return Gap("could not be checked", f"Its newest batch has no result for {listed(missing)}.", again)
        if unknown := next((f for f in latest.findings if f.status == "unknown"), None):
            return Gap("could not be checked", unknown.message)
        measured = coverage.measured
        if (
            self.past.latest and latest.storage_id != self.past.latest.storage_id
        ):  # The coverage is of another partition.
            measured = self.past.extents.get(latest.storage_id, measured)
            lack = lack if measured == coverage.measured else ("Its newest batch was not measured in full.", again)
        if measured in ("none", "schema") and not self.sections:
            return Gap("not measured" if measured == "none" else "measured by schema only", *lack)
        status = next((f.status for f in latest.findings if f.status != "unchecked"), None)
        if status is None and not self.sections:
            return Gap("not measured", latest.findings[0].message)
        if status == "learning":
            return Gap("still learning", "It has too few batches to be compared with.", _SEED)
        return Gap("measured by counts only", *lack) if measured == "counts" else None
