"""Defines the limits on a step's Spark jobs, which are a field of `Policy`."""

from collections.abc import Mapping
from os import PathLike, fspath
from string import Formatter
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, InstanceOf, ValidationInfo, field_validator

from ..wording import listed, suggestion
from .options import Options

BUDGETS = ("max_runtime", "max_spill_gb", "max_skew", "max_failed_task_rate", "min_efficiency", "max_regression")
PLACEHOLDERS = ("app_id", "asset", "partition", "run_id")

Limit = Annotated[float, Field(ge=0, allow_inf_nan=False)]
# Validating it as `str` would flatten a dg.EnvVar into the variable's name.
Location = Annotated[InstanceOf[str], BeforeValidator(lambda v: fspath(v) if isinstance(v, PathLike) else v)]


class SparkBudget(Options):
    """The limits on a step's Spark jobs. Only those that are set are enforced, and docs/spark.md explains each."""

    max_runtime: Limit | None = None
    max_spill_gb: Limit | None = None
    max_skew: Annotated[Limit, Field(ge=1)] | None = None
    max_failed_task_rate: Annotated[Limit, Field(le=1)] | None = None
    min_efficiency: Annotated[Limit, Field(le=1)] | None = None
    max_regression: Limit | None = None

    notify: Literal["failure", "always"] = "failure"
    log: Location | None = Field(default=None, repr=False)
    report: Location | None = Field(default=None, repr=False)
    storage_options: Mapping[str, Any] = Field(default={}, repr=False, exclude=True)

    @field_validator("log", "report")
    @classmethod
    def _check_location(cls, location: str | None, info: ValidationInfo) -> str | None:
        if location is None:
            return None
        if not location.strip():
            raise ValueError("is empty")
        if info.field_name == "report" and location.lower().startswith(("http://", "https://")):
            raise ValueError("a report is saved to a local path, file:// or s3://, and not to a web address")
        for _, name, _, _ in Formatter().parse(location):
            if name is not None and name not in PLACEHOLDERS:
                hint = suggestion(name, PLACEHOLDERS) or f" There are {listed(PLACEHOLDERS)}."
                raise ValueError(f"there is no placeholder {{{name}}}.{hint}")
        return location

    @property
    def limits(self) -> dict[str, float]:
        """Gives the budgets that are set, by name."""
        return {name: limit for name in BUDGETS if (limit := getattr(self, name)) is not None}
