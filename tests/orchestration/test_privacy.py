"""No value of a private column reaches an event, by any path through Dagster."""

import dagster as dg
import pandas as pd
import polars as pl
import pytest

import sentinel_dagster as sentinel
from tests.support.projects import checks, monitored, orders, report_usual, run

SECRET = "ada@example.com"
USERS = pd.DataFrame({"email": [SECRET] * 20, "plan": ["free"] * 20})
PRIVATE = {"private": ["email"]}


def stored(instance):
    """Every event of every run, and those of no run, as text."""
    runs = [run.run_id for run in instance.get_runs()]
    return "".join(dg.serialize_value(entry) for run_id in ["", *runs] for entry in instance.all_logs(run_id))


def failing_cast():
    return pl.from_pandas(USERS).lazy().with_columns(pl.col("email").cast(pl.Int64))


@pytest.mark.parametrize("how", ["its own job", "no monitored job", "a seed"])
def test_a_second_monitor_call_leaves_the_first_ones_policy(memory, how):
    @dg.asset
    def users(context) -> None:
        sentinel.attach(context, USERS)

    first = monitored(users, policy=PRIVATE)
    monitored(dg.asset(name="mailing", deps=["users"])(lambda: None))
    if how == "a seed":
        sentinel.seed(memory, "users", {"2024-01-01": USERS})
    else:
        run(first, memory) if how == "its own job" else dg.materialize([users], instance=memory)
    assert "free" in stored(memory) and SECRET not in stored(memory)


def test_a_run_keeps_its_own_policy_when_the_same_asset_is_monitored_again(memory):
    @dg.asset
    def users(context) -> None:
        sentinel.attach(context, USERS)

    first = monitored(users, policy=PRIVATE)
    monitored(users)
    run(first, memory)
    assert "free" in stored(memory) and SECRET not in stored(memory)


@pytest.mark.parametrize("how", ["returned", "attached", "source"])
def test_an_engines_error_goes_to_stderr_and_to_no_event(memory, capsys, how):
    @dg.asset
    def users(context):
        if how == "attached":
            sentinel.attach(context, failing_cast())
        return failing_cast() if how == "returned" else None

    result = run(monitored(users, policy=PRIVATE | ({"source": failing_cast} if how == "source" else {})), memory)
    volume = checks(result)["volume"]
    assert result.success and (volume.passed, volume.severity) == (False, dg.AssetCheckSeverity.WARN)
    assert "InvalidOperationError" in volume.description and "stderr" in volume.description
    assert SECRET not in stored(memory)
    printed = capsys.readouterr().err
    assert "failed in column 'email'" in printed and SECRET not in printed


def test_a_ready_profile_is_attached_less_its_private_values(memory):
    @dg.asset
    def users(context) -> None:
        sentinel.attach(context, sentinel.profile(USERS, policy=sentinel.Policy(segment_by="email")))

    run(monitored(users, policy=PRIVATE), memory)
    assert sentinel.history(memory, "users")[0].profile.rows == 20
    assert "free" in stored(memory) and SECRET not in stored(memory)


def test_a_ready_profile_is_attached_less_its_engines_errors(memory):
    profile = sentinel.profile(USERS).model_copy(update={"problems": {"duplicates": f"Could not convert {SECRET}."}})

    @dg.asset
    def users(context) -> None:
        sentinel.attach(context, profile)

    assert not checks(run(monitored(users, policy=PRIVATE), memory))["duplicates"].passed
    assert SECRET not in stored(memory)


@pytest.mark.parametrize(
    ("own", "kept"),
    [({"private": "plan"}, False), ({"public": "EMAIL"}, True), ({"private": "plan", "segment_by": "email"}, True)],
)
def test_an_assets_private_columns_add_to_those_of_the_project(memory, own, kept):
    users = dg.asset(name="users", metadata={"sentinel": own})(lambda: USERS)
    result = run(monitored(users, dg.AssetSpec("other"), policy={"private": ["email", "iban"]}), memory)
    assert checks(result)["schema"].passed
    assert (SECRET in stored(memory)) == kept


def test_no_predicate_repeats_what_was_stored_before_a_column_was_private(memory):
    report_usual(memory, "orders")
    asset = dg.asset(name="orders")(lambda: orders().assign(amount=lambda table: table.amount * 100))
    result = checks(run(monitored(asset, policy={"private": "amount"}), memory))["distribution"]
    assert not result.passed and "predicate" not in result.metadata
