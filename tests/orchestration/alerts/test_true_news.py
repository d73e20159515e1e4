"""Sequences of runs, reruns and buttons that once gave a false message or none, with real checks."""

from datetime import timedelta

import dagster as dg
import pytest

import sentinel_dagster as sentinel
from sentinel_dagster.channels.wording import summary
from sentinel_dagster.orchestration.definitions import registry
from sentinel_dagster.orchestration.store.events import JUDGEMENT, as_metadata, outbox_event
from sentinel_dagster.orchestration.store.reserved import INCIDENTS
from sentinel_dagster.records.judgement import Judgement
from tests.orchestration.alerts.sites import QUIET, Site, blank
from tests.support import cli, incidents
from tests.support.projects import DAYS, day, failed, orders, report, report_usual, run_checks_only

ONLY = {"skip": ["duration", "distribution", "restatement"]}


class Chain(Site):
    """`b` reads `a`. `faults` holds a function that spoils an asset's next tables."""

    def __init__(self, instance, partitions=None, built_below=range(8), **options):
        self.faults = {}

        @dg.asset(partitions_def=partitions)
        def a():
            return self.faults.get("a", lambda table: table)(orders())

        @dg.asset(partitions_def=partitions)
        def b(a):
            return self.faults.get("b", lambda table: table)(a)

        super().__init__(instance, [a, b], resources={"io_manager": dg.InMemoryIOManager()}, policy=ONLY, **options)
        report_usual(instance, "a", partitions=partitions and map(day, range(8)))
        report_usual(instance, "b", partitions=partitions and map(day, built_below))

    def play(self, *assets, on=None, **faults):
        """The messages that one run leads to."""
        self.faults = faults
        self.result = self.run(*assets, partition_key=None if on is None else day(on))
        assert self.result.success
        return self.news()

    def news(self, **later):
        before = len(self.inbox)
        self.tick(**later)
        return self.inbox[before:]

    def launch(self, first_run=None, **config):
        """Launches the accept job, or re-executes its `first_run`."""
        job = self.defs.resolve_job_def("sentinel_accept")
        config = {**QUIET, "ops": {"sentinel_accept_change": {"config": config}}}
        if first_run is None:
            return job.execute_in_process(config, self.instance, raise_on_error=False)
        tags = {"dagster/root_run_id": first_run, "dagster/parent_run_id": first_run}
        run = self.instance.create_run_for_job(
            job, run_config=config, root_run_id=first_run, parent_run_id=first_run, tags=tags
        )
        from dagster._core.definitions.job_base import InMemoryJob
        from dagster._core.execution.api import execute_run

        return execute_run(InMemoryJob(job), run, self.instance)

    def is_green(self, asset, check="volume"):
        key = dg.AssetCheckKey(dg.AssetKey(asset), f"sentinel_{check}")
        return self.instance.get_latest_asset_check_evaluation_record(key).evaluation.passed


