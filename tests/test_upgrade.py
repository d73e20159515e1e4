"""A project that ran under an earlier release carries on under this one. The releases come from git's history."""

import os
import subprocess
import sys
from pathlib import Path

import dagster as dg
import pytest

import sentinel_dagster as sentinel
from tests.support.daemon import daemon
from tests.support.machine import wait_for
from tests.support.receivers import Receiver

RELEASES = ["832b637", "bf41630"]
HEARD = dg.AssetKey("heard")
ROOT = Path(__file__).parents[1]
PROJECT = """
import sys
from datetime import timedelta

import dagster as dg
import numpy as np
import pandas as pd
import sentinel_dagster as sentinel
from sentinel_dagster.orchestration import alerts

alerts.TICK_SECONDS = 1
rows = dict(broken=1000, accepted=1000, silenced=1000)

def table(name):
    return dg.asset(name=name)(lambda: pd.DataFrame({"id": np.arange(rows[name])}))

@dg.asset_sensor(dg.AssetKey("broken"), minimum_interval_seconds=1, default_status=dg.DefaultSensorStatus.RUNNING)
def theirs(context, event):
    context.instance.report_runless_asset_event(dg.AssetObservation("heard", metadata={"run": event.run_id}))

volume = dg.AssetSelection.checks(dg.AssetCheckKey(dg.AssetKey("accepted"), "sentinel_volume"))
jobs = [dg.define_asset_job("everything"), dg.define_asset_job("volume", volume)]
defs = sentinel.monitor(
    dg.Definitions([table(name) for name in rows], jobs=jobs, sensors=[theirs]),
    channels=[sentinel.Webhook(url=dg.EnvVar("HOOK"))],
)

def run(job="everything", **counts):
    rows.update(counts)
    quiet = {"loggers": {"console": {"config": {"log_level": "ERROR"}}}}
    result = defs.resolve_job_def(job).execute_in_process(quiet, instance=instance)
    return {(e.asset_key.path[0], e.check_name): e.passed for e in result.get_asset_check_evaluations()}

if __name__ == "__main__":
    instance = dg.DagsterInstance.get()
    exec(sys.argv[1])
"""
BEFORE = """
for n in range(5):
    run()
sentinel.silence(instance, "silenced", until=timedelta(days=1), reason="migration")
assert not run(accepted=100, broken=10)["accepted", "sentinel_volume"]
sentinel.accept(instance, "accepted", by="the test")
"""
AFTER = """
results = run(accepted=100, broken=10, silenced=0)
assert [results[asset, "sentinel_volume"] for asset in rows] == [False, True, False]
assert run("volume") == {("accepted", "sentinel_volume"): True}
run(broken=1000)
"""


@pytest.fixture(params=RELEASES)
def released(request, tmp_path):
    archive = subprocess.run(["git", "archive", request.param, "sentinel_dagster"], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"this checkout has no commit {request.param}")
    (folder := tmp_path / "released").mkdir()
    subprocess.run(["tar", "-x"], cwd=folder, input=archive.stdout, check=True)
    return folder


def test_history_acceptances_silences_incidents_jobs_and_sensors_carry_on(instance, released, tmp_path):
    (project := tmp_path / "project.py").write_text(PROJECT)

    def execute(program, code):
        environment = {**os.environ, "DAGSTER_HOME": instance.root_directory, "PYTHONPATH": str(code)}
        subprocess.run([sys.executable, project, program], cwd=tmp_path, env=environment, check=True)

    def news(asset):
        return [(body["event"], body["incident"]) for body in receiver.received if body["asset"] == asset]

    def saved():
        state = next(state for state in instance.all_instigator_state() if state.instigator_name == "sentinel_alerts")
        return instance.get_ticks(state.instigator_origin_id, state.selector_id)

    def heard():
        return [each.asset_observation.metadata["run"].value for each in instance.fetch_observations(HEARD, 9).records]

    with Receiver() as receiver:
        execute(BEFORE, released)
        with daemon(project, instance.root_directory, receiver.url, PYTHONPATH=str(released)):
            ((_, incident),) = wait_for(lambda: news("broken"))
            ticks = len(saved())
            wait_for(lambda: len(saved()) > ticks and heard())
        execute(AFTER, ROOT)
        with daemon(project, instance.root_directory, receiver.url, PYTHONPATH=str(ROOT)):
            wait_for(lambda: len(news("broken")) > 1 and len(heard()) > 1)

    assert news("broken") == [("opened", incident), ("resolved", incident)]
    assert news("silenced") == []
    history = sentinel.history(instance, "accepted")[::-1]
    assert [batch.profile.rows for batch in history] == [1000] * 5 + [100] * 3
    assert history[5].acceptance.by == "the test"
    assert heard() == [batch.run_id for batch in (history[-1], history[5])]


DAILY = """
import sys
from datetime import UTC, datetime, timedelta

import dagster as dg
import numpy as np
import pandas as pd
import time_machine
import sentinel_dagster as sentinel

days = pd.date_range("2024-01-01", "2024-06-01")
random = np.random.default_rng(0)
times = days.repeat(random.poisson(np.where(days.weekday < 5, 200, 60)))
whole = pd.DataFrame({"at": times + pd.to_timedelta(random.integers(0, 86_400, len(times)), unit="s")})
whole["amount"] = random.lognormal(3, 0.5, len(whole))
whole["email"] = random.choice(["a@x.org", "b@x.org"], len(whole))

@dg.asset
def orders():
    return whole[whole["at"] < pd.Timestamp(datetime.now(UTC).date())]

class Printer:
    def send(self, notification):
        print("message", notification.event, notification.findings[0].finding.message)

defs = sentinel.monitor(dg.Definitions([orders]), channels=[Printer()])
instance = dg.DagsterInstance.get()
for day in range(*map(int, sys.argv[1:])):
    with time_machine.travel(datetime(2024, 5, day, 6, tzinfo=UTC)):
        defs.resolve_implicit_global_asset_job_def().execute_in_process(instance=instance)
        for name in ("sentinel_catch_up", "sentinel_alerts"):
            defs.resolve_sensor_def(name).evaluate_tick(dg.build_sensor_context(instance=instance, definitions=defs))
"""


@pytest.mark.parametrize("released", RELEASES[-1:], indirect=True)
def test_a_healthy_table_that_is_now_read_by_day_sends_no_message(instance, released, tmp_path):
    (project := tmp_path / "project.py").write_text(DAILY)

    def printed(code, first, last):
        environment = {**os.environ, "DAGSTER_HOME": instance.root_directory, "PYTHONPATH": str(code)}
        command = [sys.executable, project, str(first), str(last + 1)]
        return subprocess.run(command, cwd=tmp_path, env=environment, check=True, capture_output=True, text=True).stdout

    assert "message" not in printed(released, 6, 10) + printed(ROOT, 11, 15)
    newest = sentinel.history(instance, "orders")[0]
    assert newest.profile.periods and "email" in newest.profile.private
    assert {finding.status for finding in newest.findings if finding.check == "restatement"} == {"pass"}
