"""Proposes a table's keys from its sample, and counts their repeats in all of its rows."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import combinations
from math import prod

import numpy as np
import polars as pl

from ..records.columns import find_columns
from ..records.errors import TryLater, safe_cause
from ..records.profile import ColumnProfile, Profile
from ..records.relations import Key
from .measurements import Measurements
from .periods.planning import future_of
from .periods.seconds import DAY, seconds_in
from .scope import LONGEST_SAMPLED_TEXT

MAX_KEYS = 3
"""More keys would cost more to count, and the later ones are likelier to be accidents."""
NEARLY_UNIQUE = 0.1
"""A candidate may repeat in this share of its rows, so that a key which has just broken is still proposed."""
RECOUNTED = 0.01
"""A candidate that never held costs a query only while it repeats in less than this share of the rows."""
MIN_ROWS = {"dbt": 10, "join": 100, "code": 100, "word": 1000}
"""The rows in which text must be unique before that is no accident, by what speaks for it."""
MIN_COLLISIONS = {"join": 4, "data": 20}
"""The repeats that chance would have given numbers as close together. A measure's values lie too far apart."""
MIN_PAIR_COLLISIONS = 0.25
"""Two columns are a key only if chance would have repeated this share of the rows, as in a table's grain."""
_PAIRED_COLUMNS, _PROBED_ROWS = 12, 2000


def with_keys(profile: Profile, part: Measurements) -> Profile:
    """Gives the profile with its possible keys, each with the count of its repeats."""
    policy = part.scope.policy
    if not (part.rows and part.scope.counts_duplicates):
        return profile
    earlier = {key.columns: key for key in (policy.previous.keys or () if policy.previous else ())}
    taken = [set(declared)] if (declared := find_columns(policy.key, profile.columns)) else []
    barred, keys = set(find_columns(policy.never_learn, profile.columns)), list[Key]()
    for key in _candidates(profile, part, list(earlier.values()), lambda: not taken):
        usable = barred.isdisjoint(key.columns) and {*key.columns, key.valid_to} <= {*profile.columns, None}
        if usable and not any(each <= set(key.columns) for each in taken):
            keys.append(earlier.get(key.columns, key))
            taken.append(set(key.columns))
        if len(keys) == MAX_KEYS:
            break
    return _counted(profile, part, keys)


def _candidates(
    profile: Profile, part: Measurements, earlier: Sequence[Key], has_none: Callable[[], bool]
) -> Iterator[Key]:
    """Yields the keys that have held, then those that dbt or a join points at, then those that the data suggests."""
    yield from (key for key in earlier if key.has_held)
    for hint in part.scope.policy.hints.keys:
        names = find_columns([*hint.columns, *filter(None, [hint.valid_to])], part.sample)
        if len(names) == len(hint.columns) + bool(hint.valid_to):
            valid_to = names.pop() if hint.valid_to else None
            key = hint.model_copy(update={"columns": tuple(names), "valid_to": valid_to})
            if _is_plausible_hint(key, profile, part):
                yield key
    singles = (name for name in part.sample if _is_identifier(name, profile.columns[name], part, "data"))
    yield from (Key(columns=(name,), found_by="data") for name in singles)
    if not has_none() or part.scope.split:
        return
    if (periods := profile.periods) and periods.is_summary and periods.dimensions:
        yield Key(columns=(periods.column, *periods.dimensions), found_by="data")
    previous = part.scope.policy.previous
    if previous and previous.keys is not None and previous.columns.keys() == profile.columns.keys():
        yield from earlier
        if (previous.rows or 0).bit_length() == part.rows.bit_length():  # It is searched again once it has doubled.
            return
    if has_none() and (pair := next(_pairs(profile, part), None)):
        yield Key(columns=pair, found_by="data")


def _is_plausible_hint(key: Key, profile: Profile, part: Measurements) -> bool:
    if key.found_by == "dbt" and part.scope.policy.hints.in_depth:
        return True
    if key.found_by == "join" and len(key.columns) == 1:
        return _is_identifier(key.columns[0], profile.columns[key.columns[0]], part, "join")
    rows = _sampled(key, part)
    may_round = not _is_exact(rows)
    return part.rows >= MIN_ROWS[key.found_by] and (may_round or _repeats(rows) <= NEARLY_UNIQUE * len(rows))


