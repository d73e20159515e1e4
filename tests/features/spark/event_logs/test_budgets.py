import dagster as dg
import pytest

from sentinel_dagster import SparkBudget
from sentinel_dagster.features.spark.analysis.advice import advice_on
from sentinel_dagster.features.spark.analysis.budgets import enforce
from tests.support.spark_logs import Log, healthy, skewed, task

GIB = 2**30


def result(work, earlier=(), **budget):
    (only,) = enforce(SparkBudget(**budget), work, earlier)
    return only


@pytest.mark.parametrize(
    ("budget", "value", "met", "breached"),
    [
        ("max_runtime", 20, 20, 19.9),
        ("max_spill_gb", 2, 2, 0),
        ("max_skew", 20, 20, 3),
        ("min_efficiency", 27 / 80, 0.3, 0.5),
    ],
)
def test_a_budget_is_met_up_to_its_limit_and_a_breach_names_the_stage(work_in, budget, value, met, breached):
    work = work_in(skewed())
    within, beyond = result(work, **{budget: met}), result(work, **{budget: breached})

    assert (within.outcome, within.value, beyond.outcome) == ("met", value, "breached")
    assert "Stage 0 (count at job.py:7)" in beyond.message
    assert beyond.remedy


def test_only_the_budgets_that_are_set_are_enforced(work_in):
    assert enforce(SparkBudget(), work_in(skewed())) == []


def test_spill_is_the_largest_stages_and_not_the_sum(work_in):
    log = Log().job([task(spilled=GIB)] * 2).job([task(spilled=GIB)]).end()

    assert result(work_in(log), max_spill_gb=2).value == 2


def test_failed_tasks_count_though_every_job_succeeded_and_killed_ones_do_not(work_in):
    tasks = [task()] * 7 + [task(reason="ExceptionFailure"), task(reason="TaskKilled"), task(reason="TaskCommitDenied")]
    found = result(work_in(Log().job(tasks).end()), max_failed_task_rate=0.05)

    assert (found.outcome, found.value) == ("breached", 0.1)


@pytest.mark.parametrize(
    ("tasks", "skew"),
    [
        ([task()] * 999 + [task(30_000, records=50_000)], 30),
        ([task(5000)] * 2 + [task()] * 6, 1),
        ([task(5000), task(records=50_000), task(), task(), task()], 1),
        ([task(2000, records=5)] + [task(50, records=0)] * 7, 1),
        ([task(60, records=50_000)] + [task(10)] * 7, 1),
    ],
    ids=["one hot task in 1,000", "warm-up", "slow and large are different tasks", "a few rows", "a few ms"],
)
def test_skew_takes_one_task_that_is_both_slow_and_large(work_in, tasks, skew):
    assert result(work_in(Log().job(tasks).end()), max_skew=3).value == skew


def test_efficiency_counts_each_executor_while_it_lived_and_the_cores_that_a_task_takes(work_in):
    log = Log(cores=2).add("EnvironmentUpdate", {"Spark Properties": {"spark.task.cpus": "2"}}).job([task(1000)])
    log.add("ExecutorAdded", {"Timestamp": log.now, "Executor ID": "2", "Executor Info": {"Total Cores": 4}}).wait(500)
    log.add("ExecutorRemoved", {"Timestamp": log.now, "Executor ID": "2"}).wait(500).end()

    assert result(work_in(log), min_efficiency=0.9).value == pytest.approx(2 / (2 * 2 + 4 * 0.5))


def test_an_unfinished_log_can_prove_a_breach_but_never_a_pass(work_in):
    work = work_in(b"".join(skewed().lines()[:-1]))

    assert result(work, max_spill_gb=1).message.startswith("Spill is at least 2 GiB; the budget is at most 1 GiB.")
    assert result(work, max_skew=3).outcome == "breached"
    assert result(work, min_efficiency=0.99).outcome == "inconclusive"
    assert (
        result(work, max_runtime=60).message == "max_runtime is inconclusive: the log ends before the application does."
    )


