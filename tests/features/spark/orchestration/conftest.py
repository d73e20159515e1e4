import dagster as dg
import pytest

import sentinel_dagster as sentinel


class Run:
    def __init__(self, result, instance):
        self.result, self.instance = result, instance

    def check(self, asset, name="spark"):
        wanted = (asset, f"sentinel_{name}")
        evaluations = self.result.get_asset_check_evaluations()
        return [e for e in evaluations if (e.asset_key.to_user_string(), e.check_name) == wanted][-1]

    def number(self, asset, entry, name="spark"):
        return self.check(asset, name).metadata[entry].value

    def findings(self, asset, name="spark"):
        """By rule."""
        (batch,) = sentinel.history(self.instance, asset, limit=1)
        return {finding.rule: finding for finding in batch.findings if finding.check == name}


@pytest.fixture
def run(memory):
    """Monitors the assets and materializes them, all in this process."""

    def run(assets, *, resources=None, selection=None, tags=None, instance=memory, **options):
        defs = sentinel.monitor(dg.Definitions(assets=assets, resources=resources), **options)
        job = defs.resolve_implicit_global_asset_job_def()
        keys = selection and [dg.AssetKey(name.split("/")) for name in selection]
        result = job.execute_in_process(instance=instance, asset_selection=keys, tags=tags, raise_on_error=False)
        return Run(result, instance)

    return run
