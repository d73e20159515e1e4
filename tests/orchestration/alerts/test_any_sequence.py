"""Seeded sequences of runs, reruns, backfills, Execute, accepts, silences, purges and ticks, on a real instance."""

from datetime import timedelta

import dagster as dg
import pandas as pd
import pytest

import sentinel_dagster as sentinel
from sentinel_dagster.orchestration.actions.accept import accept_with_symptoms
from sentinel_dagster.records.settings.checks import PROFILE_CHECKS
from tests.incidents.truth import CHECKS, PARENTS, Player, seeds
from tests.orchestration.alerts.sites import QUIET, Site, blank
from tests.support.projects import DAYS


def table_with(faults):
    """Breaks a declared limit for each fault, so that every one is HIGH from the first batch on."""
    ids = [0 if "duplicates" in faults and n == 1 else n for n in range(20)]
    return pd.DataFrame({"id": ids, "x": [None if "nulls" in faults and n % 2 else 1.0 for n in range(20)]})


class InDagster(Player):
    def __init__(self, instance, seed):
        def policy(asset):
            def source(context):
                return table_with(self.faults[asset, context.partition_key])

            skip = [check for check in PROFILE_CHECKS if check not in CHECKS]
            return sentinel.Policy(key="id", max_null_rate=0.1, skip=skip, source=source)

        super().__init__(seed)
        assets = [blank(asset, deps=parents, partitions_def=DAYS) for asset, parents in PARENTS.items()]
        self.site = Site(instance, assets, overrides={asset: policy(asset) for asset in PARENTS}, remind_after=None)
        self.instance, self.job, self.runs = instance, self.site.defs.resolve_implicit_global_asset_job_def(), []

    def do_launch(self, partition, assets, builds, backfill):
        keys = set(map(dg.AssetKey, assets))
        checks = {dg.AssetCheckKey(key, f"sentinel_{check}") for key in keys for check in CHECKS}
        job = self.job.get_subset(asset_selection=keys if builds else set(), asset_check_selection=checks)
        tags = {"dagster/backfill": backfill} if backfill else None
        result = job.execute_in_process(QUIET, self.instance, partition_key=partition, tags=tags)
        self.runs.append(result.run_id)
        for each in result.get_asset_check_evaluations():
            yield each.asset_key.to_user_string(), each.check_name.removeprefix("sentinel_"), each.passed

    def do_accept(self, asset, undo):
        options = {"partition": None, "check": None, "column": None, "by": "ana", "reason": ""}
        try:
            changed = accept_with_symptoms(self.instance, dg.AssetKey(asset), undo=undo, **options)
        except ValueError as error:
            assert "There is nothing to" in str(error)
            return []
        return [(name, batch.partition, {each.check for each in batch.anomalies}) for name, batch in changed]

    def do_silence(self, asset):
        sentinel.silence(self.instance, asset, until=timedelta(hours=9 * (asset in self.silenced)))

    def do_purge(self):
        while len(self.runs) > 1:
            self.instance.delete_run(self.runs.pop(0))

    def do_tick(self):
        before = len(self.site.inbox)
        self.site.tick()
        return self.site.inbox[before:]


@pytest.mark.parametrize("seed", seeds(2))
def test_every_fault_is_said_once_unless_silenced_and_every_recovery_is_true(memory, seed):
    InDagster(memory, seed).play(steps=24)