def _is_identifier(name: str, column: ColumnProfile, part: Measurements, found_by: str) -> bool:
    """Says whether a column is nearly unique, and by design: it is a code, or numbers or dates that lie close."""
    summary, filled = column.summary, part.rows - (column.nulls or 0)
    distinct = column.times.distinct if column.times else summary.distinct if summary else 0
    if 2 * filled < part.rows or distinct < (1 - NEARLY_UNIQUE) * (sampled := part.sample[name].count()) or sampled < 2:
        return False
    values = part.sample[name].drop_nulls()
    if column.type == "text" and summary and not column.times:
        if found_by == "join":
            return filled >= MIN_ROWS["join"]
        # Sentences and people's names repeat sooner or later.
        is_prose = values.head(_PROBED_ROWS).cast(pl.String).str.contains(r"\s").mean() > 0.05  # type: ignore[operator]
        return not (is_prose or column.private) and filled >= MIN_ROWS["code" if summary.digits > 0.1 else "word"]
    numbers = seconds_in(values) / DAY if column.times else values.to_numpy()
    if column.type == "boolean" or not np.isfinite(numbers).all() or (numbers % 1).any():
        return False
    gaps = np.diff(np.unique(numbers))
    gap = max(float(np.median(gaps)) * sampled / filled, 1) if len(gaps) else np.inf
    by_chance = filled / (2 * gap)
    return by_chance >= MIN_COLLISIONS[found_by] and (sampled - distinct) * (filled / sampled) ** 2 <= by_chance / 5


def _pairs(profile: Profile, part: Measurements) -> Iterator[tuple[str, str]]:
    """Yields the pairs of columns whose values repeat far less together than they would by chance."""
    counts: dict[str, tuple[int, float]] = {}
    for name, column in ((name, profile.columns[name]) for name in part.sample):
        if (summary := column.summary) and not (summary.decimals and summary.decimals[0]) and not column.times:
            counts[name] = summary.distinct, summary.commonest
        elif column.times:
            counts[name] = column.times.distinct, part.sample[name].count() / column.times.distinct
    names = [name for name, (distinct, _) in counts.items() if distinct > 1][:_PAIRED_COLUMNS]
    chance_of = cache(lambda name: _chance_of_equal(part.sample[name].drop_nulls()))
    for pair in combinations(names if part.rows >= MIN_ROWS["code"] else (), 2):
        (one, most_of_one), (other, most_of_other) = (counts[name] for name in pair)
        if most_of_one > other or most_of_other > one:  # Then some pair of values must repeat.
            continue
        if (chance := prod(map(chance_of, pair))) * part.rows / 2 >= MIN_PAIR_COLLISIONS:
            rows = _sampled(Key(columns=pair, found_by="data"), part)
            tried = (rows.head(_PROBED_ROWS), rows)
            if len(rows) and all(_repeats(each) <= RECOUNTED * chance * len(each) ** 2 / 2 + 1 for each in tried):
                yield pair


def _chance_of_equal(values: pl.Series) -> float:
    """Gives the chance that two different rows have the same value."""
    counts = values.unique_counts().to_numpy().astype(float)
    return float((counts * (counts - 1)).sum() / len(values) / (len(values) - 1))


def _sampled(key: Key, part: Measurements) -> pl.DataFrame:
    """Gives the key's columns in the sampled rows that must be unique."""
    rows = pl.DataFrame({str(n): part.sample[name] for n, name in enumerate(key.columns)})
    if key.valid_to:
        rows = rows.filter(~(seconds_in(part.sample[key.valid_to]) < future_of(part.scope)))
    return rows.drop_nulls()


def _repeats(rows: pl.DataFrame) -> int:
    return len(rows) - rows.n_unique() if len(rows) else 0


def _is_exact(rows: pl.DataFrame) -> bool:
    """Says whether the sample holds these values as they are: it rounds huge numbers, and cuts long text short."""

    def is_exact(values: pl.Series) -> bool:
        if values.dtype == pl.String:
            return not (values.str.len_bytes() >= LONGEST_SAMPLED_TEXT).any()
        return not (values.dtype.is_numeric() and (values.abs() >= 2.0**53).any())

    return all(map(is_exact, rows.get_columns()))


def _counted(profile: Profile, part: Measurements, keys: Sequence[Key]) -> Profile:
    """Counts the repeats in the sample if that is the whole table, and otherwise has the engine count them."""
    repeats, wanted, notes = dict[Key, int](), [], profile.notes
    for key in keys:
        names = filter(None, [*key.columns, key.valid_to])
        is_sampled = all(len(part.sample.get(name, ())) == part.rows for name in names)
        if is_sampled and _is_exact(rows := _sampled(key, part)):
            repeats[key] = _repeats(rows)
        elif key.has_held or (key.repeats or 0) < RECOUNTED * part.rows:
            wanted.append(key)
        else:
            repeats[key] = key.repeats or 0
    try:
        repeats |= zip(wanted, part.count_repeats(wanted), strict=True) if wanted and part.count_repeats else ()
    except TryLater:
        raise
    except Exception as error:
        notes = (*notes, f"The repeats of its keys could not be counted. {safe_cause(error, part.scope.policy)}.")

    def counted(key: Key) -> Key:
        count = repeats.get(key)
        is_shown = key.has_held or part.scope.policy.hints.in_depth
        query = part.repeats_query(key) if count and is_shown and part.repeats_query else None
        return key.model_copy(update={"repeats": count, "has_held": key.has_held or count == 0, "query": query})

    found = tuple(counted(key) for key in keys if key in repeats or key.has_held)
    return profile.model_copy(update={"keys": found, "notes": notes})
