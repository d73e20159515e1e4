"""Derives the tables of a large project from a few real ones, and profiles their healthy and their spoiled batches."""

import json
from datetime import UTC, datetime, timedelta
from functools import cache

import numpy as np
import pandas as pd

from sentinel_dagster import Policy, profile
from sentinel_dagster.records.profile import Profile
from sentinel_dagster.records.stored import Record

START = pd.Timestamp("2024-01-01")
"""The first day of every table, which is a Monday."""
WARM_UP = 21
"""The batches that are seeded before the first is judged."""
KEPT_DAYS = 28
"""The days that a table which holds its past has at its first batch."""
HOLIDAY = WARM_UP + 9
MIN_ROWS, MAX_ROWS = 20, 400
"""The range from which a slice's rows in a median day are drawn. A fault needs a day with the least of them."""
QUIET_ROWS = 5
"""A slice is widened until its quietest days have this many rows. One that is often empty would need `allow_empty`."""


def _overwritten(rows, column, share, value):
    return rows.assign(**{column: rows[column].mask(np.arange(len(rows)) % 10 < 10 * share, value)})


GROSS = {
    "no rows": lambda rows: rows[:0],
    "95% of the rows lost": lambda rows: rows[::20],
    "loaded twice": lambda rows: pd.concat([rows, rows]),
    "a column dropped": lambda rows: rows.drop(columns="label"),
    "a column all null": lambda rows: _overwritten(rows, "amount", 1, np.nan),
    "amounts times 100": lambda rows: rows.assign(amount=100 * rows["amount"]),
}
OTHERS = {
    "half of the rows lost": lambda rows: rows[::2],
    "10% of the rows repeated": lambda rows: pd.concat([rows, rows[::10]]),
    "20% nulls": lambda rows: _overwritten(rows, "amount", 0.2, np.nan),
    "30% zeros": lambda rows: _overwritten(rows, "amount", 0.3, 0.0),
    "amounts times 10": lambda rows: rows.assign(amount=10 * rows["amount"]),
    "labels in another case": lambda rows: rows.assign(label=rows["label"].str.swapcase()),
}
FAULTS = GROSS | OTHERS

MODELS = {
    "source": lambda rows: rows,
    "positive": lambda rows: rows[rows["amount"] > 0].iloc[:, :4],
    "totals": lambda rows: (
        rows.groupby([rows["at"].dt.floor("D"), "label"])["amount"].agg(["size", "sum"]).reset_index()
    ),
}
"""The tables of a family, which has the first one, two or three. The others are made from the first."""


class Family(Record):
    """A source and its models. Each list has a day's profiles, by table."""

    name: str
    healthy: list[dict[str, Profile]]
    forks: list[tuple[str, int, list[dict[str, Profile]]]]
    """The name and first day of each fault and of the holiday, with the days that replace the healthy ones."""


def built_at(day):
    return datetime.combine(START + timedelta(days=day + 1), datetime.min.time(), UTC) + timedelta(hours=6)


def family_of(number, folders, weeks, cache_folder):
    """Gives one family, from the cache if it is there. Every tenth holds its past, and the others a day at a time."""
    path = cache_folder / f"{'-'.join(folder.name for folder in folders)}-{weeks}-{number}.json"
    if not path.exists():
        path.write_text(_derive(number, _real_tables(tuple(folders)), WARM_UP + 7 * weeks).as_json())
    return Family.model_validate_json(path.read_text())


@cache
def _real_tables(folders):
    found = []
    for folder in folders:
        for name, entry in json.loads((folder / "manifest.json").read_text()).items():
            if entry.get("grain", "D") == "D":
                table = pd.read_parquet(folder / f"{name}.parquet").rename(columns={entry["date_column"]: "at"})
                found.append((name, table, table.drop(columns="at").nunique(), entry))
    return found


