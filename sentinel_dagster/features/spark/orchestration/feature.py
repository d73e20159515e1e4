"""Plugs Spark's budgets and lineage into the core. Every step loads this, so the work is imported where it is done."""

import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary, WeakValueDictionary

import dagster as dg

from ....orchestration.definitions.feature import Feature
from ....orchestration.definitions.project import Project
from ....orchestration.internals import listen
from ....orchestration.judging.subject import Evaluation, Subject
from ....records.judgement import Judgement
from .. import BUDGET_CHECK, LINEAGE_CHECK

if TYPE_CHECKING:
    from ....incidents.summaries import RunSummary


class Spark(Feature):
    checks = (BUDGET_CHECK, LINEAGE_CHECK)

    def __init__(self) -> None:
        self._thread = threading.local()
        self._listeners: WeakValueDictionary[tuple[int, str], Any] = WeakValueDictionary()
        self._logs: WeakKeyDictionary[object, dict[str, Any]] = WeakKeyDictionary()
        """The event log that each step read last, since all partitions of a range run share one."""

    def evaluate(self, subject: Subject) -> Evaluation:
        from .budget_check import judge_budgets
        from .evidence import gather
        from .lineage_check import judge_lineage

        evidence = gather(subject, self._logs.setdefault(subject.log, {}))
        judges = {"spark": judge_budgets, "lineage": judge_lineage}
        return Evaluation.joined(judge(subject, evidence) for check, judge in judges.items() if check in subject.checks)

    def on_start(self, project: Project, context: dg.InitResourceContext) -> None:
        from .listener import RunListener

        if context.instance and context.run:
            key = (id(context.instance), context.run.run_id)
            if key not in self._listeners:
                self._listeners[key] = listener = RunListener(project, self._own_seconds)
                listen(context.instance, context.run.run_id, listener)

    @contextmanager
    def own_work(self) -> Iterator[None]:
        before, started = self._own_seconds(), time.monotonic()
        try:
            yield
        finally:
            self._thread.seconds = before + time.monotonic() - started

    def _own_seconds(self) -> float:
        """Gives the time that this thread has spent on our own work, which counts against no budget."""
        return getattr(self._thread, "seconds", 0.0)

    def observed_edges(self, instance: dg.DagsterInstance) -> list[tuple[str, str]]:
        from .observed import observed_edges

        return observed_edges(instance)

    def run_summary(self, project: Project, judgement: Judgement) -> "RunSummary | None":
        from ..summaries import run_summary

        budget = project.policy(judgement.asset).spark
        return run_summary(judgement) if budget and budget.notify == "always" else None

    def summary_lines(self, judgements: Iterable[Judgement], period: str) -> list[str]:
        from ..summaries import summary_lines

        return summary_lines(judgements, period)
