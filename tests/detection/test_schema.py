import pandas as pd
import pytest

from tests.detection.batches import Daily, failures, finding

TABLE = pd.DataFrame({"holiday_flag": [0, 1] * 50, "TS": pd.date_range("2024-01-01", periods=100)})


@pytest.mark.parametrize("changed", [TABLE.astype({"holiday_flag": str}), TABLE[["TS"]]], ids=["retyped", "dropped"])
def test_a_retyped_or_dropped_column_fails_until_it_is_accepted(changed):
    daily = Daily([TABLE] * 5)
    assert {finding(daily.record(changed), "schema").severity for _ in range(110)} == {"HIGH"}
    assert not daily.check(TABLE).anomalies
    daily.watch.accept()
    assert not daily.check(changed).anomalies


def test_a_rename_with_a_new_type_is_one_finding():
    (anomaly,) = Daily([TABLE] * 5).check(TABLE.astype({"TS": str}).rename(columns={"TS": "ts"})).anomalies
    assert all(word in anomaly.message for word in ("TS", "ts", "timestamp", "text"))


def test_an_added_column_warns_and_is_adopted():
    outcomes = [finding(r, "schema") for r in Daily([TABLE] * 5 + [TABLE.assign(new=1)] * 6).results[5:]]
    assert outcomes[0].severity == "MEDIUM"
    assert "adopted" in [outcome.resolution for outcome in outcomes]
    assert not outcomes[-1].failed


@pytest.mark.parametrize(
    "same",
    [
        TABLE.assign(holiday_flag=TABLE["holiday_flag"].where(TABLE.index > 0)),
        TABLE.astype({"holiday_flag": "int32"}),
        TABLE[["TS", "holiday_flag"]],
        TABLE.assign(holiday_flag=None),
    ],
    ids=["float for a null", "narrower", "reordered", "all null"],
)
def test_a_change_of_storage_is_no_drift(same):
    assert "schema" not in failures(Daily([TABLE] * 5).check(same))
