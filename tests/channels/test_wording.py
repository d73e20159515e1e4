"""The words that people read."""

import pytest

from sentinel_dagster.channels.wording import message_text, plain_text, summary
from sentinel_dagster.records.alerts.notification import AtRisk
from tests.channels.samples import anomaly, notification


def test_an_alert_says_it_in_one_sentence_and_then_gives_the_evidence():
    assert plain_text(notification()).splitlines() == [
        "HIGH: bronze/flights, 2013-02-08 (nulls)",
        "dep_time is 51% null; expected at most 6% from 35 earlier days. 3 assets at risk.",
        "",
        "Likely cause",
        "- Its code version changed from 3 to 4 with this batch.",
        "",
        "Also failing below it",
        "- silver/flights, volume (HIGH): 458 rows; expected at least 690.",
        "",
        "At risk",
        "- silver/flights: 1 step below; has already consumed the bad data; partition 2013-02-08; column dep_time",
        "- gold/delays: 2 steps below; has not consumed it; owner ana@example.com",
        "- ml/eta: 3 steps below; by an observed, undeclared dependency; in code location science",
        "",
        "Not using the flagged columns",
        "- gold/fleet",
        "",
        "http://127.0.0.1:3000/assets/bronze/flights?view=checks",
        "Incident 7f3a; opened 2013-02-09 06:00 UTC; owner team:ingest",
    ]


def test_nothing_is_said_twice_and_each_asset_below_gets_one_line():
    earlier = anomaly("9 rows.", check="volume", severity="MEDIUM").model_copy(update={"partition": "2013-02-07"})
    alert = notification(
        findings=[anomaly("a is null."), anomaly("b is null."), earlier],
        symptoms=[anomaly(f"{column} is null.", "silver") for column in "abc"],
        at_risk=[AtRisk(asset=asset, distance=1, consumed=True) for asset in ("silver", "copy")],
        causes=[],
        unaffected=[],
        url=None,
        run_id="0f6c1d2e-aaaa",
        advice="Fix it.",
    )

    assert plain_text(alert).split("\n\n") == [
        "HIGH: bronze/flights, 2013-02-08 (nulls, volume)\na is null. 2 assets at risk.",
        "More findings\n- nulls (HIGH): b is null.\n- volume (MEDIUM, 2013-02-07): 9 rows.",
        "Also failing below it\n- silver, nulls (HIGH): a is null. 2 more findings.",
        "At risk: these have already consumed the bad data\n- silver: 1 step below\n- copy: 1 step below",
        "What to do\n- Fix it.",
        "Incident 7f3a; opened 2013-02-09 06:00 UTC; run 0f6c1d2e; owner team:ingest",
    ]


@pytest.mark.parametrize(
    ("changes", "start"),
    [
        ({"ending": "recovered"}, "Recovered: bronze/flights. Its checks pass again. Flagged data is still in 1 part"),
        ({"ending": "recovered", "findings": [anomaly(check="late")]}, "Recovered: bronze/flights. The data has arr"),
        ({"ending": "adopted"}, "Adopted: bronze/flights. The change lasted"),
        ({"ending": "accepted"}, "Accepted: bronze/flights. The change was accepted"),
        ({"ending": "removed"}, "Removed: bronze/flights. The asset was wiped, or it or its check"),
    ],
)
def test_an_ending_says_how_it_ended_and_names_the_partitions_still_flagged(changes, start):
    ended = notification(event="resolved", **changes)

    assert summary(ended).startswith(start)
    assert "Partitions that still hold flagged data\n- 2013-02-08" in plain_text(ended)


def test_what_was_cut_before_and_what_is_cut_here_are_counted_together():
    text = plain_text(notification(findings=[anomaly()] * 15, findings_left_out=100, at_risk=[], at_risk_left_out=7))

    assert "… and 104 more, not shown" in text
    assert "7 assets at risk." in text


def test_code_is_shown_whole_or_not_at_all():
    predicates = ["a = 'x  y'", "a = 'x\ny'", f"a = '{'x' * 3000}'"]
    text = plain_text(notification(findings=[anomaly(predicate=each) for each in predicates]))

    assert "To see the suspect rows\n  WHERE a = 'x  y'\n- … and 2 more, not shown\n" in text


def test_a_digest_has_one_line_for_each_alert():
    digest = notification(
        event="digest", entries=[notification(asset=f"a{n}") for n in range(3)], entries_left_out=4997
    )
    text = plain_text(digest)

    assert text.startswith("Digest: 5,000 alerts, the worst HIGH")
    assert "- HIGH: a2, 2013-02-08 (nulls): Seen in bronze/flights: dep_time is 51% null" in text
    assert "… and 4,997 more" in text


@pytest.mark.parametrize("url", ["javascript:alert(1)", "http://a|b", "http://a> <!channel", "http://" + "a" * 2000])
def test_only_a_plain_web_address_becomes_a_link(url):
    assert message_text(notification(url=url)).url is None
