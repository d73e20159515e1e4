"""Notifications to send."""

from datetime import UTC, datetime

from sentinel_dagster.records.alerts.notification import Anomaly, AtRisk, Notification
from sentinel_dagster.records.finding import Finding

UI = "http://127.0.0.1:3000/assets"
AWKWARD = "<!channel> [x](http://y) <script>alert(1)</script> @everyone\r\nBcc: z@example.com\u2028&amp;"
PREDICATE = "\"shop\" = '<o''neil>' AND \"price\" IS NULL"
QUERY = f"SELECT * FROM sales WHERE {PREDICATE}"
COMMAND = "sentinel accept sales --check nulls --column '*price*'"


def anomaly(message="dep_time is 51% null; expected at most 6% from 35 earlier days.", asset="bronze/flights", **more):
    fields = {"check": "nulls", "rule": "rise", "status": "fail", "severity": "HIGH", "column": "dep_time", **more}
    finding = Finding(message=message, **fields)
    return Anomaly(asset=asset, partition="2013-02-08", finding=finding, url=f"{UI}/{asset}?view=checks&x=1")


def notification(**changes):
    at = datetime(2013, 2, 9, 6, tzinfo=UTC)
    fields = {
        "id": "7f3a-opened",
        "event": "opened",
        "incident": "7f3a",
        "asset": "bronze/flights",
        "severity": "HIGH",
        "at": at,
        "opened_at": at,
        "owners": ["team:ingest"],
        "url": f"{UI}/bronze/flights?view=checks",
        "partitions": ["2013-02-08"],
        "findings": [anomaly(metric="null_rate", value=0.51, expected=0.02, high=0.06)],
        "symptoms": [anomaly("458 rows; expected at least 690.", "silver/flights", check="volume", column=None)],
        "causes": ["Its code version changed from 3 to 4 with this batch."],
        "at_risk": [
            AtRisk(asset="silver/flights", distance=1, consumed=True, partitions=["2013-02-08"], columns=["dep_time"]),
            AtRisk(
                asset="gold/delays", distance=2, consumed=False, owners=["ana@example.com"], url=f"{UI}/gold/delays"
            ),
            AtRisk(asset="ml/eta", distance=3, observed=True, location="science"),
        ],
        "unaffected": ["gold/fleet"],
    }
    return Notification(**{**fields, **changes})


def sliced():
    findings = [anomaly(where={"shop": "<o'neil>"}, predicate=PREDICATE, query=QUERY)]
    return notification(findings=findings, commands=[COMMAND])


def flood(text="x"):
    """500 assets at risk and 200 findings, every name made of `text`."""
    names = [f"{text}{n}" for n in range(20)]
    return notification(
        asset=text,
        incident=text,
        owners=names,
        partitions=names,
        causes=names,
        notes=names,
        commands=names,
        unaffected=names,
        findings=[anomaly(f"{text} {n} is null.", column=text, predicate=f"{text} = {n}") for n in range(200)],
        symptoms=[anomaly(f"{text} {n} is null.", asset=f"below{n}") for n in range(200)],
        at_risk=[AtRisk(asset=f"{text}{n}", distance=1, owners=names, columns=names, url=UI) for n in range(500)],
    )
