"""Measures the fields of struct columns in the sample, so that every engine has them alike."""

from collections.abc import Iterator, Mapping
from itertools import islice

import numpy as np
import polars as pl

from ...records.columns import hides
from ...records.personal import personal_kind
from ...records.profile import ColumnProfile, Profile
from ...records.summary import SEVERAL
from ..measurements import Measurements, column_profile
from ..scope import SEED, Scope
from ..spelling import column_names
from .column import Column, Frame
from .from_polars import column_of_polars
from .object_column import ObjectColumn

MAX_FIELDS = 60
"""The most fields in a table. A struct whose fields don't all fit gets none, lest it look like a changed schema."""
MAX_SUMMARISED_FIELDS = 10
MAX_DEPTH = 3
MAX_ROWS = 10_000


def profile_with_fields(part: Measurements) -> Profile:
    """Makes a profile with the fields of its structs. Their nulls are estimates if the sample isn't all rows."""
    profile, taken, summarised = part.profile(), 0, 0
    columns = dict(profile.columns)
    for name, sample in part.sample.items():
        if columns[name].type != "struct" or sample.is_empty() or _keys_are_private(name, part.scope):
            continue
        if len(sample) > MAX_ROWS:
            sample = sample[np.random.default_rng(SEED).choice(len(sample), MAX_ROWS, replace=False)]
        found, fields = list(islice(_walk(sample, 1), MAX_FIELDS + 1)), {}
        fit = taken + len(found) <= MAX_FIELDS and not any(personal_kind(path) for path, _ in found)
        for path, column in found if fit else ():
            nulls = column.nulls()
            type = column.type if nulls < len(sample) else "unknown"
            fields[path] = ColumnProfile(type=type, nulls=round(nulls * part.rows / len(sample)))
            if type != "struct" and part.scope.samples(type) and summarised < MAX_SUMMARISED_FIELDS:
                values = pl.concat(
                    piece.columns[path].sample() for piece in Frame(len(sample), {path: column}).slices()
                )
                fields[path] = column_profile(fields[path], values, part.scope)
                summarised += 1
        taken += len(fields)
        columns[name] = columns[name].model_copy(update={"fields": fields})
    return profile.model_copy(update={"columns": columns}) if taken else profile


def _keys_are_private(name: str, scope: Scope) -> bool:
    """Says whether a private struct's keys may be data. They are a schema only if the policy names single fields."""
    covering = [private for private in scope.policy.private if hides(private, name)]
    by_field = [private.strip('"`').casefold().startswith(f"{name.casefold()}.") for private in covering]
    return name in scope.private and not (by_field and all(by_field))


def _walk(struct: pl.Series, depth: int) -> Iterator[tuple[str, Column]]:
    for name, column in _children(struct):
        yield name, column
        if column.type == "struct" and depth < MAX_DEPTH:
            yield from ((f"{name}.{path}", inner) for path, inner in _walk(column.sample(), depth + 1))


def _children(struct: pl.Series) -> Iterator[tuple[str, Column]]:
    if isinstance(struct.dtype, pl.Struct):
        yield from ((field.name, column_of_polars(field.alias(""))) for field in struct.struct.unnest().get_columns())
        return
    rows = struct.to_list()
    records = [row for row in rows if isinstance(row, Mapping)]
    # Dicts whose keys vary are maps: their keys are data, which must be neither stored nor taken for a schema.
    if len(records) >= SEVERAL and all(record.keys() == records[0].keys() for record in records):
        for name, key in zip(column_names(records[0]), records[0], strict=True):
            yield name, ObjectColumn.holding([row[key] if isinstance(row, Mapping) else None for row in rows])
