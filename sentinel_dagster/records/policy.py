"""An asset's settings."""

from collections.abc import Callable, Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from .options import Options
from .spark_budget import SparkBudget
from .wording import suggestion

TABLE_CHECKS = ("volume", "nulls", "duplicates", "schema", "distribution", "duration")
CHECKS = (*TABLE_CHECKS, "quarantine", "spark", "lineage", "model")
CHECK_PREFIX = "sentinel_"


def _one_or_many(value: Any) -> Any:
    return [value] if isinstance(value, str | date) else value


Names = Annotated[Sequence[str], BeforeValidator(_one_or_many), AfterValidator(tuple)]
Dates = Annotated[Sequence[date], BeforeValidator(_one_or_many), AfterValidator(tuple)]
Share = Annotated[float, Field(ge=0, le=1)]
Positive = Annotated[float, Field(gt=0)]


class Policy(Options):
    """How an asset is measured and judged. docs/policies.md explains each field."""

    blocking: bool | Names = False
    skip: Names = ()
    sensitivity: Literal["low", "medium", "high"] = "medium"
    z_threshold: Positive | None = None
    max_history: Annotated[int, Field(ge=3, le=10_000)] = 720
    ignore_dates: Dates = ()

    key: Names = ()
    segment_by: str | None = None
    private: Names = ()
    ignore: Names = ()

    allow_empty: bool = False
    min_rows: Annotated[int, Field(ge=0)] | None = None
    max_null_rate: Share | Mapping[str, Share] | None = None
    max_seconds: Positive | None = None

    source: str | Path | Callable[..., Any] | None = None
    partition_column: str | None = None
    rerun_lazy: bool = True

    max_quarantine_rate: Share | None = None
    rejected: str | None = None

    spark: SparkBudget | None = None
    lineage: bool | None = None

    model: bool = False
    features: Names | None = None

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

    @model_validator(mode="after")
    def _keep_segments_public(self) -> Self:
        if self.segment_by in self.private:
            raise ValueError(f"segment_by would store the values of the private column {self.segment_by!r}")
        return self

    def overridden_by(self, other: "Policy") -> "Policy":
        """Only the fields that `other` sets override."""
        fields = {name: getattr(policy, name) for policy in (self, other) for name in policy.model_fields_set}
        return Policy(**fields)

    def blocks(self, check: str) -> bool:
        return self.blocking if isinstance(self.blocking, bool) else check in self.blocking

    @property
    def requested_checks(self) -> tuple[str, ...]:
        """The checks that exist only where a policy asks for them."""
        wanted = {
            "quarantine": self.max_quarantine_rate is not None,
            "spark": self.spark is not None,
            "lineage": self.spark is not None if self.lineage is None else self.lineage,
            "model": self.model,
        }
        return tuple(check for check, asked in wanted.items() if asked)
