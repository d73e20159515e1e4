"""`sentinel explain`."""

import dagster as dg

from sentinel_dagster.orchestration.actions.explain import explain
from sentinel_dagster.orchestration.definitions.registry import project_of
from tests.support.projects import monitored, orders, run


def test_it_tells_the_findings_and_who_is_at_risk_as_text(broken_shop):
    outcome = broken_shop.sentinel("explain", "raw/orders")
    assert outcome.status == 0
    assert outcome.stdout.startswith("raw/orders is the origin of an open incident.")
    assert all(part in outcome.stdout for part in ("100 rows", "- revenue: 1 step below", "owner ana@example.com"))
    assert "sentinel accept raw/orders" in outcome.stdout
    assert "\x1b" not in outcome.stdout


def test_an_asset_below_an_incident_is_told_of_it_and_one_that_never_ran_is_not_called_healthy(broken_shop):
    found = broken_shop.sentinel("explain", "revenue", "--json").json
    assert (found["health"], found["incidents"][0]["asset"]) == ("risk", "raw/orders")
    assert "downstream of an open incident at raw/orders. Not fully checked (never ran)" in found["summary"]


def test_it_names_the_origin_upstream_and_counts_the_incidents_that_it_leaves_out(memory):
    sources = [dg.asset(name=f"source{n}")(lambda: orders(0)) for n in range(5)]
    joined = dg.asset(name="joined", deps=sources[:1])(lambda: orders(0))
    defs = monitored(*sources, joined, dg.AssetSpec("report", deps=sources))
    run(defs, memory)

    symptom, below = (explain(memory, project_of(defs), name) for name in ("joined", "report"))
    assert symptom.summary.startswith("joined fails in an incident that starts upstream, at source0.")
    assert [alert.asset for alert in symptom.alerts] == ["source0"]
    # The alert's text has only the worst finding of the first few symptoms.
    assert [(each.asset, each.finding.rule) for each in symptom.anomalies] == [("joined", "empty")]
    assert explain(memory, project_of(defs), "source0").anomalies == []
    assert (len(below.alerts), below.summary[-33:]) == (3, "This leaves out 2 more incidents.")


def test_it_gives_what_changed_upstream_and_a_finding_too_mild_to_alert(memory):
    tables = [orders()]
    raw = dg.asset(name="raw", metadata={"sentinel": {"skip": "schema"}})(lambda: tables[-1])
    model = dg.asset(name="model", metadata={"sentinel": {"model": True}})(lambda raw: None)
    clean = dg.asset(name="clean")(lambda raw: orders(0 if "fax" in raw else 1000))
    defs = monitored(raw, model, clean)
    run(defs, memory)
    tables.append(orders().assign(fax=1, amount=lambda table: table.amount + 8))
    run(defs, memory, asset_selection=[raw.key, clean.key])

    (alert,) = explain(memory, project_of(defs), "clean").alerts
    assert "The schema of raw, upstream, changed" in alert.causes[0]
    mild = explain(memory, project_of(defs), "model")
    assert mild.summary.startswith("model has a failed check, which is in no open incident.")
    assert (mild.anomalies[0].finding.column, mild.anomalies[0].finding.severity) == ("raw.amount", "LOW")
