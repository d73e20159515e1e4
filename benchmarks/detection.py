"""Replays real tables batch by batch, and scores false alarms and faults caught. See docs/detection-benchmark.md."""

import argparse
import io
import json
import logging
import time
from ast import literal_eval
from contextlib import redirect_stdout
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import pandas as pd
from detection_faults import FAULTS, SCATTERED, SUBTLE_FAULTS, Spoiler
from pandas.tseries.holiday import USFederalHolidayCalendar
from profiling_support import flights

from sentinel_dagster import Sentinel, profile

LEARNED_FAULTS = 0.05
FIRST_LOADS = 60
"""An appended table holds so many loads when it is first seen. Hourly batches start on this day too."""
FALSE_ALARM_PRICE = 5
"""When a constant is chosen, one point of false alarms costs as much as so many points of recall."""


class Part(NamedTuple):
    faults: list
    warm_up: int
    spoiled_batches: int
    batches: int | None = None
    least_spoiled_rows: int = 0


PARTS = {
    "daily": Part(FAULTS, 28, 30),
    "subtle": Part(SUBTLE_FAULTS, 28, 15, 150),
    # A load can't change the schema of the table that it is appended to.
    "appended": Part([each for each in FAULTS if each[0] != "schema"], FIRST_LOADS + 28, 6, FIRST_LOADS + 70),
    "hourly": Part(FAULTS, 21 * 24, 15, 56 * 24, 30),
}


class Ours:
    def __init__(self):
        self.watch = Sentinel()

    def anomalies(self, table, at, *, learn):
        return (self.watch.record if learn else self.watch.check)(table, at=at).anomalies

    def accept(self):
        self.watch.accept()


class Peer:
    """At its default alert level, which leaves out LOW. It has no way to accept a change."""

    def __init__(self):
        self.history = []

    def anomalies(self, table, at, *, learn):
        from pipeline_sentinel import PipelineSentinel

        peer = PipelineSentinel("benchmark", "table", history_runs=self.history, check_duplicates=True)
        with redirect_stdout(io.StringIO()):
            anomalies = peer.record(table, processing_seconds=1.0)
        if learn:
            self.history = peer.history
        return [anomaly for anomaly in anomalies if anomaly.severity.name != "LOW"]

    def accept(self):
        pass