def test_an_application_that_ran_no_job_passes_nothing(work_in):
    assert result(work_in(Log().wait(10).end()), max_runtime=60).outcome == "inconclusive"


@pytest.mark.parametrize(
    ("ms", "earlier", "outcome"),
    [
        (125_000, [90, 100, 500], "breached"),
        (115_000, [90, 100, 500], "met"),
        (500, [0.1], "met"),
        (500, [], "inconclusive"),
    ],
)
def test_a_regression_is_a_rise_over_the_median_by_a_second_or_more(work_in, ms, earlier, outcome):
    assert result(work_in(healthy(ms)), earlier, max_regression=0.2).outcome == outcome


@pytest.mark.parametrize(
    ("kinds", "tasks", "words"),
    [
        ([], [task()] * 4, ""),
        (["skew"], [task()] * 7 + [task(9000, records=9000)], "took 9 s, 9× the median, and read 9× as much"),
        (["stragglers"], [task()] * 7 + [task(9000, host="sick")], "waited 9 s for a task on sick"),
        (["spill"], [task(spilled=GIB)] * 4, "spilled 4 GiB (1 GiB on disk)"),
        (["shuffle"], [task(shuffled=GIB)] * 4, "shuffled 4 GiB"),
        (["garbage_collection"], [task(10_000, gc=4000)] * 4, "spent 40% of its time collecting garbage"),
        (["failed_tasks"], [task()] * 3 + [task(reason="FetchFailed")], "had 1 of 4 tasks fail (FetchFailed)"),
        (["wasted_retries"], [task(9000)] * 3 + [task(8000, reason="TaskKilled")], "wasted 8 s of task time"),
        (["tiny_tasks"], [task(20)] * 200, "ran 200 tasks with a median of 20 ms"),
        (["idle_cores"], [task(60_000)], "kept 1.0 of 4 cores busy for 60 s, with 1 task"),
    ],
)
def test_each_symptom_is_found_alone_with_its_stage_and_a_remedy(work_in, kinds, tasks, words):
    advice = advice_on(work_in(Log().job([task()] * 4).job(tasks).end()))

    assert [item.kind for item in advice] == kinds
    assert all(item.stage == "1" and words in item.message and item.remedy for item in advice)


def test_idle_time_between_stages_is_blamed_on_the_driver(work_in):
    (advice,) = advice_on(work_in(Log().job([task()] * 4).wait(59_000).end()))

    assert (advice.stage, advice.message) == (None, "No stage was running for 59 s of 60 s.")


def test_a_stage_that_ran_again_is_wasted_work(work_in):
    (advice,) = advice_on(work_in(Log().job([task(5000)] * 4, attempt=1).end()))

    assert (advice.kind, advice.stage) == ("wasted_retries", "0.1")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"max_skwe": 3}, "Did you mean 'max_skew'"),
        ({"max_skew": 0.5}, "greater than or equal to 1"),
        ({"max_failed_task_rate": 5}, "less than or equal to 1"),
        ({"max_runtime": float("nan")}, "max_runtime"),
        ({"log": "/logs/{runid}"}, "Did you mean 'run_id'"),
        ({"log": "/logs/{run_id"}, "expected '}'"),
        ({"report": "https://example.com/reports"}, "not to a web address"),
    ],
)
def test_a_mistaken_budget_is_refused(options, words):
    with pytest.raises(ValueError, match=words):
        SparkBudget(**options)


def test_a_budget_keeps_its_secrets_out_of_its_repr_and_its_variables_unread():
    budget = SparkBudget(log=dg.EnvVar("LOG"), report="s3://a:hunter2@b", storage_options={"secret": "hunter2"})

    assert "hunter2" not in repr(budget)
    assert isinstance(budget.log, dg.EnvVar)
