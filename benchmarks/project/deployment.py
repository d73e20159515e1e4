"""The dbt project under Dagster, with its warehouse, its instance and its daemon. It plays one shift at a time."""

import copy
import io
import json
import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from unittest.mock import patch

import dagster as dg
import duckdb
import pandas as pd
import time_machine
from daemon import QUIET, Daemon
from dagster_dbt import DbtCliResource, dbt_assets
from faults import Fault
from loader import load
from timetable import Build, Edit, Shift
from warm_dbt import CLOCK

import sentinel_dagster as sentinel

MINUTES_AFTER_A_BUILD = (10, 13, 16)
"""When the sensors look. An alert may wait for its run, or for a run that a sensor asked for."""


class Inbox(list):
    """A channel that records messages. A digest counts as the messages in it, and a summary as none."""

    def send(self, notification: sentinel.Notification) -> None:
        if notification.event != "summary":
            self.extend(notification.entries if notification.event == "digest" else [notification])


class Deployment:
    """Everything that lasts from one shift to the next is in `folder` or in `daemon`."""

    def __init__(self, folder: Path, feed: dict[str, pd.DataFrame], monitored: bool) -> None:
        self.folder, self.feed, self.monitored = folder, feed, monitored
        self.project, self.database = folder / "subscriptions", folder / "warehouse.duckdb"
        self.daemon, self.inbox = Daemon(), Inbox()
        shutil.copytree(Path(__file__).with_name("subscriptions"), self.project)
        output = {"type": "duckdb", "path": str(self.database), "threads": 1}
        profiles = {"subscriptions": {"target": "live", "outputs": {"live": output}}}
        (self.project / "profiles.yml").write_text(json.dumps(profiles))
        (folder / "dagster.yaml").write_text("telemetry:\n  enabled: false\n")
        self._parse()

    def play(self, day: date, shift: Shift, fault: Fault | None = None) -> list[sentinel.Notification]:
        """Loads the source, deploys, builds and ticks. Gives the messages that the team got."""
        self.inbox.clear()
        load(self.database, self.feed, shift.source, datetime.combine(day, shift.loads_at))
        if shift.deploy:
            self._deploy(shift.deploy)
        if fault and isinstance(fault.cause, Edit):
            self._deploy(fault.cause)
        elif fault:
            self.query(fault.cause.replace("$today", f"date '{day}'"))
        builds = {datetime.combine(day, build.at, UTC): build for build in shift.builds}
        ticks = [start + timedelta(minutes=minutes) for start in builds for minutes in MINUTES_AFTER_A_BUILD]
        ticks += [datetime.combine(day, at, UTC) for at in shift.idle_ticks]
        with dg.DagsterInstance.from_config(str(self.folder)) as instance, redirect_stdout(io.StringIO()):
            for now in sorted([*builds, *ticks]):
                with time_machine.travel(now), patch.dict(os.environ, {CLOCK: str(now.timestamp())}):
                    if now in builds:
                        self._build(builds[now], instance)
                    else:
                        self.daemon.tick(self.defs, instance, now)
        return list(self.inbox)

    def query(self, sql: str) -> float:
        """Runs a statement in the warehouse, and gives its one value."""
        with duckdb.connect(self.database) as connection:
            return connection.execute(sql).fetchone()[0]

    @contextmanager
    def undone_afterwards(self) -> Iterator[None]:
        """Puts the warehouse, the code, the instance and the daemon back as they were."""
        backup, daemon = shutil.copytree(self.folder, f"{self.folder}.backup"), copy.deepcopy(self.daemon)
        yield
        shutil.rmtree(self.folder)
        shutil.move(backup, self.folder)
        self.daemon = daemon
        self._define()

    def _deploy(self, edit: Edit) -> None:
        file = self.project / edit.path
        if edit.old not in (text := file.read_text()):
            raise ValueError(f"{edit.path} doesn't hold {edit.old!r}.")
        file.write_text(text.replace(edit.old, edit.new))
        self._parse()

    def _parse(self) -> None:
        subprocess.run(["dbt", "--quiet", "parse"], cwd=self.project, check=True)
        self._define()

    def _define(self) -> None:
        # Given a path, dagster-dbt would keep the first manifest that it read there.
        @dbt_assets(manifest=json.loads((self.project / "target/manifest.json").read_bytes()))
        def subscriptions(context: dg.AssetExecutionContext, dbt: DbtCliResource):
            flags = ["--full-refresh"] if "full_refresh" in context.run.tags else []
            yield from dbt.cli(["build", *flags], context=context).stream()

        defs = dg.Definitions([subscriptions], resources={"dbt": DbtCliResource(str(self.project))})
        self.defs = sentinel.monitor(defs, channels=[self.inbox]) if self.monitored else defs

    def _build(self, build: Build, instance: dg.DagsterInstance) -> None:
        tags = {"dagster/schedule_name": build.schedule} if build.schedule else {}
        if build.full_refresh:
            tags["full_refresh"] = "true"
        models = [dg.AssetKey(model) for model in build.models] or None
        job = self.defs.resolve_implicit_global_asset_job_def()
        job.execute_in_process(QUIET, instance=instance, asset_selection=models, tags=tags)
