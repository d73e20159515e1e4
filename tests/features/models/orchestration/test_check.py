"""The `sentinel_model` check, its sensor, and the gate."""

import dagster as dg
import pandas as pd
import pytest

import sentinel_dagster as sentinel
from sentinel_dagster.features.models.orchestration import gate
from tests.features.models.cases import retyped, sales
from tests.features.models.gms import TOKEN, Gms
from tests.features.models.orchestration.shop import Runner, Shop
from tests.features.models.providers import Provider, answer
from tests.support.receivers import Receiver


@pytest.fixture
def shop(memory):
    shop = Shop(memory)
    shop.train()
    return shop


def alert(shop, cursor=None):
    """One tick of the alerts sensor, as the daemon gives it."""
    context = dg.build_sensor_context(
        instance=shop.instance, definitions=shop.defs, cursor=cursor, last_sensor_start_time=1.0
    )
    return shop.defs.resolve_sensor_def("sentinel_alerts").evaluate_tick(context).cursor


def test_the_check_passes_in_the_training_run_and_the_sensor_has_nothing_to_add(memory):
    shop = Shop(memory)
    evaluations = shop.train(checks=True).get_asset_check_evaluations()
    [own] = [evaluation for evaluation in evaluations if evaluation.asset_key.path == ["forecast"]]
    assert (own.check_name, own.passed, own.metadata["verdict"].value) == ("sentinel_model", True, "PASS")
    assert shop.requests() == []


def test_the_check_is_evaluated_again_once_for_each_upstream_change(shop):
    shop.deliver(retyped(sales(1)))
    [failed] = shop.tick()
    assert (failed.passed, failed.severity) == (False, dg.AssetCheckSeverity.ERROR)
    assert failed.description.startswith("BLOCK: holiday_flag changed type from number to text (raw/sales.holiday_flag")
    assert shop.tick() == []

    shop.deliver(sales(2))
    assert [evaluation.passed for evaluation in shop.tick()] == [True]


def test_an_acceptance_outlasts_later_checks_and_covers_no_later_change(shop):
    shop.deliver(retyped(sales(1)))
    shop.tick()
    sentinel.accept(shop.instance, "forecast", by="ada")
    for seed in (2, 3, 4):
        shop.deliver(retyped(sales(seed)))
        assert "since ada accepted it" in shop.tick()[0].description
    shop.deliver(retyped(sales()).drop(columns="price"))
    assert [evaluation.passed for evaluation in shop.tick()] == [False]
    assert shop.verdict().level == "BLOCK"


def test_an_undo_takes_back_the_latest_acceptance_and_leaves_the_one_before_where_it_was(shop):
    for table, by in ((retyped(sales(1)), "ada"), (retyped(sales(2)).drop(columns="price"), "bo")):
        shop.deliver(table)
        assert [evaluation.passed for evaluation in shop.tick()] == [False]
        sentinel.accept(shop.instance, "forecast", check="model", by=by)
        assert f"since {by} accepted it" in shop.tick()[0].description

    sentinel.accept(shop.instance, "forecast", undo=True)
    assert [risk.column for risk in shop.verdict().risks] == ["price"]
    assert [evaluation.passed for evaluation in shop.tick()] == [False]
    assert (shop.verdict().accepted, shop.tick()) == ("ada", [])

    sentinel.accept(shop.instance, "forecast", undo=True)
    assert {risk.column for risk in shop.verdict().risks} == {"price", "holiday_flag"}
    assert shop.verdict().accepted is None


@pytest.mark.parametrize("what", [{"check": "duplicates"}, {"column": "id"}])
def test_accepting_something_else_about_a_model_leaves_its_verdict(memory, what):
    """This model is a table of coefficients, with checks of its own."""
    source = [sales()]
    raw = dg.asset(name="raw")(lambda: source[-1])
    policy = {"sentinel": {"model": True, "max_null_rate": 0, "key": "weight"}}

    @dg.asset(metadata=policy)
    def forecast(raw) -> pd.DataFrame:
        return pd.DataFrame({"id": [1, None] * 50, "weight": 0.5})

    project = Runner(memory, [raw, forecast])
    project.run("raw", "forecast", checks=True)
    source.append(retyped(sales(1)))
    project.run("raw")
    project.tick()

    sentinel.accept(memory, "forecast", **what)
    assert (project.verdict().level, project.verdict().accepted) == ("BLOCK", None)
    with pytest.raises(ValueError, match="accepted whole"):
        sentinel.accept(memory, "forecast", column="raw.holiday_flag")

    sentinel.accept(memory, "forecast", check="model")
    assert project.verdict().level == "PASS"
    sentinel.accept(memory, "forecast", undo=True)
    assert project.verdict().level == "BLOCK"


