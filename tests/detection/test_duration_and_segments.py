from datetime import datetime

import pandas as pd

from sentinel_dagster import Policy, profile
from tests.detection.batches import Daily, about, counts, day, failures, finding


def test_a_spike_in_run_time_fails_unless_it_is_too_short_to_matter():
    assert failures(Daily(counts(seconds=s) for s in about(60)).check(counts(seconds=300))) == {"duration"}
    assert not Daily([counts(seconds=0.1)] * 30).check(counts(seconds=0.5)).anomalies


def test_a_rising_run_time_warns_five_days_ahead_with_the_date():
    seconds = [s * 1.02**n for n, s in enumerate(about(100, 45))]
    breach = next(n for n, s in enumerate(seconds) if s > 200)
    results = Daily((counts(seconds=s) for s in seconds), max_seconds=200).results
    first = next(n for n, result in enumerate(results) if result.anomalies)
    (warning,) = results[first].anomalies
    assert (warning.rule, warning.severity) == ("trend", "MEDIUM")
    assert first <= breach - 5
    assert abs((datetime.fromisoformat(warning.evidence["breach_at"]) - day(breach)).days) <= 3
    assert "February 2024" in warning.message
    assert finding(results[-1], "duration").rule == "max_seconds"


def test_a_steady_run_time_near_its_budget_is_quiet():
    assert not any(r.anomalies for r in Daily((counts(seconds=s) for s in about(180, 90)), max_seconds=200).results)


def by_country(null_in=None, **rows):
    table = pd.DataFrame({"country": pd.Series(list(rows)).repeat(list(rows.values())).to_numpy(), "amount": 1.0})
    table.loc[table["country"] == null_in, "amount"] = None
    return profile(table, policy=Policy(segment_by="country", skip=["duplicates", "distribution"]))


def test_each_segment_is_judged_on_its_own():
    daily = Daily([by_country(US=300_000, LI=10), by_country(US=301_000, LI=11)] * 15, segment_by="country")
    assert not any(result.anomalies for result in daily.results)

    (vanished,) = daily.check(by_country(US=300_000)).anomalies
    assert (vanished.segment, vanished.message) == ("LI", 'Segment "LI" has vanished; expected about 11 rows.')

    (null,) = daily.check(by_country("LI", US=300_000, LI=10)).anomalies
    assert (null.check, null.segment) == ("nulls", "LI")

    grown = daily.check(by_country(US=300_000, LI=10, MT=500))
    assert not grown.anomalies
    assert [f.segment for f in grown.findings if f.status == "learning" and f.check == "volume"] == ["MT"]


def test_segments_past_the_cap_are_counted_and_said_not_to_be_judged():
    many = by_country(**{f"c{n}": 10 + n for n in range(130)})
    assert len(many.segments) == 100
    assert "The 30 smallest aren't judged." in " ".join(
        f.message for f in Daily([many] * 5, segment_by="country").check(many).findings
    )
