"""The dashboards and models that DataHub knows downstream, from a loopback server that runs the GraphQL query."""

import dagster as dg
import pytest
from datahub.emitter import mce_builder

import sentinel_dagster as sentinel
from sentinel_dagster.channels.webhook import payload
from sentinel_dagster.channels.wording import plain_text
from sentinel_dagster.features.models.orchestration.preflight import preflight
from sentinel_dagster.features.models.preflight import PlannedChange
from sentinel_dagster.orchestration.actions.impact import impact
from sentinel_dagster.orchestration.definitions.registry import project_of
from tests.features.models.gms import TOKEN, Gms
from tests.support import cli
from tests.support.machine import free_port
from tests.support.projects import monitored, orders, run

TABLE = "urn:li:dataset:(urn:li:dataPlatform:snowflake,shop.revenue,PROD)"
OWNERS = [
    {"__typename": "CorpUser", "urn": "urn:li:corpuser:bi", "properties": {"email": "bi@example.com"}},
    {"__typename": "CorpUser", "urn": "urn:li:corpuser:analyst"},
    {"__typename": "CorpGroup", "urn": "urn:li:corpGroup:finance", "name": "finance"},
]


def urn(asset):
    return mce_builder.make_dataset_urn("dagster", asset)


def dashboard(name, **fields):
    return {
        "__typename": "Dashboard",
        "urn": f"urn:li:dashboard:(looker,{name})",
        "platform": {"name": "looker"},
        "properties": {"name": name, "externalUrl": "https://looker.example.com/1"},
        **fields,
    }


@pytest.fixture
def gms():
    """A model reads orders, and a dashboard's chart reads the physical table of revenue."""
    chart = {"__typename": "Chart", "urn": "urn:li:chart:(looker,1)"}
    model = {"urn": "urn:li:mlModel:(urn:li:dataPlatform:mlflow,churn,PROD)", "platform": {"name": "mlflow"}}
    with Gms() as gms:
        gms.below = {
            urn("orders"): [{"__typename": "MLModel", "name": "churn", **model}],
            TABLE: [chart],
            chart["urn"]: [dashboard("Sales", ownership={"owners": [{"owner": owner} for owner in OWNERS]})],
        }
        yield gms


def datahub(gms, **options):
    return sentinel.DataHub(**{"url": gms.url, "token": TOKEN, "urns": {"revenue": TABLE}, "name": "hub", **options})


def shop(*channels, below=("revenue",)):
    source = dg.asset(name="orders", metadata={"sentinel": {"min_rows": 500}})(lambda: orders(100))
    return monitored(source, *(dg.AssetSpec(name, deps=["orders"]) for name in below), channels=channels)


class Inbox(list):
    send = list.append


def alerts_of(defs, instance):
    run(defs, instance)
    context = dg.build_sensor_context(instance=instance, definitions=defs, last_sensor_start_time=1.0)
    defs.resolve_sensor_def("sentinel_alerts").evaluate_tick(context)


def test_an_alert_and_a_preflight_name_the_dashboards_and_models_with_their_owners(gms, memory):
    defs = shop(datahub(gms), inbox := Inbox())
    alerts_of(defs, memory)
    assert (
        "Dashboards and models downstream\n"
        "- churn: mlflow model\n"
        "- Sales: looker dashboard; owners bi@example.com, analyst, team:finance\n"
    ) in plain_text(inbox[0])
    assert payload(inbox[0])["consumers"][1]["url"] == "https://looker.example.com/1"
    assert gms.searched == [urn("orders"), TABLE]

    planned = preflight(memory, project_of(defs), PlannedChange(asset="orders", drop=["amount"]))
    assert (planned.consumers, planned.unverified) == (inbox[0].consumers, ())


def test_alerts_go_out_while_datahub_hangs_and_only_the_first_waits_for_it(gms, memory):
    gms.may_search.clear()
    broken = [dg.asset(name=name)(lambda: orders(0)) for name in ("a", "b")]
    alerts_of(monitored(*broken, channels=[datahub(gms), inbox := Inbox()]), memory)
    assert len(gms.searched) <= 1
    assert [alert.notes for alert in inbox] == [
        ("The dashboards and models in hub are not listed: no answer within 2 s.",),
        ("The dashboards and models in hub are not listed: there was no time to ask.",),
    ]


def test_a_long_search_says_where_it_was_cut_short(gms):
    gms.below[urn("orders")] = [dashboard(f"d{n}") for n in range(150)]
    project = project_of(shop(datahub(gms), below=[*(f"a{n}" for n in range(30)), "revenue"]))
    found = impact(None, project, "orders", upstream=False)
    assert (len(found.consumers), len(gms.searched), gms.searched[1]) == (100, 20, TABLE)
    assert found.notes == (
        "DataHub knows more dashboards and models: the search was cut short at 100.",
        "The search in DataHub was cut short: it started from 20 of 32 assets.",
    )


def test_one_failed_search_leaves_the_others_and_is_told(gms):
    gms.below[urn("orders")] = [RuntimeError("too many relations")]
    project = project_of(shop(datahub(gms)))
    found = impact(None, project, "orders", upstream=False)
    assert [consumer.name for consumer in found.consumers] == ["Sales"]
    assert "answered only in part" in found.notes[0]
    gms.below[TABLE] = gms.below[urn("orders")]
    assert "could not run the search" in impact(None, project, "orders", upstream=False).notes[0]


def test_a_datahub_that_refuses_or_is_down_is_named_without_its_secrets(gms):
    down = datahub(gms, url=f"http://user:secret@127.0.0.1:{free_port()}", name="down")
    project = project_of(shop(datahub(gms, token="wrong-secret"), down))
    found = impact(None, project, "orders", upstream=False)
    assert "DataHub answered 401" in found.notes[0]
    assert "could not reach DataHub" in found.notes[1]
    assert "secret" not in found.as_json()
    assert impact(None, project, "revenue", upstream=True).notes == ()


@pytest.mark.parametrize("lower", [False, True])
def test_an_asset_has_the_urn_that_datahubs_client_gives_it(gms, monkeypatch, lower):
    monkeypatch.setenv("DATAHUB_DATASET_URN_TO_LOWER", str(lower).lower())
    monkeypatch.setattr(mce_builder, "DATASET_URN_TO_LOWER", lower)
    datahub(gms).consumers(["Raw/Sales (EU, 5%)␟é"])
    assert gms.searched == [urn("Raw.Sales (EU, 5%)␟é")]


def test_the_impact_command_lists_them_as_text(gms, tmp_path):
    gms.below[urn("orders")] = [dashboard("[red]Sales\x1b", ownership={"owners": [{"owner": OWNERS[2]}]})]
    (tmp_path / "definitions.py").write_text(
        "import dagster as dg, sentinel_dagster as sentinel\n"
        f"channel = sentinel.DataHub(url={gms.url!r}, token={TOKEN!r})\n"
        "defs = sentinel.monitor(dg.Definitions(assets=[dg.AssetSpec('orders')]), channels=[channel])"
    )
    outcome = cli.sentinel("impact", "orders", cwd=tmp_path)
    assert outcome.stdout.split()[-4:] == [r"[red]Sales\x1b", "dashboard", "looker", "team:finance"]
