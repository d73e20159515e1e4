"""Builds a small dbt project after each of its last three loads. The third is bad, but every dbt test still passes.

    pip install dagster-dbt dbt-duckdb "dbt-core<1.12"
    python examples/dbt_shop/demo.py

Afterwards, `sentinel scan` in this folder finds an older bad day too. To look around, export DAGSTER_HOME=$PWD/.demo,
and run `sentinel status`, `sentinel report` or `dagster dev -f definitions.py`.
"""

import contextlib
import io
import os
import re
import shutil
import subprocess
import sysconfig
from datetime import UTC, datetime, timedelta
from pathlib import Path

import dagster as dg
import loader

HERE = Path(__file__).parent
QUIET = {"loggers": {"console": {"config": {"log_level": "ERROR"}}}}


def new_instance():
    """Forgets any earlier run of this script."""
    (HERE / "shop.duckdb").unlink(missing_ok=True)
    home = HERE / ".demo"
    shutil.rmtree(home, ignore_errors=True)
    home.mkdir()
    (home / "dagster.yaml").write_text("telemetry: {enabled: false}\n")
    return dg.DagsterInstance.from_config(str(home))


def build(defs, instance):
    """Runs `dbt build` and the checks, and says how they went."""
    with contextlib.redirect_stdout(io.StringIO()):
        run = defs.resolve_implicit_global_asset_job_def().execute_in_process(QUIET, instance=instance)
    results = run.get_asset_check_evaluations()
    tests = [each.passed for each in results if not each.check_name.startswith("sentinel_")]
    failed = sum(not each.passed for each in results if each.check_name.startswith("sentinel_"))
    return f"{sum(tests)} of dbt's {len(tests)} tests pass, and {failed or 'none'} of Sentinel's checks fail."


def alerts(defs, instance):
    """Runs the alert sensor once, as Dagster's daemon would. With no channel, it writes its alerts to the log."""
    with (
        contextlib.redirect_stderr(io.StringIO()) as log,
        dg.build_sensor_context(instance, definitions=defs) as context,
    ):
        defs.resolve_sensor_def("sentinel_alerts").evaluate_tick(context)
    return re.sub(r"(?m)^.* - dagster - [A-Z]+ - ", f"\n{'-' * 80}\n", log.getvalue())


def main():
    os.environ["PATH"] += os.pathsep + sysconfig.get_path("scripts")  # Finds dbt in an environment that isn't active.
    today = datetime.now(UTC).date()
    loader.export(loader.delivery(today, age=3)[1], HERE)
    subprocess.run(["dbt", "parse", "--quiet"], cwd=HERE, check=True)

    from definitions import defs

    with new_instance() as instance:
        for age in (3, 2, 1):
            tables, customers = loader.delivery(today, age)
            loader.load(tables, HERE)
            loader.export(customers, HERE)
            print(f"Loaded up to {today - timedelta(age)}: {build(defs, instance)}", flush=True)
        print(alerts(defs, instance))
    print(f"One more bad day lies in the source's past. To find it, run `sentinel scan` in {HERE}.")


if __name__ == "__main__":
    main()
