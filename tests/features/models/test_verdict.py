"""The verdict's rules, on plain profiles."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sentinel_dagster as sentinel
from sentinel_dagster.features.models.records import MAX_FINDINGS, Verdict, verdict_in
from sentinel_dagster.records.alerts.graph import Graph
from tests.features.models.cases import GRAPH, NOW, compare, retyped, sales, verdict

BREAKS = {
    "dropped": ("price", lambda t: t.drop(columns="price")),
    "retyped": ("holiday_flag", retyped),
    "rescaled": ("price", lambda t: t.assign(price=t.price * 100)),
    "went_null": ("price", lambda t: t.assign(price=None)),
}
SHIFTS = {
    "drifted": lambda t: t.assign(price=t.price + 15),
    "new_categories": lambda t: t.assign(region=t.region.replace("east", "west")),
    "more_nulls": lambda t: t.assign(price=t.price.mask(t.index % 3 == 0)),
}


def outline(verdict):
    return [(risk.level, risk.kind, risk.link, risk.path) for risk in verdict.risks]


def against(trained, current, **fields):
    return verdict(comparisons=[compare("features", "forecast", trained, current, **fields)])


@pytest.mark.parametrize("seed", range(1, 6))
def test_fresh_data_of_the_same_kind_passes(seed):
    result = verdict(raw=sales(seed), features=sales(seed, rows=20 * seed))
    assert (result.level, result.changes, result.unverified) == ("PASS", (), ())


@pytest.mark.parametrize("kind", BREAKS)
def test_a_used_column_that_breaks_blocks(kind):
    column, change = BREAKS[kind]
    assert outline(verdict(features=change(sales(1)))) == [("BLOCK", kind, "direct", f"features.{column} → forecast")]


@pytest.mark.parametrize("kind", SHIFTS)
def test_a_used_column_that_shifts_warns_below_the_severity_that_alerts(kind):
    result = verdict(features=SHIFTS[kind](sales(1)))
    assert [(risk.level, risk.kind) for risk in result.risks] == [("WARN", kind)]
    assert [finding.severity for finding in result.findings()] == ["LOW"]


def test_the_same_name_upstream_blocks_and_says_that_the_link_is_assumed():
    result = verdict(raw=retyped(sales(1)))
    assert result.summary == (
        "BLOCK: holiday_flag changed type from number to text (raw/sales.holiday_flag → features → forecast). "
        "The link is assumed from the column's name."
    )
    [risk] = result.risks
    assert risk.next_step.startswith(
        "Restore holiday_flag in raw/sales (owned by team:ingest), or refresh features and"
    )
    assert risk.owners == ("team:supply",)


def test_a_renamed_column_is_dropped_and_the_evidence_names_both():
    [risk] = verdict(features=sales().rename(columns={"price": "Price"})).risks
    assert (risk.level, risk.evidence) == ("BLOCK", "price was renamed to Price")


def test_an_added_column_passes():
    result = verdict(raw=sales().assign(extra=1), features=sales().assign(extra=1))
    assert result.level == "PASS"
    assert [change.kind for change in result.harmless] == ["added", "added"]


def test_an_unused_column_passes_in_a_direct_input_and_only_warns_further_up():
    """Further up, nothing says that no feature is made from it."""
    policy, dropped = {"features": ["price"]}, sales().drop(columns="note")
    assert verdict(features=dropped, policy=policy).level == "PASS"
    further = verdict(raw=dropped, policy=policy)
    assert outline(further) == [("WARN", "dropped", "possible", "raw/sales.note → features → forecast")]
    assert further.findings()[0].severity == "MEDIUM"


def test_column_lineage_follows_a_rename_and_rules_out_the_same_name():
    fields = {"policy": {"features": ["price"]}, "lineage": {"features": {"price": [("raw/sales", "HOLIDAY_FLAG")]}}}
    assert outline(verdict(raw=retyped(sales()), **fields)) == [
        ("BLOCK", "retyped", "lineage", "raw/sales.holiday_flag → features.price → forecast")
    ]
    assert verdict(raw=sales().drop(columns="price"), **fields).level == "PASS"


def test_a_column_that_lineage_leaves_out_falls_back_on_its_name():
    result = verdict(raw=retyped(sales()), lineage={"features": {"price": [("raw/sales", "price")]}})
    assert [(risk.level, risk.link) for risk in result.risks] == [("BLOCK", "assumed")]


def test_lineage_that_skips_an_asset_still_links():
    graph = Graph({"raw/sales": [], "clean": ["raw/sales"], "features": ["clean"], "forecast": ["features"]})
    result = verdict(
        graph=graph,
        policy={"features": ["price"]},
        lineage={"features": {"price": [("raw/sales", "note")]}},
        comparisons=[
            compare("features", "forecast", sales(), sales()),
            compare("raw/sales", "clean", sales(), sales().drop(columns="note")),
        ],
    )
    assert [(risk.level, risk.link) for risk in result.risks] == [("BLOCK", "lineage")]


def test_above_an_input_that_is_no_table_named_features_block_and_other_columns_warn():
    comparisons = [compare("raw/sales", "features", sales(), retyped(sales()))]
    assert verdict(comparisons=comparisons, policy={"features": ["holiday_flag"]}).level == "BLOCK"
    assert verdict(comparisons=comparisons).level == "WARN"


def test_a_misspelt_feature_is_unverified_with_the_nearest_name():
    result = verdict(policy={"features": ["price", "holliday_flag"]})
    assert result.summary.endswith("1 thing could not be verified.")
    assert "Did you mean 'holiday_flag'?" in result.unverified[0]


def test_a_model_none_of_whose_features_is_found_does_not_pass():
    result = verdict(policy={"features": ["holliday_flag"]})
    assert [finding.status for finding in result.findings()] == ["unknown"]
    assert "Did you mean 'holiday_flag'?" in result.summary


def test_a_feature_is_found_in_any_letter_case():
    result = verdict(features=retyped(sales()), policy={"features": ["HOLIDAY_FLAG"]})
    assert (result.level, result.risks[0].link, result.unverified) == ("BLOCK", "direct", ())


def test_a_private_name_hides_values_in_any_letter_case():
    result = verdict(features=sales().assign(region="west"), policy={"private": ["REGION"]})
    assert result.risks[0].column == "region"
    assert "west" not in result.model_dump_json()


def test_a_missing_owner_is_no_risk():
    result = verdict(graph=Graph(GRAPH.parents))
    assert (result.level, result.unverified) == ("PASS", ())


def test_with_nothing_to_compare_it_does_not_pass_and_does_not_block():
    result = verdict(comparisons=[], unverified=["features has no profile."])
    assert result.level == "WARN"
    assert [(finding.status, finding.message) for finding in result.findings()] == [("unknown", result.summary)]


def test_values_like_any_one_batch_of_training_have_not_changed():
    weekday, sunday = sales(1), sales(2).assign(price=lambda t: t.price * 10, region="closed")
    assert against([sunday, weekday, weekday], sunday).level == "PASS"
    assert against([weekday, weekday], sunday).level == "BLOCK"


@pytest.mark.parametrize(("days", "today"), [([1], 10), ([1, 2, 3], 31), ([28, 29, 30], 1), ([1] * 7, 12)])
def test_a_column_that_holds_the_batchs_own_day_or_month_is_not_rescaled(days, today):
    assert against([sales().assign(day=day) for day in days], sales().assign(day=today)).level != "BLOCK"


@pytest.mark.parametrize(("factor", "level"), [(2.05, "WARN"), (3, "WARN"), (2.2046, "BLOCK"), (1 / 60, "BLOCK")])
def test_a_small_factor_is_growth_unless_it_converts_a_unit(factor, level):
    assert against(sales(), sales(1).assign(price=lambda t: t.price * factor)).level == level


@pytest.mark.parametrize("rows", [700, 6_000, 60_000])
def test_the_ids_of_a_table_that_grew_are_not_rescaled(rows):
    assert against(pd.DataFrame({"id": np.arange(600)}), pd.DataFrame({"id": np.arange(rows)})).level != "BLOCK"


@pytest.mark.parametrize("first", [6_000, 100_000, 10**7])
@pytest.mark.parametrize("trained_from", [0, 10_000])
def test_a_later_batch_of_ids_is_not_rescaled(trained_from, first):
    trained, later = (pd.DataFrame({"id": np.arange(start, start + 600)}) for start in (trained_from, first))
    assert against(trained, later).level == "WARN"


def test_a_summer_that_is_as_much_warmer_as_a_pound_is_lighter_is_not_rescaled():
    winter = pd.DataFrame({"temp": np.random.default_rng(0).normal(35, 5, 600)})
    assert [risk.kind for risk in against(winter, winter + 42).risks] == ["drifted"]


def test_one_large_refund_among_zeros_is_not_rescaled():
    usual = sales().assign(price=lambda t: (t.price**3).where(t.index % 30 == 0, 0))
    assert (
        against(usual, sales().assign(price=lambda t: (t.index == 0) * 50 * usual.price[::30].median())).level == "PASS"
    )


def test_a_factor_of_a_hundred_blocks_though_the_shape_changed_too():
    assert against(sales(), sales(1).assign(price=lambda t: t.price**2 * 5)).risks[0].kind == "rescaled"


def test_a_mostly_null_column_only_warns_when_a_small_batch_has_no_value():
    gusts = sales().assign(price=lambda t: t.price.where(t.index % 4 == 0))
    assert [risk.kind for risk in against(gusts, sales(rows=72).assign(price=None)).risks] == ["more_nulls"]


def test_a_rare_flag_that_is_never_set_any_more_warns():
    [risk] = against(sales().assign(flag=lambda t: t.index % 10 // 9), sales().assign(flag=0)).risks
    assert (risk.level, risk.evidence) == ("WARN", "flag now has the same value in every row")


def test_a_sparse_column_that_is_empty_in_a_few_rows_has_not_gone_null():
    sparse = sales().assign(price=lambda t: t.price.where(t.index % 50 == 0))
    assert against(sparse, sales(rows=20).assign(price=None)).level == "PASS"
    assert against(sparse, sales(rows=5000).assign(price=None)).level == "BLOCK"


def test_after_an_acceptance_both_the_accepted_and_the_trained_shape_pass():
    accepted = [sentinel.profile(retyped(sales()))]
    assert against(sales(), retyped(sales(1)), accepted=accepted).level == "PASS"
    assert against(sales(), sales(1), accepted=accepted).level == "PASS"
    assert against(sales(), sales(1).drop(columns="holiday_flag"), accepted=accepted).level == "BLOCK"


def test_a_column_that_the_policy_began_to_ignore_was_not_dropped():
    policies = {"forecast": sentinel.Policy(model=True), "features": sentinel.Policy(ignore=["note"])}
    comparison = compare("features", "forecast", sales(), sales())
    ignoring = replace(comparison, current=sentinel.profile(sales(), policy=policies["features"]))
    result = verdict(comparisons=[ignoring], policies=policies)
    assert result.level == "PASS"
    assert "note" in result.unverified[0]


def test_the_worst_and_furthest_risk_leads():
    result = verdict(raw=retyped(sales()), features=retyped(sales()).assign(region="west"))
    assert [(risk.level, risk.asset) for risk in result.risks] == [
        ("BLOCK", "raw/sales"),
        ("BLOCK", "features"),
        ("WARN", "features"),
    ]


def test_findings_are_few_and_carry_the_whole_verdict():
    result = against(sales().assign(**{f"c{n}": 1 for n in range(50)}), sales())
    assert len(result.findings()) == MAX_FINDINGS + 1
    assert verdict_in(result.findings()) == result


@pytest.mark.parametrize("file", ["verdict_v1.json", "verdict_v2.json"])
def test_every_stored_format_opens(file):
    stored = Verdict.unpack(json.loads((Path(__file__).parents[2] / "fixtures" / file).read_text()))
    assert (stored.level, stored.series, stored.trained_at) == ("BLOCK", "eu", NOW)
    assert outline(stored) == [("BLOCK", "retyped", "assumed", "raw/sales.holiday_flag → features → forecast")]
    assert (stored.harmless[0].column, stored.consumers[0].owners) == ("coupon", ("team:supply",))
    assert stored.opinion.claims[0].cites == (stored.risks[0].sentence,)
