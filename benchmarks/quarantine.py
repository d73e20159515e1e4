"""How quiet the quarantine check is on a steady rate, how soon it sees a creep, and what a split costs."""

import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd

from sentinel_dagster import Policy, quarantine
from sentinel_dagster.features.quarantine.counts import QuarantineCounts, RowCounts
from sentinel_dagster.features.quarantine.judge import judge_quarantine
from sentinel_dagster.records.batch import DETAILED_BATCHES, Batch
from sentinel_dagster.records.profile import Profile

POLICY = Policy(max_quarantine_rate=0.05)
YEARS, CREEPS = 5, 40
SIZES = (500, 2_000, 100_000)


def replay(rates: np.ndarray, rows: int, random: np.random.Generator) -> Iterator[Batch]:
    history: list[Batch] = []
    for day, rejected in enumerate(random.binomial(rows, rates)):
        at = datetime(2025, 1, 1, tzinfo=UTC) + timedelta(days=day)
        counts = QuarantineCounts(whole=RowCounts(rows=rows, rejected=int(rejected)))
        findings = judge_quarantine(counts, history[-DETAILED_BATCHES:], POLICY, at=at)
        history.append(Batch(at=at, profile=Profile(), findings=tuple(findings)))
        yield history[-1]


def alarms_a_year(rows: int, random: np.random.Generator) -> float:
    rates = 0.01 * random.lognormal(0, 0.2, 365 * YEARS)
    return sum(bool(batch.anomalies) for batch in replay(rates, rows, random)) / YEARS


def rate_at_first_warning(rows: int, random: np.random.Generator) -> float:
    rates = np.concatenate([np.full(30, 0.01), np.linspace(0.01, 0.04, 22)])
    for day, batch in enumerate(replay(rates, rows, random)):
        if day > 30 and any(finding.rule == "creep" for finding in batch.anomalies):
            return float(rates[day])
    return np.inf


def cost_against_masks(random: np.random.Generator, rows: int = 1_000_000) -> float:
    table = pd.DataFrame(random.normal(2, 1, (rows, 8)), columns=list("abcdefgh"))
    table["source"] = random.choice(["web", "app", "shop"], rows)

    def by_hand() -> object:
        valid = (table.a > 0) & table.source.isin(["web", "app", "shop"])
        return table[valid], table[~valid], valid.groupby(table.source).mean()

    def by_rules() -> object:
        return quarantine(table, rules={"positive": "a > 0", "known": "source in ('web', 'app', 'shop')"}, by="source")

    seconds = []
    for split in (by_hand, by_rules) * 4:
        started = time.perf_counter()
        split()
        seconds.append(time.perf_counter() - started)
    return min(seconds[1::2]) / min(seconds[::2])


def main() -> None:
    random = np.random.default_rng(0)
    print("rows a day | alarms a year (target: a few) | creeps seen below 4% (target: all) | median rate when seen")
    for rows in SIZES:
        seen = np.array([rate_at_first_warning(rows, random) for _ in range(CREEPS)])
        print(f"{rows:,} | {alarms_a_year(rows, random):.1f} | {sum(seen < 0.04)} of {CREEPS} | {np.median(seen):.1%}")
    print(f"A split of 1,000,000 pandas rows takes {cost_against_masks(random):.1f} times as long as masks by hand.")


if __name__ == "__main__":
    main()
