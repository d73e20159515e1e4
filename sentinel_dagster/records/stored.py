"""The versioned envelope in which a record is stored."""

import json
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import PydanticSerializationError, to_jsonable_python


class UnreadableRecord(ValueError):
    """A stored record is corrupt, or was written by a newer release."""


class Record(BaseModel):
    """An immutable value."""

    model_config = ConfigDict(frozen=True, defer_build=True, ser_json_inf_nan="constants")

    def as_json(self, **options: Any) -> str:
        """Gives the record as JSON. Half of a surrogate pair, which UTF-8 can't hold, becomes "?"."""
        try:
            return self.model_dump_json(exclude_defaults=True, **options)
        except PydanticSerializationError:
            fields = self.model_dump(exclude_defaults=True, **options)
            return json.dumps(fields, ensure_ascii=False, default=to_jsonable_python).encode(errors="replace").decode()


class Stored(Record):
    """A record that outlives the process. Raise `FORMAT` when an older release would misread it."""

    FORMAT: ClassVar[int] = 1

    @classmethod
    def migrate(cls, fields: dict[str, Any], version: int) -> dict[str, Any]:
        """Brings the fields of an older format up to today's. No other code knows of older formats."""
        return fields

    def pack(self) -> dict[str, int | str]:
        # Dagster reads one string three times as fast as nested JSON, and its UI folds a JSON value into a link.
        return {"format": self.FORMAT, "data": self.as_json()}

    @classmethod
    def from_text(cls, text: str | None) -> Self:
        """Unpacks a record from the JSON of its packed form."""
        try:
            packed = json.loads(text or "")
        except ValueError:
            packed = None
        return cls.unpack(packed)

    @classmethod
    def unpack(cls, packed: object) -> Self:
        what = f"the stored {cls.__name__.lower()}"
        match packed:
            case {"format": int(version)} if version > cls.FORMAT:
                raise UnreadableRecord(
                    f"{what} has the newer format {version}, and this release reads up to {cls.FORMAT}: "
                    "upgrade sentinel_dagster"
                )
            case {"format": int(version), "data": str(data)}:
                try:
                    if version < cls.FORMAT:
                        data = json.dumps(cls.migrate(json.loads(data), version))
                    return cls.model_validate_json(data)
                except ValidationError as error:
                    raise UnreadableRecord(f"{what} is corrupt: {error.errors()[0]['msg']}") from None
                except (ValueError, LookupError, TypeError, AttributeError):
                    raise UnreadableRecord(f"{what} is corrupt: it is not in its format {version}") from None
        raise UnreadableRecord(f"{what} is corrupt: it has no format or no data")
