"""Ways to spoil a batch, plainly or subtly. Each gives None where no column can carry its fault."""

import math
from functools import partial

import numpy as np
import pandas as pd


class Spoiler:
    def __init__(self, batches, position, time_column, random):
        self.at, self.table = batches[position]
        self.earlier, self.time_column, self.random = batches[:position], time_column, random
        self.slice = None
        """The rows of the batch that a fault was confined to."""
        self.columns = list(self.table.columns.drop(time_column))
        self.numbers = list(self.table[self.columns].select_dtypes("number"))
        self.texts = [name for name in self.columns if name not in self.numbers]

    def any_of(self, names, fits):
        return next((str(name) for name in self.random.permutation(names) if fits(self.table[name])), None)

    def changed(self, name, change):
        return None if name is None else self.table.assign(**{name: change(self.table[name])})

    def resized(self, factor):
        """Added rows are those of earlier batches, moved to this one's time, so they are no duplicates."""
        wanted = max(1, round(factor * len(self.table)))
        parts = [self.table.sample(min(wanted, len(self.table)), random_state=self.random).sort_index()]
        for at, table in reversed(self.earlier):
            if (short := wanted - sum(map(len, parts))) <= 0:
                break
            rows = table.sample(min(short, len(table)), random_state=self.random)
            parts.append(rows.assign(**{self.time_column: rows[self.time_column] + (self.at - at)}))
        return pd.concat(parts, ignore_index=True).astype(self.table.dtypes)

    def overwritten(self, share, number, text):
        def filler(values):
            return number if values.name in self.numbers else text

        def free(values):
            return values.index[values.notna() & (values != filler(values))]

        def overwrite(values):
            return values.mask(values.index.isin(self.random.choice(free(values), count, False)), filler(values))

        count = math.ceil(share * len(self.table))
        return self.changed(self.any_of(self.columns, lambda values: len(free(values)) >= count), overwrite)

    def repeated(self, share):
        again = self.table.sample(math.ceil(share * len(self.table)), random_state=self.random)
        return pd.concat([self.table, again], ignore_index=True)

    def dropped(self):
        return self.table.drop(columns=self.random.choice(self.columns))

    def added(self):
        return self.table.assign(unexpected=self.random.random(len(self.table)))

    def retyped(self):
        return self.changed(self.any_of(self.numbers, pd.Series.count), lambda values: values.astype("string"))

    def rescaled(self, factor):
        return self.changed(self.any_of(self.numbers, pd.Series.any), lambda values: values * factor)

    def respelt(self, change):
        def is_category(values):
            return 0 < values.nunique() <= 60 and values.str.contains("[A-Za-z]").mean() > 0.5

        return self.changed(self.any_of(self.texts, is_category), change)

    def swapped(self):
        pairs = [(a, b) for names in (self.numbers, self.texts) for a in names for b in names if a < b]
        for a, b in self.random.permutation(pairs).tolist():
            one, other = self.table[a], self.table[b]
            if ((one == other) | (one.isna() & other.isna())).mean() <= 0.5:
                return self.table.assign(**{a: other, b: one})
        return None

    def in_one_slice(self, spoil):
        """Confines a fault to one category that has 8% to 40% of the rows, and at least 20."""
        for name in self.random.permutation(self.texts):
            counts = self.table[name].value_counts()
            values = counts.index[(counts >= max(20, 0.08 * len(self.table))) & (counts <= 0.4 * len(self.table))]
            if len(values) and len(counts) <= 60:
                self.slice = self.table[name].eq(self.random.choice(values)).fillna(False)
                return spoil(self)
        return None

    def slice_times(self, factor):
        name = self.any_of(self.numbers, lambda values: values[self.slice].fillna(0).ne(0).mean() > 0.9)
        return self.changed(name, lambda values: values.mask(self.slice, values * factor))

    def slice_copied(self, copies):
        return pd.concat([self.table[~self.slice], *[self.table[self.slice]] * copies], ignore_index=True)

    def redelivered(self):
        return self.earlier[-1][1]

    def has_time_of_day(self):
        return self.table[self.time_column].nunique() >= 20

    def ended_early(self):
        first = self.table.nsmallest(round(0.6 * len(self.table)), self.time_column, keep="all")
        return first.sort_index() if self.has_time_of_day() else None

    def clock_moved(self):
        name = self.time_column if self.has_time_of_day() else None
        return self.changed(name, lambda times: times - pd.Timedelta(hours=6))

    def cut_off(self):
        def length(values):
            return values.str.len().median() if values.count() else 0

        name = self.any_of(self.texts, lambda values: length(values) >= 6)
        return self.changed(name, lambda values: values.str.slice(0, int(0.7 * length(values))))

    def rounded(self):
        name = self.any_of(self.numbers, lambda values: values.dropna().mod(1).gt(0).mean() > 0.5)
        return self.changed(name, pd.Series.round)

    def strays(self):
        """A tenth of a column that has at most five values gets random ones, as long as the others."""

        def stray(values):
            letters = self.random.choice(list("jkqvwxz"), (len(values), max(int(values.str.len().median()), 1)))
            places = self.random.permutation(len(values)) < max(2, len(values) // 10)
            return values.mask(places, pd.Series(map("".join, letters), values.index))

        name = self.any_of(self.texts, lambda values: values.nunique() <= 5 and 2 * values.count() > len(values))
        return self.changed(name, stray)


def other_case(values):
    return values.str.lower() if values.str.upper().equals(values) else values.str.upper()


def typo(values):
    commonest = values[values != ""].mode().iloc[0]
    return values.replace(commonest, commonest + commonest[-1])


FAULTS = [
    *(("volume", partial(Spoiler.resized, factor=factor)) for factor in (0.5, 0.7, 1.5, 2)),
    *(("nulls", partial(Spoiler.overwritten, share=share, number=np.nan, text=np.nan)) for share in (0.05, 0.2, 0.5)),
    *(("duplicates", partial(Spoiler.repeated, share=share)) for share in (0.02, 0.1)),
    *(("schema", spoil) for spoil in (Spoiler.dropped, Spoiler.added, Spoiler.retyped)),
    *(("unit", partial(Spoiler.rescaled, factor=factor)) for factor in (100, 0.01)),
    ("placeholder", partial(Spoiler.overwritten, share=0.3, number=0.0, text="")),
    *(("category", partial(Spoiler.respelt, change=change)) for change in (other_case, typo)),
    ("swap", Spoiler.swapped),
]

SCATTERED = "scattered nulls"
"""The fault that no slice explains. It is scored only by whether one is named."""
SUBTLE_FAULTS = [
    *(
        (f"slice {kind}", partial(Spoiler.in_one_slice, spoil=spoil))
        for kind, spoil in {
            "null": partial(Spoiler.slice_times, factor=np.nan),
            "unit": partial(Spoiler.slice_times, factor=100),
            "lost": partial(Spoiler.slice_copied, copies=0),
            "twice": partial(Spoiler.slice_copied, copies=2),
        }.items()
    ),
    (SCATTERED, partial(Spoiler.overwritten, share=0.2, number=np.nan, text=np.nan)),
    *(("clock", spoil) for spoil in (Spoiler.redelivered, Spoiler.ended_early, Spoiler.clock_moved)),
    *(("look", spoil) for spoil in (Spoiler.cut_off, Spoiler.rounded, Spoiler.strays)),
]