def test_the_sensor_waits_for_a_run_that_may_retrain_the_model(shop):
    asked = []
    shop.source = retyped(sales(1))

    def ask_before_the_model_is_retrained(event):
        if event.dagster_event_type == dg.DagsterEventType.STEP_START and event.step_key == "forecast":
            asked.append(shop.requests())

    run_id = "0b9c4d3e-1111-4222-8333-444455556666"
    shop.instance.add_event_listener(run_id, ask_before_the_model_is_retrained)
    shop.defs.resolve_implicit_global_asset_job_def().execute_in_process(instance=shop.instance, run_id=run_id)
    assert asked == [[]]


def test_a_block_opens_an_incident_here_and_in_datahub_and_retraining_ends_it(memory):
    with Receiver() as receiver, Gms() as gms:
        shop = Shop(memory, channels=[sentinel.Webhook(url=receiver.url), sentinel.DataHub(url=gms.url, token=TOKEN)])
        shop.train()
        shop.deliver(retyped(sales(1)))
        shop.tick()
        cursor = alert(shop)
        assert [incident["status"]["state"] for incident in gms.all("incidentInfo")] == ["ACTIVE"]
        shop.run("features")
        shop.run("forecast", checks=True)
        alert(shop, cursor)
    assert [incident["status"]["state"] for incident in gms.all("incidentInfo")] == ["RESOLVED"]
    opened, resolved = receiver.received
    assert (opened["event"], opened["asset"], opened["severity"]) == ("opened", "forecast", "HIGH")
    assert opened["at_risk"] == ["orders"]
    assert (resolved["event"], resolved["incident"]) == ("resolved", opened["incident"])


def test_a_scoring_run_writes_nothing_after_a_block_though_no_sensor_has_ticked(shop):
    assert shop.run("orders").success
    shop.deliver(retyped(sales(1)))
    refused = shop.run("orders", raise_on_error=False)
    assert (refused.success, shop.scored, refused.get_asset_materialization_events()) == (False, 1, [])
    assert refused.retry_attempts_for_node("orders") == 0
    assert "Refusing the model forecast. BLOCK: holiday_flag" in refused.failure_data_for_node("orders").error.message

    shop.run("features", "forecast", "orders")
    assert shop.scored == 2


def test_a_blocking_check_stops_scoring_within_the_training_run(memory):
    shop = Shop(memory, policy={"blocking": True})
    shop.train()
    shop.deliver(retyped(sales(1)))
    result = shop.run("forecast", "orders", checks=True, raise_on_error=False)
    assert "orders" not in {event.step_key for event in result.all_events if event.is_step_start}


@pytest.mark.parametrize("strict", [False, True])
def test_only_a_strict_gate_refuses_a_warning_or_a_failure_of_ours(memory, monkeypatch, strict):
    shop = Shop(memory, strict=strict)
    shop.train()
    shop.deliver(sales().assign(region="west"))
    assert shop.run("orders", raise_on_error=False).success is not strict
    monkeypatch.setattr(gate, "worst_verdict", lambda *_, **__: 1 / 0)
    assert shop.run("orders", raise_on_error=False).success is not strict


@pytest.mark.parametrize(
    ("name", "error"), [("forcast", "Did you mean 'forecast'"), ("features", "isn't marked as a model")]
)
def test_a_gate_on_the_wrong_asset_is_an_error(shop, name, error):
    with pytest.raises(ValueError, match=error):
        sentinel.require_valid_model(dg.build_asset_context(instance=shop.instance), name)


def test_the_judge_is_asked_once_for_the_same_changes_and_the_gate_honours_its_block(memory, monkeypatch):
    with Provider(answer("BLOCK", ("No row has a known region.", "F1"))) as provider:
        for name, value in provider.environment.items():
            monkeypatch.setenv(name, value)
        shop = Shop(memory, judge="openai-chat:any-model")
        shop.train(checks=True)
        for seed in (1, 2):
            shop.deliver(sales(seed).assign(region="west"))
            assert shop.tick()[0].description.startswith("BLOCK, raised from WARN by the judge")
        assert not shop.run("orders", raise_on_error=False).success
    assert len(provider.attempts) == 1
