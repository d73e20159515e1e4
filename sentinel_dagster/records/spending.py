"""What our queries have cost on one day, and the message that a daily limit sends."""

from collections.abc import Callable
from datetime import date
from typing import TypeVar

from .stored import Stored
from .wording import lasting, listed

N = TypeVar("N", int, float)

OTHER_TABLES = ""
"""The name under which a stored record pools its cheapest tables."""
MAX_NAMED_TABLES = 20
GIB = 1 << 30


class Spending(Stored):
    """What was spent on one day in UTC. Each stored record adds to the earlier ones, unless it has `through`."""

    day: date
    bytes: dict[str, int] = {}
    """The bytes scanned, by asset. They are negative where a scan cost less than was set aside for it."""
    seconds: dict[str, float] = {}
    """The time that queries ran, by asset."""
    scanned: frozenset[tuple[str, str | None]] = frozenset()
    """The asset and partition of each large table that has had its scan of the day."""
    timed_out: frozenset[tuple[str, str | None, float]] = frozenset()
    """The asset, first partition and `query_timeout` of each scan that was stopped."""
    limit_reached: bool = False
    through: int | None = None
    """Set on a record that sums up all the records to this storage id, so that a reader can stop at it."""

    @property
    def gigabytes(self) -> float:
        return sum(self.bytes.values()) / GIB

    @property
    def minutes(self) -> float:
        return sum(self.seconds.values()) / 60

    def plus(self, other: "Spending") -> "Spending":
        """Gives the sum of both records."""
        return Spending(
            day=self.day,
            bytes=_added(self.bytes, other.bytes),
            seconds=_added(self.seconds, other.seconds),
            scanned=self.scanned | other.scanned,
            timed_out=self.timed_out | other.timed_out,
            limit_reached=self.limit_reached or other.limit_reached,
        )

    def costliest(self, most: int) -> list[str]:
        """Gives the assets with the largest shares of the bytes and the time, largest first."""
        size, seconds = (sum(map(abs, each.values())) or 1 for each in (self.bytes, self.seconds))
        shares = {a: abs(self.bytes.get(a, 0)) / size + spent / seconds for a, spent in self.seconds.items() if a}
        return sorted(shares, key=lambda asset: (-shares[asset], asset))[:most]

    def shortened(self) -> "Spending":
        """Gives the same totals with only the costliest tables named, so that an event stays small."""
        named = self.costliest(MAX_NAMED_TABLES)
        size, seconds = {a: self.bytes.get(a, 0) for a in named}, {a: round(self.seconds[a], 3) for a in named}
        size[OTHER_TABLES] = sum(self.bytes.values()) - sum(size.values())
        seconds[OTHER_TABLES] = round(sum(spent for a, spent in self.seconds.items() if a not in seconds), 3)
        return self.model_copy(update={"bytes": size, "seconds": seconds})

    def sentence(self, when: str, may_name: Callable[[str], bool] = bool) -> str:
        """Words the totals and the costliest tables that may be named. `when` is the day, as in "today"."""
        named = list(filter(may_name, self.costliest(MAX_NAMED_TABLES)))[:3]
        tables = [f"{asset} ({_cost(self.bytes.get(asset, 0), self.seconds[asset])})" for asset in named]
        most = f", most on {listed(tables)}" if tables else ""
        reached = " A daily limit was reached." if self.limit_reached else ""
        return f"Our queries used {_cost(sum(self.bytes.values()), 60 * self.minutes)} {when}{most}.{reached}"


def _added(one: dict[str, N], other: dict[str, N]) -> dict[str, N]:
    return one | {asset: one.get(asset, 0) + amount for asset, amount in other.items()}


def _cost(size: int, seconds: float) -> str:
    return f"{size / GIB:,.2f} GiB in {lasting(round(seconds, 1))}"
