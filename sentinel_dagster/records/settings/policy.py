"""An asset's settings."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    FiniteFloat,
    StringConstraints,
    field_validator,
    model_validator,
)

from ..columns import covers, hides, resembles
from ..private import Private
from ..profile import Profile
from ..wording import suggestion
from .checks import CHECK_PREFIX, CHECKS
from .hints import Hints
from .options import Options
from .public_holidays import holidays_of
from .spark_budget import SparkBudget

QUERY_TIMEOUT = 300
"""In seconds."""


def _one_or_many(value: Any) -> Any:
    return [value] if isinstance(value, str | date) else value


Names = Annotated[Sequence[str], BeforeValidator(_one_or_many), AfterValidator(tuple)]
Dates = Annotated[Sequence[date], BeforeValidator(_one_or_many), AfterValidator(tuple)]
Share = Annotated[float, Field(ge=0, le=1)]
Positive = Annotated[float, Field(gt=0)]


class Metric(Options):
    """A number that is measured in every batch. Text alone stands for its `sql`.

    Args:
        sql: An SQL aggregate over the table's columns, such as "sum(amount)".
        min: The least value allowed, from the first batch on.
        max: The greatest value allowed, from the first batch on.
        direction: "up" or "down", where only a change that way is an anomaly.
    """

    sql: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=10_000)]
    min: FiniteFloat | None = None
    max: FiniteFloat | None = None
    direction: Literal["up", "down"] | None = None

    @model_validator(mode="after")
    def _order_limits(self) -> Self:
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError(f"min ({self.min:g}) is above max ({self.max:g})")
        return self


MetricName = Annotated[str, StringConstraints(min_length=1, max_length=100)]
MetricOrSql = Annotated[Metric, BeforeValidator(lambda value: {"sql": value} if isinstance(value, str) else value)]


class Policy(Options):
    """How an asset is measured and judged. docs/policies.md explains each field."""

    blocking: bool | Names = False
    skip: Names = ()
    sensitivity: Literal["low", "medium", "high"] = "medium"
    z_threshold: Positive | None = None
    max_history: Annotated[int, Field(ge=3, le=10_000)] = 720
    ignore_dates: Dates = ()
    holidays: Names = ()

    key: Names = ()
    references: Annotated[Mapping[str, str], Field(max_length=100)] | None = None
    never_learn: Names = ()
    time_column: str | Literal[False] | None = None
    loaded_at: str | None = None
    segment_by: str | None = None
    private: Names = ()
    public: Names = ()
    ignore: Names = ()
    metrics: Annotated[Mapping[MetricName, MetricOrSql], Field(max_length=100)] = {}

    allow_empty: bool = False
    min_rows: Annotated[int, Field(ge=0)] | None = None
    max_null_rate: Share | Mapping[str, Share] | None = None
    max_age_hours: Positive | None = None
    max_seconds: Positive | None = None

    source: str | Path | Callable[..., Any] | None = None
    partition_column: str | None = None
    rerun_lazy: bool = True

    table: str | None = None
    connection: str | None = None
    scan: Literal["auto", "full", "metadata"] = "auto"
    query_timeout: Annotated[float, Field(gt=0, le=86_400)] = QUERY_TIMEOUT

    max_quarantine_rate: Share | None = None
    rejected: str | None = None

    spark: SparkBudget | None = None
    lineage: bool | None = None

    model: bool = False
    features: Names | None = None

    _shared: frozenset[str] = frozenset()
    _marked: Mapping[str, str] = {}
    _hints: Hints = Hints()

    @field_validator("blocking", "skip")
    @classmethod
    def _name_real_checks(cls, checks: bool | Sequence[str]) -> bool | Sequence[str]:
        if isinstance(checks, bool):
            return checks
        names = tuple(name.removeprefix(CHECK_PREFIX) for name in checks)
        for name in names:
            if name not in CHECKS:
                raise ValueError(f"there is no check {name!r}.{suggestion(name, CHECKS)}")
        return names

    @field_validator("holidays")
    @classmethod
    def _name_real_places(cls, places: Sequence[str]) -> Sequence[str]:
        for place in places:
            holidays_of(place)
        return places

    @model_validator(mode="after")
    def _keep_private_apart(self) -> Self:
        if self.segment_by and any(hides(name, self.segment_by) for name in self.private):
            raise ValueError(f"segment_by would store the values of the private column {self.segment_by!r}")
        if both := [name for name in self.public if any(covers(private, name) for private in self.private)]:
            raise ValueError(f"the column {both[0]!r} can't be both private and public")
        return self

    def overridden_by(self, other: "Policy") -> "Policy":
        """Gives a copy with the fields that `other` sets."""
        fields = {name: getattr(policy, name) for policy in (self, other) for name in policy.model_fields_set}
        return Policy(**fields)

    def shared(self, names: Collection[str]) -> "Policy":
        """Gives a copy that knows these private names to be meant for many assets, so that a table may lack them."""
        copy = self.model_copy()
        copy._shared = frozenset(names)
        return copy

    @property
    def shared_names(self) -> frozenset[str]:
        """The private names that were given for many assets at once."""
        return self._shared

    def with_marked(self, marked: Mapping[str, str]) -> "Policy":
        """Gives a copy that takes these columns as private unless they are `public`. Each has dbt's mark on it."""
        copy = self.model_copy()
        copy._marked = marked
        return copy

    @property
    def marked(self) -> Mapping[str, str]:
        return self._marked

    @property
    def named_private(self) -> dict[str, Private]:
        """The columns that the policy or dbt names as private, each with the reason."""
        marked = {name: Private(by="dbt", kind=mark) for name, mark in self._marked.items() if not self.is_public(name)}
        return marked | {name: Private(by="policy") for name in self.private}

    def is_public(self, column: str) -> bool:
        """Says whether the user has asked for a column's values, by `public` or by `segment_by`."""
        return any(covers(name, column) for name in (*self.public, self.segment_by) if name)

    def with_hints(self, **hints: Any) -> "Policy":
        """Gives a copy that has these fields of `Hints`, besides those that it had."""
        copy = self.model_copy()
        copy._hints = replace(self._hints, **hints)
        return copy

    @property
    def hints(self) -> Hints:
        return self._hints

    def after(self, previous: Profile | None) -> "Policy":
        """Gives a copy that also measures the rows appended since a table's previous profile."""
        return self.with_hints(previous=previous)

    @property
    def previous(self) -> Profile | None:
        return self._hints.previous

    def as_of(self, now: datetime) -> "Policy":
        """Gives a copy under which a table is measured as if it were this time, as a replay of its past needs."""
        return self.with_hints(now=now)

    @property
    def now(self) -> datetime | None:
        return self._hints.now

    def private_names(self, columns: Collection[str]) -> list[str]:
        """The private names that concern a table. A shared one does only if some column's name is like it."""
        return [name for name in self.private if name not in self._shared or resembles(name, columns)]

    def is_holiday(self, day: date) -> bool:
        return any(day in holidays_of(place) for place in self.holidays)

    def blocks(self, check: str) -> bool:
        if isinstance(self.blocking, bool):
            return self.blocking and check in CHECKS and CHECKS[check].blocks_with_all
        return check in self.blocking
