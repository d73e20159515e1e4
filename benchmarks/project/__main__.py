"""What a team hears from the dbt project of a subscription business: python benchmarks/project

Real dbt builds 11 models and a snapshot on DuckDB under a moved clock, from two sources that load at different hours.
Every message of ordinary life is a false alarm. On the last day each fault is played too, and then undone.
The data is synthetic. Set PYTHONPATH to score another checkout of the package.
"""

import argparse
import tempfile
import warnings
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path

from business import FIRST_DAY, simulate
from deployment import Deployment
from faults import FAULTS
from scoring import Messages, Outcome, describe, judge, report
from timetable import shifts
from warm_dbt import warm_dbt

import sentinel_dagster as sentinel


def play(deployment: Deployment, days: int, faults: list[str], log: Callable) -> tuple[Messages, dict[str, Outcome]]:
    """Gives the messages of ordinary life, and what became of each fault."""
    ordinary, outcomes = [], {}
    for number in range(1, days + 1):
        day = FIRST_DAY + timedelta(days=number - 1)
        for shift in shifts(number):
            due = {name: FAULTS[name] for name in faults if number == days and FAULTS[name].after == shift.source}
            heard, damage = {}, {}
            for name, fault in due.items():
                with deployment.undone_afterwards():
                    heard[name] = deployment.play(day, shift, fault)
                    damage[name] = deployment.query(fault.damage)
            healthy = deployment.play(day, shift)
            ordinary += healthy
            log(f"Day {number}, {day:%A}, after {shift.source} loads: {len(healthy)} messages{describe(healthy)}")
            for name, fault in due.items():
                if (usual := deployment.query(fault.damage)) or not damage[name]:
                    raise SystemExit(f"{name} is no fair fault: its damage is {damage[name]}, and {usual} without it.")
                outcomes[name] = judge(fault.origin, heard[name], healthy)
                result = f": {outcomes[name]}{describe(heard[name])}" if deployment.monitored else ""
                log(f"  {name} at {fault.origin}, damage {damage[name]:,.0f}{result}")
    return ordinary, outcomes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=12, help="The faults strike on the last.")
    parser.add_argument("--faults", nargs="*", choices=FAULTS, default=list(FAULTS))
    parser.add_argument("--verbose", action="store_true", help="Print every message.")
    parser.add_argument("--unmonitored", action="store_true", help="Only confirm that each fault does its damage.")
    options = parser.parse_args()
    if options.days < 2:
        parser.error("--days must be at least 2, since the first day builds what the faults spoil.")
    warnings.simplefilter("ignore")

    def log(text: str) -> None:
        if options.verbose:
            print(text, flush=True)

    with tempfile.TemporaryDirectory() as scratch, warm_dbt(Path(scratch)):
        deployment = Deployment(Path(scratch, "state"), simulate(options.days), monitored=not options.unmonitored)
        ordinary, outcomes = play(deployment, options.days, options.faults, log)
    if options.unmonitored:
        print(f"Each of the {len(outcomes)} faults does its damage.")
    else:
        print(f"With {Path(sentinel.__file__).parent}\n{report(options.days, ordinary, outcomes)}")


if __name__ == "__main__":
    main()
