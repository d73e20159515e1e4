"""Tables that hold their past, and a plain count of their days."""

import math
from collections import Counter
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pandas as pd

from sentinel_dagster import Policy, profile

NOW = datetime(2024, 4, 10, 9, tzinfo=UTC)
"""Ten days after the clocks changed in Europe."""
TODAY = pd.Timestamp(NOW.date())


def measured(table, previous=None, now=NOW, **policy):
    return profile(table, policy=Policy(**policy).after(previous).as_of(now))


def orders(days=120, daily=40, seed=0, end=TODAY):
    """Orders up to the midnight before `end`, in the order of their times."""
    random, rows = np.random.default_rng(seed), days * daily
    ago = pd.to_timedelta(np.sort(random.integers(1, days * 86_400, rows))[::-1], unit="s")
    return pd.DataFrame(
        {
            "nummer": np.arange(rows),
            "zeit": end - ago,
            "betrag": random.lognormal(3, 1, rows).round(2),
            "land": random.choice(["DE", "FR", None], rows, p=[0.6, 0.3, 0.1]),
        }
    )


def by_day(periods, values=None):
    """The stored figure of each single day that has one."""
    table = periods.table
    values = table.rows if values is None else values
    return {
        day: n
        for day, n, days in zip(table.starts.tolist(), values.tolist(), table.days, strict=True)
        if days == 1 and n
    }


def _moments():
    """A time every 97 minutes, across the clock changes of March, and then the odd ones."""
    steady = [NOW.replace(tzinfo=None) - timedelta(minutes=97 * n + 60) for n in range(700)]
    skipped_hours = [datetime(2024, 3, 31, 2, 30), datetime(2024, 3, 10, 2, 30)]
    return [*steady, *skipped_hours, None, datetime(1970, 1, 1), datetime(2031, 1, 1), datetime(2024, 4, 12)]


MOMENTS = _moments()
FORMS = {
    "plain": lambda moment: moment,
    "zoned": lambda moment: moment.replace(tzinfo=UTC),
    "date": lambda moment: moment.date(),
    "text": lambda moment: moment.isoformat(),
    "date as text": lambda moment: moment.date().isoformat(),
    "date as number": lambda moment: int(f"{moment:%Y%m%d}"),
}


def awkward(form):
    """The columns of a table whose time has this form."""
    count = len(MOMENTS)
    return {
        "at": [moment and FORMS[form](moment) for moment in MOMENTS],
        "stored": [moment and FORMS[form](moment + timedelta(hours=30)) for moment in MOMENTS],
        "amount": [[math.nan, math.inf, 0.0, None][n % 40] if n % 40 < 4 else n % 7 - 2.5 for n in range(count)],
        "word": [None if n % 5 == 0 else f"w{n}" for n in range(count)],
    }


def assert_awkward(periods, form):
    """Holds the periods of that table to a count in plain Python."""
    columns, rows, nulls, sums, hours = awkward(form), Counter(), Counter(), Counter(), Counter()
    for moment, amount in zip(MOMENTS, columns["amount"], strict=True):
        if moment and date(2000, 1, 1) < (day := moment.date()) < date(2024, 4, 12):
            rows[day] += 1
            hours[moment.hour] += day >= date(2024, 3, 5)
            nulls[day] += amount is None or math.isnan(amount)
            sums[day] += abs(amount) if amount and math.isfinite(amount) else 0
    assert (periods.column, periods.load_column, periods.grain) == ("at", "stored", "day")
    assert (periods.undated_rows, periods.future_rows, periods.is_zoned) == (2, 2, form == "zoned")
    assert by_day(periods) == rows
    assert by_day(periods, periods.table.nulls["amount"]) == +nulls
    stored = by_day(periods, periods.table.sums["amount"])
    assert all(math.isclose(stored[day], sums[day]) if rows[day] > 9 else True for day in rows)
    newest = NOW - timedelta(hours=1 if "date" not in form else 9)
    assert periods.newest == newest.timestamp()
    if "date" in form:
        assert periods.details.hours is None
    else:
        assert periods.newest_load == (newest + timedelta(hours=30)).timestamp()
        assert periods.details.hours.sum(0).tolist() == [hours[hour] for hour in range(24)]


def summary(missing=()):
    """Revenue by day and shop, without the given pairs of days ago and shop."""
    pairs = [
        (ago, shop) for ago in range(60, 0, -1) for shop in ("north", "south", "web") if (ago, shop) not in missing
    ]
    return {
        "day": [NOW.date() - timedelta(days=ago) for ago, _ in pairs],
        "shop": [shop for _, shop in pairs],
        "revenue": [100.0 * len(shop) + ago + 0.5 for ago, shop in pairs],
    }
