"""DataHub's real client, against a loopback server."""

import copy
import json
from datetime import timedelta

import dagster as dg
import pytest
from click.testing import CliRunner
from datahub.cli.check_cli import metadata_file

import sentinel_dagster as sentinel
from sentinel_dagster.channels.errors import Refused, RetryLater
from sentinel_dagster.records.batch import Acceptance, Batch
from sentinel_dagster.records.finding import Finding
from sentinel_dagster.records.judgement import Judgement
from sentinel_dagster.records.profile import Profile
from tests.features.models.cases import NOW, compare, retyped, sales, verdict
from tests.features.models.gms import TOKEN, Gms
from tests.support.machine import free_port

FORECAST = "urn:li:dataset:(urn:li:dataPlatform:dagster,forecast,PROD)"
BLOCK_TAG, WARN_TAG = "urn:li:tag:sentinel-model-block", "urn:li:tag:sentinel-model-warn"


@pytest.fixture
def gms():
    with Gms() as gms:
        yield gms


def channel(gms, **options):
    return sentinel.DataHub(url=gms.url, token=TOKEN, **options)


def judged(hour, **fields):
    findings = verdict(at=NOW + timedelta(hours=hour), **fields).findings()
    return Judgement(asset="forecast", at=NOW, findings=findings, run_id="run")


def blocked(hour=1, **fields):
    return judged(hour, raw=retyped(sales()), **fields)


def volume(**fields):
    finding = Finding(check="volume", rule="drop", **{"message": "10 rows; expected 1,000.", **fields})
    return Judgement(asset="raw/sales", at=NOW, findings=[finding], partition="2024-03-01")


def tags(gms):
    return [entry["tag"] for entry in gms.aspects[FORECAST, "globalTags"]["tags"]]


def description(gms):
    return gms.aspects[FORECAST, "editableDatasetProperties"].get("description")


@pytest.mark.parametrize(
    ("status", "severity", "result"),
    [
        ("pass", None, "SUCCESS"),
        ("fail", "CRITICAL", "FAILURE"),
        ("learning", None, "INIT"),
        ("unknown", "MEDIUM", "ERROR"),
    ],
)
def test_a_check_is_an_assertion_on_the_dataset_that_datahubs_plugin_names(gms, status, severity, result):
    channel(gms, env="dev").record([volume(status=status, severity=severity)])
    [info], [run] = gms.all("assertionInfo"), gms.all("assertionRunEvent")
    assert info["description"] == "sentinel_volume"
    assert run["asserteeUrn"] == "urn:li:dataset:(urn:li:dataPlatform:dagster,raw.sales,DEV)"
    assert run["result"]["type"] == result
    assert run["result"]["nativeResults"] == {"finding 1": "10 rows; expected 1,000."}


def test_an_asset_can_be_named_as_its_physical_table(gms):
    table = "urn:li:dataset:(urn:li:dataPlatform:snowflake,shop.sales,PROD)"
    channel(gms, urns={"raw/sales": table}).record([volume(status="pass")])
    assert gms.all("assertionInfo")[0]["customAssertion"]["entity"] == table


def test_a_block_is_a_tag_an_incident_and_a_document_until_recovery(gms):
    gms.aspects[FORECAST, "globalTags"] = {"tags": [{"tag": "urn:li:tag:gold"}]}
    channel(gms).record([blocked()])
    assert tags(gms) == ["urn:li:tag:gold", BLOCK_TAG]
    [incident], [document] = gms.all("incidentInfo"), gms.all("documentInfo")
    assert (incident["status"]["state"], incident["entities"]) == ("ACTIVE", [FORECAST])
    assert r"raw/sales.holiday_flag → features → forecast" in document["contents"]["text"]
    assert "orders (team:supply)" in document["contents"]["text"]
    assert not gms.all("editableDatasetProperties")

    channel(gms).record([judged(2)])
    assert tags(gms) == ["urn:li:tag:gold"]
    assert [incident["status"]["state"] for incident in gms.all("incidentInfo")] == ["RESOLVED"]
    assert gms.all("status") == [{"removed": True}]
    assert [run["result"]["type"] for run in gms.all("assertionRunEvent")] == ["FAILURE", "SUCCESS"]


def test_a_warning_swaps_the_tag_and_resolves_the_incident(gms):
    channel(gms).record([blocked(), judged(2, features=sales().assign(region="west"))])
    assert tags(gms) == [WARN_TAG]
    assert gms.all("incidentInfo")[0]["status"]["state"] == "RESOLVED"


def test_an_acceptance_clears_the_block(gms):
    acceptance = Acceptance(by="ada", reason="cast downstream", at=NOW + timedelta(hours=2))
    findings = Batch(at=NOW, profile=Profile(), findings=blocked().findings).accepted(acceptance).findings
    channel(gms).record([blocked(), Judgement(asset="forecast", at=NOW, findings=findings, acceptance=acceptance)])
    assert tags(gms) == []
    assert "Accepted by ada" in gms.all("incidentInfo")[0]["status"]["message"]
    channel(gms).record([blocked().model_copy(update={"withdraws": True})])
    assert tags(gms) == [BLOCK_TAG]


@pytest.mark.parametrize("is_newer_blocked", [True, False])
def test_an_older_verdict_that_comes_late_only_joins_the_history(gms, is_newer_blocked):
    newer, older = (blocked(2), judged(1)) if is_newer_blocked else (judged(2), blocked(1))
    failure = Judgement(asset="forecast", at=NOW, findings=[Finding.unknown(newer.findings[0].check, "It broke.")])
    channel(gms).record([blocked(0), newer, failure, older])
    assert tags(gms) == [BLOCK_TAG] * is_newer_blocked
    assert gms.all("incidentInfo")[0]["status"]["state"] == ("ACTIVE" if is_newer_blocked else "RESOLVED")
    assert NOW.timestamp() + 3600 in [run["timestampMillis"] / 1000 for run in gms.all("assertionRunEvent")]


