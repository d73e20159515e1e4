"""Holds a project's queries to its daily limits, and a large table to one scan a day."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from threading import RLock

import dagster as dg

from ...profiling.sql.metering import METER, Meter, Refusal
from ...records.errors import Unmeasurable
from ...records.spending import GIB, Spending
from ..definitions.project import Project
from ..store import spending
from ..store.notices import Notice, post_notice
from ..store.recent import is_failing

LARGE_BYTES = GIB
"""A larger table or partition is scanned at most once a day."""
MAX_TIMEOUTS = 3
"""The number of an asset's partitions that may time out in a day before its others wait too."""
UNSTORED_SHARE = 0.01
"""The most of either limit that a step spends before it stores that, and reads what other steps have spent."""

_SCANNED_TODAY = Refusal("a table above 1 GiB is scanned only once a day", scanned_today=True)
_TIMED_OUT = 'A scan timed out today, so the next is tomorrow. Raise Policy(query_timeout=…), or set scan="metadata".'


class Bill:
    """One step's view of the project's spending today. Its threads share it."""

    def __init__(self, instance: dg.DagsterInstance, project: Project) -> None:
        self._instance, self._project, self._lock = instance, project, RLock()
        self._log: spending.SpendingLog | None = None
        self._unstored = Spending(day=spending.today())

    @contextmanager
    def metering(self, asset: str, partitions: Sequence[str | None], *, must_scan: bool) -> Iterator[None]:
        """Charges the queries of this thread to an asset during the block."""
        policy = self._project.policy(asset)
        meter = _TableMeter(self, asset, partitions, must_scan or policy.scan == "full", policy.query_timeout)
        token = METER.set(meter)
        try:
            yield
            if meter.is_large:  # A scan that failed is not the day's scan, but see `note_timeout`.
                self.add(asset, scanned=frozenset((asset, partition) for partition in partitions))
        finally:
            METER.reset(token)
            if meter.reserved:
                self.add(asset, -meter.reserved)

    def is_failing(self, asset: str, partition: str | None) -> bool:
        return is_failing(self._instance, self._project.key(asset), partition)

    def spent(self) -> Spending:
        """Gives today's spending, as far as this step knows it."""
        with self._lock:
            if self._log is None or self._log.total.day != spending.today():
                self.store()
                self._log = spending.SpendingLog(self._instance, self._project, spending.today())
                self._unstored = Spending(day=self._log.read().day)
            return self._log.total.plus(self._unstored)

    def add(self, asset: str, size: int = 0, seconds: float = 0, **more: object) -> None:
        """Records spending. It is stored once it matters, so that a killed step loses little."""
        settings = self._project.settings
        with self._lock:
            self.spent()
            fields = {"day": self._unstored.day, "bytes": {asset: size}, "seconds": {asset: seconds}, **more}
            self._unstored = unstored = self._unstored.plus(Spending.model_validate(fields))
            if (
                more
                or abs(unstored.gigabytes) > UNSTORED_SHARE * settings.max_daily_scan_gb
                or unstored.minutes > UNSTORED_SHARE * settings.max_daily_query_minutes
            ):
                self.store()

    def store(self) -> None:
        """Stores what this step has spent since it last did, and reads what the others have."""
        with self._lock:
            if self._log and self._unstored.seconds:
                self._log.add(self._unstored)
                self._unstored = Spending(day=self._unstored.day)
                self._log.read()

    def reserve(self, asset: str, size: int) -> Refusal | None:
        """Charges these bytes ahead of a scan, unless that would pass a limit."""
        if size / GIB > (most := self._project.settings.max_daily_scan_gb):  # No day would have room for it.
            reason = f"it is too large to scan within max_daily_scan_gb={most:g}"
            return Refusal(reason, "Raise that in monitor().", too_large=True)
        with self._lock:
            if (option := self._limit_passed(size)) is None and size:
                self.add(asset, size)
                if option := self._limit_passed(0):  # Another step got there first.
                    self.add(asset, -size)
            if option is None:
                return None
            limit = f"{option}={getattr(self._project.settings, option):g}"
            advice = f"Raise {option} in monitor() to scan more."
            if not (spent := self.spent()).limit_reached:
                text = (
                    "Until midnight UTC, a table whose scan would pass it is checked only by its schema and row count. "
                    f"{advice} {spent.sentence('today')}"
                )
                title = f"Scans have reached the daily limit of {limit}"
                post_notice(self._instance, Notice(key=f"spending-{spent.day}", asset=asset, title=title, text=text))
                self.add(asset, limit_reached=True)
            return Refusal(f"a scan would pass the project's daily limit of {limit}", advice, may_count=False)

    def _limit_passed(self, size: int) -> str | None:
        spent, settings = self.spent(), self._project.settings
        if spent.minutes >= settings.max_daily_query_minutes:
            return "max_daily_query_minutes"
        return "max_daily_scan_gb" if spent.gigabytes + size / GIB > settings.max_daily_scan_gb else None


@contextmanager
def billed(instance: dg.DagsterInstance, project: Project, asset: str, partitions: Sequence[str]) -> Iterator[None]:
    """Holds the queries of a table that an asset attaches or returns to the same limits as any other."""
    bill, must_scan = Bill(instance, project), bool(project.policy(asset).blocking)
    try:
        with bill.metering(asset, partitions or [None], must_scan=must_scan):
            yield
    finally:
        bill.store()


class _TableMeter(Meter):
    def __init__(
        self, bill: Bill, asset: str, partitions: Sequence[str | None], must_scan: bool, timeout: float
    ) -> None:
        self._bill, self._asset, self._partitions, self._must_scan = bill, asset, partitions, must_scan
        self._scan = (asset, next(iter(partitions), None), timeout)
        self.reserved = 0
        """The bytes that were charged ahead, and that no statement has used yet."""
        self.is_large = False

    def reserve(self, size: int, passes: int = 2) -> Refusal | None:
        stopped = [scan for scan in self._bill.spent().timed_out if scan[::2] == self._scan[::2]]
        if (self._scan in stopped or len(stopped) >= MAX_TIMEOUTS) and not self._is_urgent():
            raise Unmeasurable(_TIMED_OUT)  # Not a refusal, after which the checks would pass.
        is_large = size > LARGE_BYTES * len(self._partitions) > 0
        if is_large and not self._is_urgent():
            scanned = self._bill.spent().scanned
            if all((self._asset, partition) in scanned for partition in self._partitions):
                return _SCANNED_TODAY
        if refusal := self._bill.reserve(self._asset, passes * size):
            return refusal
        self.reserved += passes * size
        self.is_large |= is_large
        return None

    def _is_urgent(self) -> bool:
        """Says whether the table is scanned even if it already was today: that was asked for, or it is failing."""
        return self._must_scan or self._bill.is_failing(self._asset, next(iter(self._partitions), None))

    def charge(self, size: int, seconds: float) -> None:
        used = min(size, self.reserved)
        self.reserved -= used
        self._bill.add(self._asset, size - used, seconds)

    def note_timeout(self) -> None:
        if self._partitions:  # A second look at a measured table has none.
            self._bill.add(self._asset, timed_out=frozenset([self._scan]))
