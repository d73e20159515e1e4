"""Partitioned inputs, and partitioned models."""

import dagster as dg
import pytest

import sentinel_dagster as sentinel
from sentinel_dagster.features.models.orchestration.event_log import recent_and_spread
from tests.features.models.cases import retyped, sales
from tests.features.models.orchestration.shop import Runner

DAYS = dg.DailyPartitionsDefinition("2024-01-01")
REGIONS = dg.StaticPartitionsDefinition(["eu", "us"])


class Partitioned(Runner):
    def __init__(self, memory, partitions, *, model_partitions=None, mapping=None):
        @dg.asset(partitions_def=partitions)
        def raw():
            return self.source

        @dg.asset(partitions_def=partitions)
        def features(raw):
            return raw

        @dg.asset(
            partitions_def=model_partitions,
            deps=[dg.AssetDep(features, partition_mapping=mapping)],
            metadata={"sentinel": {"model": True}},
        )
        def forecast():
            return {}

        @dg.asset(partitions_def=partitions, deps=[forecast])
        def orders(context):
            sentinel.require_valid_model(context, "forecast")

        super().__init__(memory, [raw, features, forecast, orders])

    def deliver(self, partition, table, *also):
        self.source = table
        self.run("raw", *also, partition_key=partition)

    def scores(self, partition):
        return self.run("orders", partition_key=partition, raise_on_error=False).success

    def risks(self, partition=None):
        return [(risk.asset, risk.partition, risk.kind) for risk in self.verdict(partition).risks]


@pytest.fixture
def daily(memory):
    daily = Partitioned(memory, DAYS)
    for day in (2, 1):
        daily.deliver(f"2024-01-0{day}", sales(day), "features")
    daily.run("forecast")
    return daily


def test_a_new_day_with_another_type_blocks_and_a_backfill_of_an_old_one_does_not_clear_it(daily):
    assert (daily.verdict().level, daily.verdict().unverified) == ("PASS", ())
    daily.deliver("2024-01-03", retyped(sales(3)))
    daily.deliver("2024-01-01", sales(1))
    daily.deliver("2024-01-04", sales().head(0))
    assert daily.risks() == [("raw", "2024-01-03", "retyped")]


def test_a_rewritten_partition_is_compared_with_the_version_that_training_read(daily):
    daily.deliver("2024-01-01", retyped(sales(1)))
    daily.run("forecast")
    daily.deliver("2024-01-01", retyped(sales(1)))
    assert daily.risks() == [("raw", "2024-01-01", "retyped")]


def test_the_gate_refuses_a_bad_day_after_a_good_one_has_cleared_the_verdict(daily):
    daily.deliver("2024-01-03", retyped(sales(3)), "features")
    daily.deliver("2024-01-04", sales(4), "features")
    assert daily.verdict().level == "PASS"
    assert (daily.scores("2024-01-03"), daily.scores("2024-01-04")) == (False, True)


def test_retraining_over_both_types_clears_a_block(daily):
    daily.deliver("2024-01-03", retyped(sales(3)), "features")
    daily.run("forecast")
    daily.deliver("2024-01-04", retyped(sales(4)), "features")
    assert daily.verdict().level == "PASS"


def test_only_the_partitions_that_the_mapping_names_are_the_baseline(postgres_instance):
    """The pointer names 2 January, which was written last and wasn't read."""
    project = Partitioned(postgres_instance, DAYS, mapping=dg.SpecificPartitionsPartitionMapping(["2024-01-01"]))
    project.deliver("2024-01-01", sales(), "features")
    project.deliver("2024-01-02", retyped(sales()), "features")
    project.run("forecast")
    assert project.risks() == [("raw", "2024-01-02", "retyped"), ("features", "2024-01-02", "retyped")]


def test_a_monthly_model_is_checked_against_the_days_after_its_month(memory):
    project = Partitioned(memory, DAYS, model_partitions=dg.MonthlyPartitionsDefinition("2024-01-01"))
    project.deliver("2024-01-31", sales(), "features")
    project.run("forecast", partition_key="2024-01-01")
    project.deliver("2024-02-01", retyped(sales()), "features")
    assert [(e.partition, e.passed) for e in project.tick()] == [("2024-01-01", False)]

    project.run("forecast", partition_key="2024-02-01")
    assert (project.verdict().level, project.verdict("2024-01-01").level) == ("PASS", "BLOCK")


def test_each_regions_model_answers_for_its_own_region(memory):
    project = Partitioned(memory, REGIONS, model_partitions=REGIONS)
    for region in ("eu", "us"):
        project.deliver(region, sales(), "features", "forecast")
    assert [(e.partition, e.passed) for e in project.tick()] == [("eu", True), ("us", True)]
    project.deliver("eu", retyped(sales()))
    assert (project.verdict().partition, project.risks("us")) == ("eu", [])
    assert [(e.partition, e.passed) for e in project.tick()] == [("eu", False)]
    assert (project.scores("eu"), project.scores("us")) == (False, True)

    assert project.verdict().risks[0].next_step.endswith("run: sentinel accept forecast --partition eu")
    sentinel.accept(memory, "forecast", partition="eu", by="ada")
    assert project.verdict().level == "PASS"


@pytest.mark.parametrize("partitions", [None, DAYS, REGIONS, dg.DynamicPartitionsDefinition(name="files")])
def test_a_misspelt_partition_is_an_error_and_no_untrained_model(memory, partitions):
    project = Partitioned(memory, partitions, model_partitions=partitions)
    with pytest.raises(ValueError, match="has no partition 'EU'"):
        project.verdict("EU")
    with pytest.raises(ValueError, match="has no partition 'EU'"):
        sentinel.require_valid_model(dg.build_asset_context(instance=memory), "forecast", partition="EU")


def test_a_region_is_compared_with_itself_across_days(memory):
    project = Partitioned(memory, dg.MultiPartitionsDefinition({"day": DAYS, "region": REGIONS}))
    yen = sales().assign(price=lambda table: table.price * 100)
    project.deliver("2024-01-01|eu", sales(), "features")
    project.deliver("2024-01-01|us", yen, "features")
    project.run("forecast")
    project.deliver("2024-01-02|eu", yen)
    project.deliver("2024-01-02|us", yen)
    assert project.risks() == [("raw", "2024-01-02|eu", "rescaled")]


def test_a_dynamic_partition_that_is_newer_than_training_is_compared_with_the_rest(memory):
    project = Partitioned(memory, dg.DynamicPartitionsDefinition(name="files"))
    memory.add_dynamic_partitions("files", ["a.csv", "b.csv"])
    project.deliver("a.csv", sales(), "features")
    project.run("forecast")
    project.deliver("b.csv", retyped(sales()))
    assert project.risks() == [("raw", "b.csv", "retyped")]


def test_a_long_training_range_is_thinned_to_its_last_days_and_a_spread_of_the_rest():
    kept = recent_and_spread(range(365))
    assert (len(set(kept)), kept[:2], kept[-15:]) == (30, [0, 23], list(range(350, 365)))
