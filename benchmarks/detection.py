"""Replays real tables batch by batch, and scores us and pipeline-sentinel. docs/detection.md gives the method."""

import argparse
import io
import json
import logging
import time
from contextlib import redirect_stdout
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from detection_faults import FAULTS, Spoiler
from pandas.tseries.holiday import USFederalHolidayCalendar
from pipeline_sentinel import PipelineSentinel
from profiling_support import flights

from sentinel_dagster import Sentinel, profile

LEARNED_FAULTS = 0.05
FIRST_LOADS = 60
"""An appended table holds so many loads when it is first seen. Hourly batches start on this day too."""


class Shape(NamedTuple):
    warm_up: int
    spoiled_batches: int
    least_spoiled_rows: int = 0


SHAPES = {"daily": Shape(28, 30), "appended": Shape(FIRST_LOADS + 28, 6), "hourly": Shape(21 * 24, 15, 30)}


class Ours:
    def __init__(self):
        self.watch = Sentinel()

    def alarms(self, table, at, *, learn):
        return bool((self.watch.record if learn else self.watch.check)(table, at=at).anomalies)

    def accept(self):
        self.watch.accept()


class Peer:
    """At its default alert level, which leaves out LOW. It has no way to accept a change."""

    def __init__(self):
        self.history = []

    def alarms(self, table, at, *, learn):
        peer = PipelineSentinel("benchmark", "table", history_runs=self.history, check_duplicates=True)
        with redirect_stdout(io.StringIO()):
            anomalies = peer.record(table, processing_seconds=1.0)
        if learn:
            self.history = peer.history
        return any(anomaly.severity.name != "LOW" for anomaly in anomalies)

    def accept(self):
        pass


