"""A planned change, on plain profiles."""

import pandas as pd
import pytest

import sentinel_dagster as sentinel
from sentinel_dagster.backtest.table_files import read_table
from sentinel_dagster.features.models.preflight import PlannedChange, assets_below
from sentinel_dagster.records.alerts.graph import Graph
from tests.features.models.cases import NOW, case, retyped, sales


def outline(plan, **fields):
    return [(risk.level, risk.kind, risk.column) for risk in plan.verdict(case(**fields), NOW).risks]


def changes(plan, table):
    return [change.evidence for change in plan.changes(sentinel.profile(table), frozenset())]


@pytest.fixture
def as_csv(tmp_path):
    def plan(table, **fields):
        table.to_csv(tmp_path / "sample.csv", index=False)
        sample = sentinel.profile(read_table(tmp_path / "sample.csv").table)
        return PlannedChange(asset="raw/sales", sample=sample, types_guessed=True, **fields)

    return plan


def test_a_drop_and_a_retype_of_used_columns_block():
    plan = PlannedChange(asset="raw/sales", drop=["price"], retype={"holiday_flag": "text"})
    assert outline(plan) == [("BLOCK", "retyped", "holiday_flag"), ("BLOCK", "dropped", "price")]


def test_what_is_broken_already_does_not_count_against_the_plan():
    plan = PlannedChange(asset="features", drop=["note"])
    assert outline(plan, raw=retyped(sales()), policy={"features": ["holiday_flag"]}) == []


def test_a_sample_shows_a_change_of_unit():
    sample = sentinel.profile(sales(1, rows=50).assign(price=lambda t: t.price * 100))
    assert outline(PlannedChange(asset="raw/sales", sample=sample)) == [("BLOCK", "rescaled", "price")]


def test_a_model_with_no_baseline_of_the_asset_does_not_pass():
    verdict = PlannedChange(asset="raw/sales", drop=["price"]).verdict(case(comparisons=[]), NOW)
    assert (verdict.level, verdict.unverified) == ("WARN", ("Training left no profile of raw/sales.",))


def test_a_misspelt_column_is_an_error():
    with pytest.raises(ValueError, match=r"raw/sales has no column 'prise'\. Did you mean 'price'"):
        PlannedChange(asset="raw/sales", drop=["prise"]).check_columns(sentinel.profile(sales()))


@pytest.mark.parametrize(
    ("value", "saved"),
    [("10115", None), ("2024-01-13", None), ("true", None), (True, 1), (True, "t"), ([1, 2], None)],
)
def test_a_type_that_csv_loses_is_no_change_and_is_named_as_a_doubt(as_csv, value, saved):
    table = pd.DataFrame({"id": range(20), "x": [value] * 20})
    plan = as_csv(table if saved is None else table.assign(x=saved))
    assert changes(plan, table) == []
    [doubt] = plan.doubts(sentinel.profile(table))
    assert doubt.startswith("A CSV file can't show whether x keeps the type")


def test_a_csv_still_shows_words_that_became_numbers_and_the_reverse(as_csv):
    assert changes(as_csv(retyped(sales())), sales()) == ["holiday_flag changed type from number to text"]
    assert changes(as_csv(sales()), retyped(sales())) == ["holiday_flag changed type from text to number"]


def test_retype_settles_what_a_csv_cannot_show(as_csv):
    table = sales().assign(postcode="10115")
    plan = as_csv(table, retype={"postcode": "number"})
    assert changes(plan, table) == ["postcode changed type from text to number"]
    assert plan.doubts(sentinel.profile(table)) == []


def test_column_lineage_tells_the_assets_at_risk_from_those_that_are_not():
    graph = Graph({"raw": [], "revenue": ["raw"], "regions": ["raw"]}, owners={"revenue": ["team:finance"]})
    lineage = {"revenue": {"total": [("raw", "price")]}, "regions": {"name": [("raw", "region")]}}
    dropped = PlannedChange(asset="raw", drop=["price"]).changes(sentinel.profile(sales()), frozenset())
    [at_risk], unaffected = assets_below(graph, "raw", dropped, lineage)
    assert (at_risk.asset, at_risk.owners, at_risk.columns) == ("revenue", ("team:finance",), ("total",))
    assert unaffected == ("regions",)
