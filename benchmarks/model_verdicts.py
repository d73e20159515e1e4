"""How often real, unbroken data blocks a model, and how many injected faults do.

python benchmarks/model_verdicts.py

A model that reads every column is trained at the end of January, April, July and October 2013, and is then given each
of the next 60 days. The data is nycflights13 (CC0), from the US Bureau of Transportation Statistics and Hadley Wickham.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from importlib.metadata import distribution

import pandas as pd

import sentinel_dagster as sentinel
from sentinel_dagster.features.models.inputs import Comparison, ModelInputs
from sentinel_dagster.features.models.records import Verdict
from sentinel_dagster.features.models.verdict import verdict_of
from sentinel_dagster.records.alerts.graph import Graph
from sentinel_dagster.records.profile import Profile

TABLES = {
    "flights": ("flights.csv.zip", ["distance", "air_time", "dep_time", "dep_delay", "arr_delay"]),
    "weather": ("weather.csv", ["temp", "humid", "wind_speed", "pressure", "visib"]),
}
FIRST_DAYS = (31, 120, 212, 304)
TRAINING_DAYS, LATER_DAYS, FAULT_EVERY = 30, 60, 20
FAULTS: dict[str, Callable[[pd.DataFrame, str], pd.DataFrame]] = {
    "dropped": lambda table, column: table.drop(columns=column),
    "as text": lambda table, column: table.assign(**{column: table[column].astype("string")}),
    "all null": lambda table, column: table.assign(**{column: None}),
    "× 100": lambda table, column: table.assign(**{column: table[column] * 100}),
}


def days_of(file: str) -> list[pd.DataFrame]:
    table = pd.read_csv(str(distribution("nycflights13").locate_file(f"nycflights13/data/{file}")))
    return [day for _, day in table.groupby(["month", "day"])]


def verdict(trained: list[Profile], current: Profile) -> Verdict:
    now = datetime.now(UTC)
    case = ModelInputs(
        model="model",
        graph=Graph({"table": [], "model": ["table"]}),
        policies={"model": sentinel.Policy(model=True)},
        trained_at=now,
        comparisons=[Comparison(asset="table", reader="model", trained=trained, current=current)],
    )
    return verdict_of(case, at=now)


def rows(name: str) -> Iterator[str]:
    file, columns = TABLES[name]
    days = days_of(file)
    profiles = [sentinel.profile(day) for day in days]
    baselines: dict[str, Callable[[int], list[Profile]]] = {
        "30 daily partitions": lambda first: profiles[first - TRAINING_DAYS : first],
        "one table of 30 days": lambda first: [sentinel.profile(pd.concat(days[first - TRAINING_DAYS : first]))],
    }
    for baseline, before in baselines.items():
        clean, causes, caught, tried = [], Counter[str](), Counter[str](), 0
        for first in FIRST_DAYS:
            trained = before(first)
            clean += [verdict(trained, current) for current in profiles[first : first + LATER_DAYS]]
            for day in days[first : first + LATER_DAYS : FAULT_EVERY]:
                tried += len(columns)
                for fault, inject in FAULTS.items():
                    for column in columns:
                        risks = verdict(trained, sentinel.profile(inject(day[columns], column))).risks
                        caught[fault] += any((risk.level, risk.column) == ("BLOCK", column) for risk in risks)
        causes.update(f"{r.column} {r.kind}" for each in clean for r in each.risks if r.level == "BLOCK")
        blocked = sum(each.level == "BLOCK" for each in clean)
        faults = " | ".join(f"{caught[fault]} of {tried}" for fault in FAULTS)
        why = ", ".join(f"{cause} ({count})" for cause, count in causes.most_common())
        yield f"| {name} | {baseline} | {blocked} of {len(clean)} | {faults} | {why} |"


if __name__ == "__main__":
    print(f"| Table | Trained on | Real days blocked | {' | '.join(FAULTS)} | Why real days were blocked |")
    print("|---" * (4 + len(FAULTS)) + "|")
    for table in TABLES:
        print(*rows(table), sep="\n")
