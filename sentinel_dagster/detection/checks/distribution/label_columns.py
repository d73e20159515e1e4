"""Recognises columns that only label a batch or its rows, by their values and their own past."""

import calendar
import math
import re
from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import lru_cache
from itertools import groupby, pairwise, product

from ....records.batch import Batch
from ....records.summary import PLACEHOLDERS, QUANTILES, SEVERAL, Summary, is_placeholder_time
from ...stats.expectation import SETTLED
from ...stats.schedule import DAY

_FORMS = [
    "%Y",
    "%m",
    "%d",
    "%j",
    "%V",
    "%u",
    "%w",
    "%H",
    "%b",
    "%a",
    "%Y%m",
    "%m%Y",
    "%b%Y",
    "%G%V",
    "%Y%m%d",
    "%m%d%Y",
    "%d%m%Y",
    "{q}",
    "%Y{q}",
    "{q}%Y",
    "{weekend}",
]
_WORD = re.compile("|".join([*calendar.month_abbr[1:], *calendar.day_abbr]), re.I)
"""The start of a month's or a weekday's name, as `strftime` writes it."""


def follows_calendar(name: str, batches: Sequence[Batch]) -> bool:
    """Says whether a column held one part of the date, such as the month, in its last batches, and that moved on."""
    columns = ((batch.profile.columns.get(name), batch) for batch in reversed(batches[-SETTLED:]))
    seen = [(c.summary, _windows(batch, c.summary.distinct)) for c, batch in columns if c and c.summary]
    for window, form in product(seen[0][1], () if seen[0][0].decimals else _FORMS):
        holds = all(window in spans and _holds_only(each, _keys(form, *spans[window])) for each, spans in seen)
        if holds and len({_keys(form, *spans[window]) for _, spans in seen}) > 1:
            return True
    return False


def _windows(batch: Batch, distinct: int) -> dict[object, tuple[datetime, int]]:
    """Gives the stretches of time that a batch's rows may be from, each as its last moment and its number of days."""
    at = batch.at.replace(tzinfo=None)
    found: dict[object, tuple[datetime, int]] = {lag: (at - timedelta(lag), 1) for lag in range(SETTLED)}
    found |= {("last hour",): (at - timedelta(hours=1), 1), ("a month for each value",): (at, 31 * min(distinct, 60))}
    for name, column in batch.profile.columns.items():
        if column.times and (span := column.times.seconds) and not any(map(is_placeholder_time, span)):
            found[name] = datetime(1970, 1, 1) + timedelta(seconds=span[-1]), span[-1] // DAY - span[0] // DAY + 1
    return found


@lru_cache(maxsize=1024)
def _keys(form: str, last: datetime, days: int) -> frozenset[str]:
    # Far back, a day of each week is enough to find the months and years.
    dates = (last - timedelta(back) for back in range(days) if back < 62 or back % 7 == 0)
    return frozenset(_key(at.strftime(form.format(q=(at.month + 2) // 3, weekend=at.weekday() // 5))) for at in dates)


def _key(text: str) -> str:
    """Reduces text to its month or weekday and its digits, so that "2024-03" and "2024/03" are the same."""
    word, digits = _WORD.match(text), "1" if text == "true" else "0" if text == "false" else re.sub(r"\D", "", text)
    return (word[0].lower() if word else "") + (digits.lstrip("0") or digits[:1])


def _holds_only(summary: Summary, keys: frozenset[str]) -> bool:
    if not summary.distinct <= len(keys) <= 2 * summary.distinct:
        return False
    if summary.length is not None:
        # The first and last period may be too small to be named, and a long list is named only in part.
        return (
            len(summary.categories) >= max(1, min(summary.distinct - 2, 10))
            and {*map(_key, summary.categories)} <= keys
        )
    # Stored numbers are rounded, and of a few rows only the order of magnitude is known.
    numbers = set(summary.quantiles) or {0 if summary.magnitude is None else 10**summary.magnitude}
    parts, error = [int(key) for key in keys if key.isdigit()], 0.005 if summary.quantiles else 0.125
    return all(any(abs(number - part) <= error * part for part in parts) for number in numbers)


def rolls_over(now: Summary, past: Sequence[Summary]) -> bool:
    """Says whether a column holds one value at a time, and has twice left it for good, as a version does."""
    singles = [next(iter(each.categories)) for each in past if each.categories and each.distinct == 1]
    values = [value for value, _ in groupby(singles)]
    steps = sum(old not in values[n + 1 :] and new not in values[:n] for n, (old, new) in enumerate(pairwise(values)))
    has_placeholder = any(value.strip().lower() in PLACEHOLDERS for value in now.categories)
    return steps >= 2 and 2 * len(singles) > len(past) and now.distinct <= 2 and not has_placeholder


def numbers_the_rows(summary: Summary, usual: Summary, rows: int) -> bool:
    """Says whether a column of unique numbers runs on without a gap, so that its range only repeats the row count."""
    if summary.decimals or summary.magnitude is None or any(each.distinct < each.sampled for each in (summary, usual)):
        return False
    if not summary.quantiles:  # Of a private or tiny column. This is the size of the numbers 1 to `rows`.
        return abs(summary.magnitude - math.lgamma(rows + 1) / math.log(10) / rows) < 0.125
    span = summary.quantiles[-1] - summary.quantiles[0]
    return abs(span - rows + max(SEVERAL, rows / QUANTILES)) <= 2 + rows / QUANTILES
