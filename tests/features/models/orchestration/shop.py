"""raw/sales → features → forecast → orders, on a real instance."""

import dagster as dg

import sentinel_dagster as sentinel
from sentinel_dagster.features.models.orchestration.verdicts import current_verdict
from sentinel_dagster.orchestration.definitions.registry import project_of
from tests.features.models.cases import sales


class Runner:
    def __init__(self, instance, assets, **options):
        self.instance = instance
        self.defs = sentinel.monitor(dg.Definitions(assets=assets), **options)
        self.project = project_of(self.defs)
        self.cursor = None

    def run(self, *assets, checks=False, **options):
        """Capture needs no check step, so those are left out unless a test is about them."""
        selection = dg.AssetSelection.assets(*(self.project.key(asset) for asset in assets))
        return dg.materialize(
            [*self.defs.assets, *self.defs.asset_checks],
            selection=selection if checks else selection.without_checks(),
            resources=self.defs.resources,
            instance=self.instance,
            run_config={"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}},
            **options,
        )

    def verdict(self, partition=None, **options):
        return current_verdict(self.instance, self.project, "forecast", partition, **options)

    def requests(self):
        context = dg.build_sensor_context(instance=self.instance, definitions=self.defs, cursor=self.cursor)
        tick = self.defs.resolve_sensor_def("sentinel_models").evaluate_tick(context)
        self.cursor = tick.cursor
        return tick.run_requests

    def tick(self):
        """Runs what the sensor asks for, and gives the results of the checks."""
        runs = [
            self.defs.resolve_job_def(request.job_name).execute_in_process(
                instance=self.instance, tags=request.tags, raise_on_error=False
            )
            for request in self.requests()
        ]
        assert not any(run.get_asset_materialization_events() for run in runs)
        return [evaluation for run in runs for evaluation in run.get_asset_check_evaluations()]


class Shop(Runner):
    """Set `source` to what raw/sales returns next. `scored` counts what the scoring asset wrote."""

    def __init__(self, instance, *, policy=None, strict=False, lineage=None, **options):
        self.source = sales()
        self.scored = 0

        @dg.asset(key=["raw", "sales"], owners=["team:ingest"])
        def raw():
            return self.source

        @dg.asset(ins={"table": dg.AssetIn(["raw", "sales"])})
        def features(table):
            return dg.Output(table, metadata={"dagster/column_lineage": lineage} if lineage else {})

        @dg.asset(metadata={"sentinel": {"model": True, **(policy or {})}})
        def forecast(features):
            return {"weights": [len(features)]}

        @dg.asset(owners=["team:supply"], retry_policy=dg.RetryPolicy(max_retries=2))
        def orders(context, forecast, features):
            sentinel.require_valid_model(context, "forecast", strict=strict)
            self.scored += 1
            return features

        super().__init__(instance, [raw, features, forecast, orders], **options)

    def train(self, **options):
        return self.run("raw/sales", "features", "forecast", **options)

    def deliver(self, table, **options):
        self.source = table
        return self.run("raw/sales", **options)