def test_a_block_that_an_earlier_release_stored_as_a_sentence_still_counts(gms):
    channel(gms).record([blocked(partition="eu", series="eu")])
    gms.all("assertionInfo")[0]["customProperties"] = gms.all("documentInfo")[0]["customProperties"]
    channel(gms).record([judged(2, partition="us", series="us")])
    assert tags(gms) == [BLOCK_TAG]


def test_one_regions_pass_does_not_clear_anothers_block(gms):
    channel(gms).record([blocked(partition="eu", series="eu"), judged(2, partition="us", series="us")])
    assert tags(gms) == [BLOCK_TAG]
    assert gms.all("incidentInfo")[0]["status"]["state"] == "ACTIVE"
    channel(gms).record([judged(3, partition="eu", series="eu")])
    assert tags(gms) == []


@pytest.mark.parametrize("version", ["v1.3.0", "v1.5.0"])
def test_an_older_server_gets_all_that_it_knows(version):
    with Gms(version) as gms:
        channel(gms).record([blocked(partition="eu", series="eu"), judged(2, partition="us", series="us")])
        assert tags(gms) == [BLOCK_TAG]
        assert gms.all("incidentInfo")[0]["status"]["state"] == "ACTIVE"
        assert bool(gms.all("documentInfo")) == (version == "v1.5.0")
        channel(gms).record([judged(3, partition="eu", series="eu")])
        assert tags(gms) == []


def test_a_healthy_model_gets_an_assertion_and_nothing_else(gms):
    channel(gms, edit_description=True).record([judged(1)])
    assert {key[1] for key in gms.aspects} == {"assertionInfo", "assertionRunEvent"}


@pytest.mark.parametrize("hours", [[1], [1, 2], [1, 2, 3]])
def test_sending_twice_changes_nothing(gms, hours):
    judgements = [volume(status="pass"), *(blocked(hour) if hour % 2 else judged(hour) for hour in hours)]
    channel(gms, edit_description=True).record(judgements)
    once = copy.deepcopy(gms.aspects)
    channel(gms, edit_description=True).record(judgements)
    assert gms.aspects == once


def test_the_description_keeps_what_people_wrote_before_and_after_our_line(gms):
    gms.aspects[FORECAST, "editableDatasetProperties"] = {"description": "Weekly demand.\n", "name": "Forecast"}
    channel(gms, edit_description=True).record([blocked()])
    assert description(gms).startswith("Weekly demand.\n\n\n**Model validity (Sentinel):** BLOCK")
    gms.aspects[FORECAST, "editableDatasetProperties"]["description"] += "\n\nWe are on it."
    channel(gms, edit_description=True).record([judged(2)])
    assert description(gms) == "Weekly demand.\n\n\nWe are on it."
    assert gms.aspects[FORECAST, "editableDatasetProperties"]["name"] == "Forecast"


def test_an_ingested_description_stays_visible_and_takes_over_again(gms):
    gms.aspects[FORECAST, "datasetProperties"] = {"description": "From the docstring."}
    channel(gms, edit_description=True).record([blocked()])
    assert description(gms).startswith("From the docstring.\n\n**Model")
    channel(gms, edit_description=True).record([judged(2)])
    assert description(gms) is None


def test_a_column_name_stays_text_in_markdown(gms):
    name = "<script>\n# [x](http://y) é"
    comparison = compare("features", "forecast", sales().assign(**{name: 1}), sales())
    channel(gms).record([judged(1, comparisons=[comparison])])
    text = gms.all("documentInfo")[0]["contents"]["text"]
    assert "\\<script\\> # \\[x\\](http:\u200b//y) é" in text
    assert "<script>" not in text


def test_all_that_was_sent_passes_datahubs_own_validation(gms, tmp_path):
    channel(gms, edit_description=True).record([volume(status="fail", severity="LOW"), blocked(), judged(2)])
    sent = tmp_path / "sent.json"
    sent.write_text(json.dumps(gms.proposals))
    result = CliRunner().invoke(metadata_file, [str(sent)])
    assert result.exit_code == 0, result.output
    assert {"globalTags", "incidentInfo", "documentInfo", "assertionRunEvent"} < {
        p["aspectName"] for p in gms.proposals
    }


@pytest.mark.parametrize("judgements", [[], [volume(status="pass")]], ids=["test", "write"])
def test_a_wrong_token_is_refused_and_never_shown(gms, judgements, monkeypatch):
    monkeypatch.setenv("TEST_DATAHUB_TOKEN", "dummy-wrong-token")
    wrong = sentinel.DataHub(url=gms.url, token=dg.EnvVar("TEST_DATAHUB_TOKEN"))
    with pytest.raises(Refused, match="401") as refusal:
        wrong.record(judgements)
    assert "dummy-wrong-token" not in str(refusal.value)
    assert TOKEN not in repr(channel(gms))


@pytest.mark.parametrize("status", [429, 503])
def test_a_busy_server_is_tried_again_later(gms, status):
    gms.fault = status
    with pytest.raises(RetryLater, match=str(status)):
        channel(gms).record([volume(status="pass")])


def test_a_server_that_is_down_is_tried_again_later():
    with pytest.raises(RetryLater, match="could not reach DataHub"):
        sentinel.DataHub(url=f"http://127.0.0.1:{free_port()}", token=TOKEN).record([blocked()])


def test_an_unknown_environment_is_refused(gms):
    with pytest.raises(Refused, match="no environment 'PRODUCTION'"):
        channel(gms, env="production").record([])