def _derive(number, real_tables, days):
    random = np.random.default_rng(number)
    name, table, distinct, entry = real_tables[number % len(real_tables)]
    kept = KEPT_DAYS if number % 10 == 9 else 0
    loads, holiday = _loads(_slice(table, distinct, random), entry, -kept, days, random)
    models = list(MODELS)[: number % 3 + 1]

    def profiles(day, replaced, before):
        rows = pd.concat([replaced.get(each, loads[each]) for each in range(-kept if kept else day, day + 1)])
        dropped = loads[day].columns.difference(replaced.get(day, rows).columns)
        found = {}
        for model in models[:1] if len(dropped) else models:  # Without the column, the models could not be built.
            policy = Policy().after(before.get(model)).as_of(built_at(day))
            found[model] = profile(MODELS[model](rows.drop(columns=dropped, errors="ignore")), policy=policy)
        return found

    healthy, forks = [], []
    for day in range(days):
        healthy.append(profiles(day, {}, healthy[-1] if healthy else {}))
    busy = [day for day in range(WARM_UP, days - 1) if min(len(loads[day]), len(loads[day + 1])) >= MIN_ROWS]
    faults = [fault for kind in (GROSS, OTHERS) for fault in random.choice(list(kind), 2, replace=False)]
    for fault in faults if busy else ():
        first = int(random.choice(busy))
        spoiled = {day: FAULTS[fault](loads[day]) for day in range(first, first + 1 + (fault in OTHERS))}
        forks.append((str(fault), first, [profiles(day, spoiled, healthy[day - 1]) for day in spoiled]))
    if days > HOLIDAY:
        forks.append(("holiday", HOLIDAY, [profiles(HOLIDAY, {HOLIDAY: holiday}, healthy[HOLIDAY - 1])]))
    return Family(name=f"{name}_{number}", healthy=healthy, forks=forks)


def _slice(table, distinct, random):
    """Picks the rows with some values of one column, and six columns that are no row's id."""
    usable = distinct[distinct < len(table) / 2].index
    sample = table.sample(1000, random_state=0)[usable]
    texts = [name for name in sample.select_dtypes(exclude="number") if (sample[name].str.len() > 0).mean() > 0.9]
    numbers = [name for name in sample.select_dtypes("number") if (sample[name] > 0).mean() > 0.8]
    label = random.choice([name for name in texts if 1 < distinct[name] <= 120])
    amount = random.choice([name for name in numbers if distinct[name] > 20])
    others = random.permutation(usable.drop([label, amount]))[:4].tolist()
    days = table["at"].dt.floor("D")
    wanted = np.exp(random.uniform(np.log(MIN_ROWS), np.log(MAX_ROWS))) / days.value_counts().median()
    column = table[random.choice(usable[distinct[usable] > 10])]
    shares = column.value_counts(normalize=True).sample(frac=1, random_state=random)
    while True:
        picked = column.isin(shares.index[: (shares.cumsum() < wanted).sum() + 1]) | (wanted > 1)
        if wanted > 1 or picked.groupby(days).sum().quantile(0.01) >= QUIET_ROWS:
            break
        wanted *= 1.5
    rows = table.loc[picked, ["at", label, amount, *others]]
    if not sample[label].str.contains("[A-Za-z]").any():  # Digits have no case to spoil.
        rows[label] = "area " + rows[label]
    return rows.rename(columns={label: "label", amount: "amount"}).astype({"amount": float})


def _loads(rows, entry, first, days, random):
    """Moves a random span of the real days to the project's, and gives each day's rows and those of a real holiday.

    A day that the manifest lists as a holiday or an incident gives way to the nearest ordinary one of its weekday.
    So does an empty day whose weekday is usually open, since an empty table is meant to alert.
    """
    by_day = dict(list(rows.groupby(rows["at"].dt.floor("D"))))
    holidays, lasting = (pd.to_datetime(list(entry.get(kind, ()))) for kind in ("holidays", "lasting"))
    odd = {*holidays, *pd.to_datetime(list(entry.get("incidents", ())))}
    span = pd.date_range(min(by_day), max(by_day))
    is_open = pd.Series(span.isin(list(by_day)), span)
    odd.update(span[~is_open & (is_open.groupby(span.weekday).transform("mean") > 0.5)])
    mondays = pd.date_range(min(by_day) - timedelta(days=first), max(by_day) - timedelta(days=days), freq="W-MON")

    def changes(monday):
        return ((lasting >= monday + timedelta(days=first)) & (lasting < monday + timedelta(days=days))).sum()

    start = min(random.permutation(mondays.to_list()), key=changes)

    def moved(real, day):
        found = by_day.get(real, rows[:0])
        return found.assign(at=found["at"] + (START + timedelta(days=day) - real))

    def ordinary(real):
        nearest = (real + timedelta(weeks=weeks) for weeks in sorted(range(-8, 9), key=abs))
        return next(each for each in nearest if each not in odd and min(by_day) <= each <= max(by_day))

    loads = {day: moved(ordinary(start + timedelta(days=day)), day) for day in range(first, days)}
    near = sorted((day for day in holidays if day.weekday() < 5), key=lambda day: abs(day - start))[:3]
    return loads, moved(min(near, key=lambda day: len(by_day.get(day, ()))), HOLIDAY)
