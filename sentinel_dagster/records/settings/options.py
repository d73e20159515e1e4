"""Defines the base class of the settings that users type."""

from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator

from ..wording import suggestion


class Options(BaseModel):
    """Settings that are keyword-only and immutable. A misspelt field is refused with the nearest name."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, hide_input_in_errors=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_fields(cls, fields: Any) -> Any:
        for name in fields if isinstance(fields, dict) else ():
            if name not in cls.model_fields:
                hint = suggestion(str(name), cls.model_fields) or f" Its fields are {', '.join(cls.model_fields)}."
                raise ValueError(f"{cls.__name__} has no field {name!r}.{hint}")
        return fields