def new_york(shape):
    """Excused: days with a tenth of the flights cancelled, and federal holidays with the day on either side."""
    table = flights()
    calendar = ["year", "month", "day"]
    table = table.assign(date=pd.to_datetime(table[calendar])).drop(columns=[*calendar, "hour", "minute", "time_hour"])
    cancelled = table["dep_time"].isna().groupby(table["date"]).mean()
    holidays = USFederalHolidayCalendar().holidays("2013-01-01", "2014-01-01")
    around = [day + pd.Timedelta(days=offset) for day in holidays for offset in (-1, 0, 1)]
    excused = [f"{day:%F}" for day in (*cancelled.index[cancelled >= 0.1], *around)]
    if shape == "hourly":
        table["date"] += pd.to_timedelta(table["sched_dep_time"] // 100 * 60 + table["sched_dep_time"] % 100, "min")
    yield "nycflights13", table, {"date_column": "date", "incidents": excused}


def tables_in(folder):
    for name, entry in json.loads((folder / "manifest.json").read_text()).items():
        yield name, pd.read_parquet(folder / f"{name}.parquet"), entry


def batches_of(table, entry, shape):
    """Eight weeks of hourly batches, empty ones included, and none for a table that has no time of day."""
    # As floats, so that an injected null is no change of dtype for the peer.
    table = table.astype(dict.fromkeys(table.select_dtypes("number"), float))
    periods = table[entry["date_column"]].dt.to_period(entry.get("grain", "D"))
    batches = [(period.start_time, rows.reset_index(drop=True)) for period, rows in table.groupby(periods)]
    if shape != "hourly":
        return batches[: FIRST_LOADS + 70] if shape == "appended" else batches
    hours = table[entry["date_column"]].dt.floor("h")
    span = pd.date_range(batches[FIRST_LOADS][0], periods=56 * 24, freq="h") if hours.dt.hour.nunique() >= 10 else ()
    return [(hour, table[hours == hour].reset_index(drop=True)) for hour in span]


def score(detector, batches, entry, seed, dirty, shape):
    """Percentages, of days for false alarms. Each fault has its own seed, so both detectors meet the same ones."""

    def spoil(position, number):
        random = np.random.default_rng([seed, position, number])
        return FAULTS[number][1](Spoiler(batches, position, entry["date_column"], random))

    def whole(position, rows):
        earlier = [table for _, table in batches[:position]] if shape == "appended" else []
        return pd.concat([*earlier, rows], ignore_index=True)

    warm_up, spoiled_batches, least_rows = SHAPES[shape]
    excused = {*entry.get("incidents", ()), *entry.get("holidays", ())}
    ordinary = [n for n, (at, _) in enumerate(batches) if n >= warm_up and f"{at:%F}" not in excused]
    shuffled = np.random.default_rng(seed).permutation(ordinary).tolist()
    learned = shuffled[len(shuffled) - round(dirty * LEARNED_FAULTS * len(shuffled)) :]
    spoiled = [n for n in shuffled if len(batches[n][1]) >= least_rows][:spoiled_batches]
    # A load can't change the schema of the table that it is appended to.
    faults = [(number, kind) for number, (kind, _) in enumerate(FAULTS) if (shape, kind) != ("appended", "schema")]
    outcomes, days = [], {}
    for n, (at, table) in list(enumerate(batches))[FIRST_LOADS if shape == "appended" else 0 :]:
        if n in learned and len(table):
            copies = (spoil(n, faults[each][0]) for each in np.random.default_rng([seed, n]).permutation(len(faults)))
            table = next(copy for copy in copies if copy is not None)
        elif n in spoiled:
            for number, kind in faults:
                if (copy := spoil(n, number)) is not None:
                    caught = detector.alarms(whole(n, copy), at, learn=False)
                    outcomes += [("recall", caught), (kind, caught)]
        alarmed = detector.alarms(whole(n, table), at, learn=True)
        if n in ordinary and n not in learned:
            days[at.date()] = alarmed or days.get(at.date(), False)
        if f"{at:%F}" in entry.get("lasting", ()):
            detector.accept()
    outcomes += [("false alarms", alarmed) for alarmed in days.values()]
    shares = pd.DataFrame(outcomes).groupby(0)[1].mean() * 100
    return shares.reindex(["false alarms", "recall", *dict(FAULTS)])


def judging_ms():
    """A 20-column profile against the 720 batches that a check reads at most."""
    days = [profile(table.assign(extra=1.0)) for _, table in flights().groupby(["month", "day"])]
    template, start = Sentinel().check(days[0]), pd.Timestamp("2013-01-01", tz="UTC").to_pydatetime()
    times = [start + pd.Timedelta(days=n) for n in range(750)]
    past = [template.model_copy(update={"at": at, "profile": days[n % 364]}) for n, at in enumerate(times[:720])]
    watch, seconds = Sentinel(history=past), []
    for n in range(720, 750):
        began = time.perf_counter()
        watch.record(days[n % 364], at=times[n])
        seconds.append(time.perf_counter() - began)
    return 1000 * np.median(seconds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=Path, help="a folder of Parquet files, with a manifest.json")
    parser.add_argument("--shape", choices=SHAPES, default="daily", help="what a batch is")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--dirty", action="store_true", help="spoil one batch in twenty, and learn from it")
    options = parser.parse_args()
    logging.getLogger("pipeline_sentinel").setLevel(logging.CRITICAL)
    scores = {}
    for name, table, entry in tables_in(options.tables) if options.tables else new_york(options.shape):
        if not (batches := batches_of(table, entry, options.shape)):
            continue
        for label, detector in {"sentinel_dagster": Ours, "pipeline-sentinel": Peer}.items():
            runs = [
                score(detector(), batches, entry, seed, options.dirty, options.shape) for seed in range(options.seeds)
            ]
            scores[label, name] = pd.DataFrame(runs).mean()
    results = pd.DataFrame(scores).T.rename_axis(columns=None)
    print(results.round(1).to_string(), results.groupby(level=0).mean().round(1).to_string(), sep="\n\nMean\n")
    print(f"\nJudging 20 columns against a full history takes {judging_ms():.0f} ms.")


if __name__ == "__main__":
    main()