def new_york(part):
    """Excused: days with a tenth of the flights cancelled, and federal holidays with the day on either side."""
    table = flights()
    calendar = ["year", "month", "day"]
    table = table.assign(date=pd.to_datetime(table[calendar])).drop(columns=[*calendar, "hour", "minute", "time_hour"])
    cancelled = table["dep_time"].isna().groupby(table["date"]).mean()
    holidays = USFederalHolidayCalendar().holidays("2013-01-01", "2014-01-01")
    around = [day + pd.Timedelta(days=offset) for day in holidays for offset in (-1, 0, 1)]
    excused = [f"{day:%F}" for day in (*cancelled.index[cancelled >= 0.1], *around)]
    if part == "hourly":
        table["date"] += pd.to_timedelta(table["sched_dep_time"] // 100 * 60 + table["sched_dep_time"] % 100, "min")
    yield "nycflights13", table, {"date_column": "date", "incidents": excused}


def tables_in(folder, only):
    for name, entry in json.loads((folder / "manifest.json").read_text()).items():
        if not only or name in only:
            yield name, pd.read_parquet(folder / f"{name}.parquet"), entry


def batches_of(table, entry, part):
    """Hourly batches include the empty ones, and a table that has no time of day gives none."""
    # As floats, so that an injected null is no change of dtype.
    table = table.astype(dict.fromkeys(table.select_dtypes("number"), float))
    periods = table[entry["date_column"]].dt.to_period(entry.get("grain", "D"))
    batches = [(period.start_time, rows.reset_index(drop=True)) for period, rows in table.groupby(periods)]
    if part != "hourly":
        return batches[: PARTS[part].batches]
    hours = table[entry["date_column"]].dt.floor("h")
    span = pd.date_range(batches[FIRST_LOADS][0], periods=PARTS[part].batches, freq="h")
    return [(at, table[hours == at].reset_index(drop=True)) for at in span] if hours.dt.hour.nunique() >= 10 else []


def outcomes_of(kind, anomalies, spoiler):
    """Scores one fault. A slice is right if the first that is named overlaps the spoiled rows to nine parts in ten."""
    where = next(filter(None, (getattr(anomaly, "where", None) for anomaly in anomalies)), {})
    if kind == SCATTERED:
        return [("false slice", bool(where))]
    outcomes = [("recall", bool(anomalies)), (kind, bool(anomalies))]
    if spoiler.slice is not None:
        named = spoiler.table[list(where)].eq(pd.Series(where)).all(axis=1) & bool(where)
        outcomes.append(("right slice", (named & spoiler.slice).sum() >= 0.9 * (named | spoiler.slice).sum()))
    return outcomes


def score(detector, batches, entry, seed, options):
    """Gives percentages, of days for false alarms. Each fault has its own seed, so every detector meets the same."""
    part, is_appended = PARTS[options.part], options.part == "appended"

    def spoiled_copies(position):
        for number, (kind, spoil) in enumerate(part.faults):
            spoiler = Spoiler(batches, position, entry["date_column"], np.random.default_rng([seed, position, number]))
            if (copy := spoil(spoiler)) is not None:
                yield kind, copy, spoiler

    def anomalies(position, rows, learn):
        earlier = [table for _, table in batches[:position]] if is_appended else []
        return detector.anomalies(pd.concat([*earlier, rows], ignore_index=True), batches[position][0], learn=learn)

    excused = {*entry.get("incidents", ()), *entry.get("holidays", ())}
    ordinary = [n for n, (at, _) in enumerate(batches) if n >= part.warm_up and f"{at:%F}" not in excused]
    shuffled = np.random.default_rng(seed).permutation(ordinary).tolist()
    learned = shuffled[len(shuffled) - round(options.dirty * LEARNED_FAULTS * len(shuffled)) :]
    spoiled = [n for n in shuffled if len(batches[n][1]) >= part.least_spoiled_rows][: part.spoiled_batches]
    outcomes, days = [], {}
    for n, (at, table) in list(enumerate(batches))[FIRST_LOADS * is_appended :]:
        if n in learned and len(table):
            copies = [copy for _, copy, _ in spoiled_copies(n)]
            table = copies[np.random.default_rng([seed, n]).integers(len(copies))]
        elif n in spoiled:
            for kind, copy, spoiler in spoiled_copies(n):
                outcomes += outcomes_of(kind, anomalies(n, copy, learn=False), spoiler)
        alarmed = bool(anomalies(n, table, learn=True))
        if n in ordinary and n not in learned:
            days[at.date()] = alarmed or days.get(at.date(), False)
        if f"{at:%F}" in entry.get("lasting", ()):
            detector.accept()
    outcomes = [("false alarms", alarmed) for alarmed in days.values()] + outcomes
    return pd.DataFrame(outcomes).groupby(0, sort=False)[1].mean().rename_axis(None) * 100


def scores(options):
    """Gives a row of scores for each table, as the mean of the seeds."""
    rows = {}
    for name, table, entry in tables_in(options.tables, options.only) if options.tables else new_york(options.part):
        if batches := batches_of(table, entry, options.part):
            runs = [score(Peer() if options.peer else Ours(), batches, entry, n, options) for n in range(options.seeds)]
            rows[name] = pd.DataFrame(runs).mean()
    return pd.DataFrame(rows).T


def left_out(options):
    """Scores each table with the value of a constant that served the other tables best."""
    constant, *values = options.choose
    tried = {}
    for value in values:
        with patch(f"sentinel_dagster.detection.{constant}", literal_eval(value)):
            tried[value] = scores(options)
    merits = pd.DataFrame(
        {value: each["recall"] - FALSE_ALARM_PRICE * each["false alarms"] for value, each in tried.items()}
    )
    if len(merits) < 2:
        raise SystemExit("--choose needs two tables or more.")
    chosen = {name: merits.drop(name).mean().idxmax() for name in merits.index}
    return pd.DataFrame({f"{name}, with {value}": tried[value].loc[name] for name, value in chosen.items()}).T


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
    parser.add_argument("part", nargs="?", choices=PARTS, default="daily", help="what a batch is, and which faults")
    parser.add_argument("--tables", type=Path, help="a folder of Parquet files, with a manifest.json")
    parser.add_argument("--only", nargs="+", metavar="TABLE")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--dirty", action="store_true", help="spoil one batch in twenty, and learn from it")
    parser.add_argument("--peer", action="store_true", help="score pipeline-sentinel instead")
    parser.add_argument("--choose", nargs="+", metavar="TEXT", help="a constant and its values: stats.spread.GROSS 3 4")
    parser.add_argument("--speed", action="store_true", help="only time the judging of one profile")
    options = parser.parse_args()
    logging.getLogger("pipeline_sentinel").setLevel(logging.CRITICAL)
    if options.speed:
        print(f"Judging 20 columns against a full history takes {judging_ms():.0f} ms.")
        return
    results = left_out(options) if options.choose else scores(options)
    print(results.T.assign(mean=results.mean()).round(1).to_string())


if __name__ == "__main__":
    main()