def fewer(table):
    return table.head(len(table) * 3 // 10)


def widened(table):
    return table.assign(fax=1)


def narrowed(table):
    return table.drop(columns="country")


def events(messages):
    return [(each.event, each.asset) for each in messages]


def test_an_added_column_does_not_explain_lost_rows_below_it(memory):
    chain = Chain(memory)
    assert events(chain.play(a=widened)) == [("opened", "a")]
    (loss,) = chain.play(a=widened, b=lambda table: table.head(550))
    assert (loss.event, loss.asset, [each.finding.check for each in loss.findings]) == ("opened", "b", ["volume"])


@pytest.mark.parametrize("newest", [7, 9], ids=["the newest partition", "one that was never built"])
def test_execute_on_a_newer_partition_says_nothing_of_an_old_one_that_failed(memory, newest):
    chain = Chain(memory, DAYS)
    assert events(chain.play("a", on=5, a=fewer)) == [("opened", "a")]
    run_checks_only(chain.defs, memory, partition_key=day(newest))
    assert chain.news() == []
    assert [each.ending for each in chain.play("a", on=8)] == ["recovered"]


def test_execute_does_not_take_a_stored_partition_that_was_never_built_for_an_empty_one(memory):
    tables = {day(n): orders(seed=n) for n in range(6)}
    policy = sentinel.Policy(source=lambda context: tables.get(context.partition_key, orders(0)), **ONLY)
    site = Site(memory, [blank("a", partitions_def=DAYS)], policy=policy)
    report_usual(memory, "a", partitions=tables)
    tables[day(4)] = orders(700)
    site.run(partition_key=day(4))
    site.tick()
    for newest in (5, 6):
        assert not failed(run_checks_only(site.defs, memory, partition_key=day(newest)))
        site.tick()
    assert site.inbox.events == [("opened", "a")]
    tables[day(4)] = orders()
    run_checks_only(site.defs, memory, partition_key=day(4))
    site.tick()
    assert site.inbox[-1].ending == "recovered"


def test_a_table_that_first_reads_an_old_bad_partition_blames_that(memory):
    chain = Chain(memory, DAYS)
    chain.play("a", on=8, a=fewer)
    assert [each.ending for each in chain.play(on=9)] == ["recovered"]
    (alert,) = chain.play(on=8, a=fewer)
    assert (alert.asset, alert.partitions, [each.asset for each in alert.symptoms]) == ("a", (day(8),), ["b"])
    assert chain.play(on=8, a=fewer) == []
    assert [each.ending for each in chain.play(on=8)] == ["recovered"]


@pytest.mark.parametrize("own", [fewer, widened])
def test_a_silenced_fault_is_not_told_through_a_table_that_has_its_own_incident(memory, own):
    chain = Chain(memory)
    assert events(chain.play(b=own)) == [("opened", "b")]
    sentinel.silence(memory, "a", until=timedelta(days=3), reason="migration", by="ana")
    assert chain.play(a=narrowed, b=own) == []
    (reminder,) = chain.news(hours=25)
    assert "country" not in reminder.as_json()

    shown = memory.fetch_observations(INCIDENTS, limit=1).records[0].asset_observation
    assert shown.description.startswith("2 open incidents, 1 silenced.")
    assert "Silenced, HIGH: a (schema)" in shown.metadata["in full"].value
    assert "by ana: migration" in shown.metadata["in full"].value
    assert "a (HIGH, silenced)" in chain.tick(hours=25)


def test_a_table_that_goes_on_failing_after_its_origin_recovered_is_what_reminders_are_about(memory):
    chain = Chain(memory)
    chain.play(a=fewer)
    assert chain.play(b=fewer) == []
    (reminder,) = chain.news(hours=25)
    assert summary(reminder).startswith("Still open, HIGH: b (volume). 300 rows, 70% fewer")
    assert reminder.notes == ("It began at a, which no longer fails (recovered). b has failed again since.",)
    assert (reminder.commands, chain.tick(hours=25)) == (
        ("sentinel accept b --check volume",),
        "1 open incident: b (HIGH).",
    )
    sentinel.accept(memory, "b")
    assert events(chain.news(hours=25)) == [("resolved", "a")]


def test_accepting_an_origin_accepts_its_symptoms_and_no_other_fault_and_undo_takes_them_back(instance):
    chain, home = Chain(instance), {"home": instance.root_directory, "cwd": "/"}
    chain.play(b=widened)
    chain.play(a=lambda table: narrowed(fewer(table)), b=widened)
    assert "Also accepted: b." in cli.sentinel("accept", "a", **home).stdout
    assert (chain.is_green("a"), chain.is_green("b"), chain.is_green("b", "schema")) == (True, True, False)
    assert [(each.asset, each.ending) for each in chain.news()] == [("a", "accepted")]

    sentinel.accept(instance, "a", undo=True)
    assert (chain.is_green("a"), chain.is_green("b")) == (False, False)
    (again,) = chain.news()
    assert (again.asset, {each.finding.column for each in again.symptoms}) == ("a", {None, "country"})

    registry._last_owner.clear()  # As in a script that loads no definitions.
    sentinel.accept(instance, "a")
    chain.news()
    assert chain.play(a=lambda table: narrowed(fewer(table)), b=widened) == []
    assert [each.column for each in sentinel.history(instance, "b")[0].anomalies] == ["fax"]


def test_an_origin_with_no_failure_of_its_own_is_accepted_and_undone(memory):
    specs = [blank("view", metadata={"sentinel": False}), blank("b", deps=["view"]), blank("c", deps=["b"])]
    site = Site(memory, specs)
    for asset, origin in (("b", "view"), ("c", None)):
        report(memory, asset, orders())
        batch = sentinel.history(memory, asset)[0]
        judgement = Judgement(
            asset=asset, at=batch.at, storage_id=batch.storage_id, findings=[incidents.failed(origin=origin)]
        )
        memory.report_runless_asset_event(dg.AssetObservation(asset, metadata={JUDGEMENT: as_metadata(judgement)}))
        memory.report_runless_asset_event(outbox_event(judgement))
    site.tick()
    assert site.inbox[0].commands == ("sentinel accept view --check volume",)
    for undo in (False, True):
        assert Chain.launch(site, asset="view", check="volume", undo=undo).success
        assert [bool(sentinel.history(memory, asset)[0].anomalies) for asset in "bc"] == [undo, undo]
        site.tick()
    assert site.inbox.events == [("opened", "view"), ("resolved", "view"), ("opened", "view")]


def test_one_launch_ends_an_incident_and_re_executing_it_accepts_nothing_more(memory):
    chain = Chain(memory, DAYS)
    for number in (8, 9):
        chain.play(on=number, a=lambda table: narrowed(fewer(table)))
    first = chain.launch(asset="a")
    (end,) = chain.news()
    assert (end.ending, end.partitions) == ("accepted", (day(8),))
    assert chain.launch(first.run_id, asset="a").success
    for asset in "ab":
        assert [bool(sentinel.history(memory, asset, partition=day(n))[0].anomalies) for n in (8, 9)] == [True, False]
    assert chain.launch(asset="a", partition=day(8)).success
    assert not sentinel.history(memory, "b", partition=day(8))[0].anomalies


def test_one_launch_accepts_every_static_partition_that_keeps_the_incident_open(memory):
    regions = dg.StaticPartitionsDefinition(["eu", "us"])
    site = Site(memory, [dg.asset(name="a", partitions_def=regions)(lambda: orders(0))], policy=ONLY)
    for region in ("eu", "us"):
        site.run(partition_key=region)
    site.tick()
    Chain.launch(site, asset="a")
    assert site.tick() == "Sent 1 message. No open incident."


@pytest.mark.parametrize(
    ("job", "config", "sentence"),
    [
        ("accept", {"asset": "ordres"}, "There is no asset 'ordres'. Did you mean 'orders'?"),
        ("silence", {"asset": "ordres", "reason": ""}, "There is no asset 'ordres'. Did you mean 'orders'?"),
        *(
            ("silence", {"asset": "orders", "reason": "", "hours": hours}, f"from 0 to 8784, a year, not {hours:g}.")
            for hours in (-0.01, 1e12, float("nan"))
        ),
    ],
)
def test_the_jobs_refuse_bad_input_with_a_sentence_that_names_it(memory, job, config, sentence):
    job = Site(memory, [blank("orders")]).defs.resolve_job_def(f"sentinel_{job}")
    (op,) = job.nodes
    result = job.execute_in_process({**QUIET, "ops": {op.name: {"config": config}}}, memory, raise_on_error=False)
    assert sentence in result.failure_data_for_node(op.name).user_failure_data.description
