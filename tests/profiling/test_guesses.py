"""What a guess hides, what overrides it, and that the checks go on working."""

import json
import re
from pathlib import Path
from types import SimpleNamespace

import dagster as dg
import numpy as np
import pandas as pd
import pytest

from sentinel_dagster import Policy, Sentinel, profile
from sentinel_dagster.cli.commands.coverage import _show
from sentinel_dagster.features.models.records import Verdict
from sentinel_dagster.orchestration.check_step.coverage import coverage
from sentinel_dagster.orchestration.definitions.dbt_nodes import DbtNode
from sentinel_dagster.orchestration.definitions.lineage import graph_of
from sentinel_dagster.orchestration.definitions.policies import resolve_policies
from sentinel_dagster.orchestration.definitions.registry import project_of
from sentinel_dagster.records.batch import Batch
from sentinel_dagster.records.coverage import Coverage
from sentinel_dagster.records.judgement import Judgement
from sentinel_dagster.records.profile import Profile
from tests.detection.batches import Daily, day
from tests.support.projects import monitored, run

OLD_STAFF = Path(__file__).parent.parent / "fixtures" / "staff_profiles_v1.json"


def staff(seed, rows=300):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "contact": random.choice([f"{name}@example.com" for name in ("ada", "bob", "eve")], rows),
            "last_name": random.choice(["Lovelace", "Hopper"], rows),
            "salary": random.lognormal(11, 0.3, rows).round(),
            "bonus": random.lognormal(8, 0.3, rows).round(2),
            "country": random.choice(["DE", "FR"], rows),
        }
    )


def reasons(table, **policy):
    return {name: why.reason for name, why in profile(table, policy=Policy(**policy)).private.items()}


def rules(batch):
    return {(finding.check, finding.rule, finding.column) for finding in batch.anomalies}


def test_the_profile_says_what_is_private_and_why():
    assert reasons(staff(0), private="bonus") == {
        "contact": "its values look like e-mail addresses",
        "last_name": "its name says so",
        "salary": "its name says so",
        "bonus": "the policy says so",
    }


def test_some_columns_show_what_they_hold_only_as_a_whole():
    people, things = ["Ada Lovelace", "Turing, Alan"], ["Oak Table", "Desk Lamp"]
    private = {"name": people, "customer": people, "owner": ["Seán O'Neil", "nobody"]}
    private |= {"a": ["5.9.120.33", "2.24.7.101"], "b": ["3f2b8c1e-9a4d-4e7b-8c2a-1d5e6f7a8b9c", "none"]}
    public = {"product_name": things, "item": things, "c": ["1.2.3.4", "2.14.0.1"], "d": ["5.9.120.33", "5.9.300.1"]}
    assert list(reasons(pd.DataFrame({k: v * 5 for k, v in (private | public).items()}))) == list(private)
    for names in (["Costa Rica", "France"], ["New York", "San Diego"], ["Blue Widget", "Phone 15"]):
        assert not reasons(pd.DataFrame({"name": names * 5}))


def test_case_70_the_growth_of_a_sum_does_not_give_the_added_row():
    pay = [52_340, 61_200, 48_750, 250_000, 71_000]
    tables = (pay, [*pay, 45_000], [*pay, 83_417], [*pay, 100_000])
    assert {profile(pd.DataFrame({"pay": each})).columns["pay"].abs_sum for each in tables} == {4 * 2**17}


@pytest.mark.parametrize("usual", [1.1, 9])
def test_rounded_sums_raise_no_alarm_on_small_loads_and_still_show_another_unit(usual):
    random = np.random.default_rng(0)
    sizes = [500, *random.integers(1, 12, 25), 8]
    loads = [pd.DataFrame({"x": usual * random.lognormal(0, 0.3, rows)}) for rows in sizes]
    daily = Daily(pd.concat(loads[: n + 1]) for n in range(26))
    assert not any(check == "distribution" for result in daily.results for check, *_ in rules(result))
    assert ("distribution", "rescaled", "x") in rules(daily.check(pd.concat([*loads[:26], loads[26] * 100])))


def test_public_overrides_a_guess_in_any_letter_case_and_for_one_field():
    assert list(reasons(staff(0), public=["CONTACT", '"Salary"'])) == ["last_name"]
    homes = pd.DataFrame({"address": [{"line": "1 High St", "city": "Leeds"}] * 5})
    stored = profile(homes, policy=Policy(public="Address.City")).as_json()
    assert "Leeds" in stored and "High St" not in stored
    with pytest.raises(ValueError, match="both private and public"):
        Policy(private="address", public="ADDRESS.city")


def test_a_guess_breaks_no_metric_or_segment():
    table = staff(0)
    measured = profile(table, policy=Policy(segment_by="contact", metrics={"top": "max(salary)"}))
    assert (measured.metrics, set(measured.segments)) == ({"top": table.salary.max()}, set(table.contact))


def policy_of(columns, default, **own):
    asset = dg.asset(name="a", metadata={"sentinel": own})(lambda: None)
    node = DbtNode({"resource_type": "model", "columns": columns}, {}, SimpleNamespace(), ())
    specs = {"a": asset.get_asset_spec()}
    return resolve_policies([asset], specs, None, default, {}, {"a": node}, graph_of(specs)).policies["a"]


def test_the_later_layer_wins_between_private_and_public():
    policy = policy_of({}, {"private": ["a", "b"], "public": ["c", "d"]}, private="C", public="A")
    assert (policy.private, policy.public) == (("b", "C"), ("d", "A"))
    assert policy_of({}, {"public": "c"}, public=[]).public == ()


def test_dbt_marks_columns_by_meta_tags_and_policy_tags():
    columns = {
        "A": {"meta": {"contains_pii": True}},
        "b": {"config": {"tags": ["finance", "PII"]}},
        "c": {"policy_tags": ["projects/p/policyTags/1"]},
        "d": {"config": {"meta": {"classification": "sensitive"}}},
        "e": {"meta": {"pii": False, "owner": "ana", "note": "Holds nothing personal"}, "tags": ["non-pii"]},
        "f": {"tags": ["pii"]},
        "dropped": {"tags": ["pii"]},
    }
    policy = policy_of(columns, None, public="f")
    measured = profile(pd.DataFrame(dict.fromkeys("abcdef", ["x"] * 5)), policy=policy)
    assert (list(measured.private), measured.problems) == (list("abcd"), {})
    shown = Coverage(asset="a", measured="none").with_private(policy, None).private
    assert (shown["b"], "f" in shown) == ("dbt marks it with the tag PII", False)


def test_the_coverage_command_lists_private_columns_with_their_reasons(memory, capsys):
    defs = monitored(dg.asset(name="staff")(lambda: staff(0)))
    run(defs, memory)
    _show(coverage(memory, project_of(defs)))
    assert re.search(r"staff +contact +its values look like e-mail addresses", capsys.readouterr().out)


def test_guessed_columns_still_fail_on_nulls_duplicates_and_a_change_of_unit():
    daily, today = Daily(map(staff, range(10))), staff(10)
    assert rules(daily.check(today.assign(salary=today.salary * 100))) == {("distribution", "rescaled", "salary")}
    some, one = (today.assign(salary=today.salary * np.where(today.index < rows, 100, 1)) for rows in (30, 1))
    assert (rules(daily.check(some)), rules(daily.check(one))) == (
        {("distribution", "partly_rescaled", "salary")},
        set(),
    )
    assert ("nulls", "contact") in {
        (c, name) for c, _, name in rules(daily.check(today.assign(contact=today.contact[:99])))
    }
    assert "duplicates" in {check for check, *_ in rules(daily.check(pd.concat([today[:150]] * 2)))}


def test_a_load_in_another_unit_fails_though_its_column_is_guessed_private():
    loads = [staff(seed, 100 if seed else 3_000)[["salary"]] + seed / 100 for seed in range(16)]
    daily = Daily((pd.concat(loads[: n + 1]) for n in range(15)), skip="duplicates")
    assert not any(result.anomalies for result in daily.results)
    assert ("distribution", "rescaled", "salary") in rules(daily.check(pd.concat([*loads[:15], loads[15] * 100])))


def test_a_guess_that_comes_and_goes_raises_no_alarm():
    def notes(seed):
        shares = [0.5, 0.3, 0.185, 0.015]
        return pd.DataFrame(
            {
                "id": range(300),
                "note": np.random.default_rng(seed).choice(["a", "b", "c", "x@example.com"], 300, p=shares),
            }
        )

    daily = Daily(map(notes, range(40)))
    assert 10 < sum(bool(result.profile.private) for result in daily.results) < 30
    assert not any(result.anomalies or "example.com" in result.as_json() for result in daily.results)


def test_addresses_that_stray_into_a_public_column_fail_and_are_not_quoted():
    today = staff(10)
    result = Daily(map(staff, range(10))).check(today.assign(country=["ada@example.com"] * 20 + [*today.country[20:]]))
    assert [finding.column for finding in result.anomalies] == ["country"] and "ada@" not in result.as_json()


@pytest.mark.parametrize("rows", [3, 15, 21, 60, 124, 300])
def test_no_quantile_is_one_rows_value_and_no_outlier_shows(rows):
    values = 1.01 ** np.arange(rows) ** 1.2 * 1e-3 + np.arange(rows) % 2 * 1e-6
    one, other = (profile(pd.DataFrame({"x": [*values[:-1], top]})).columns["x"] for top in (values[-1], 1e9))
    assert one.summary.quantiles == other.summary.quantiles and not set(one.summary.quantiles) & set(values)
    assert (one.mean is None, one.abs_sum is None, not one.summary.quantiles) == (rows < 5,) * 3


@pytest.mark.parametrize("rows", [12, 40, 300])
def test_old_profiles_are_scrubbed_and_the_next_batches_pass(rows):
    """The fixture holds `staff(0)` to `staff(5)` of each size, as the last release stored them."""
    packed = json.loads(OLD_STAFF.read_text())[str(rows)]
    old = list(map(Profile.unpack, packed))
    assert "Lovelace" in json.dumps(packed)
    for word in ("example.com", "Lovelace", *(str(value) for value in staff(0, rows).bonus)):
        assert word not in old[0].as_json()
    assert (old[0].private, old[0].rows) == (profile(staff(0, rows)).private, rows)
    watch = Sentinel(history=[Batch(at=day(n), profile=each) for n, each in enumerate(old)])
    assert not any(watch.record(staff(n, rows), at=day(n)).anomalies for n in range(6, 12))


def test_an_old_verdict_loses_its_private_values():
    evidence = 'contact has values that training never saw: "ada@example.com"'
    risk = {"level": "WARN", "kind": "new_categories", "asset": "a", "column": "contact", "link": "direct", "path": ""}
    old = {"model": "m", "level": "WARN", "at": "2024-01-01T00:00:00Z", "summary": f"WARN: {evidence}."}
    read = Verdict.unpack({"format": 1, "data": json.dumps(old | {"risks": [risk | {"evidence": evidence}]})})
    assert read.summary == "WARN: contact holds a different mix of values." and "ada@" not in read.as_json()


def test_old_findings_lose_their_private_values():
    failed = {"status": "fail", "severity": "HIGH"}
    findings = [
        {"check": "nulls", "rule": "rate", "column": "n", "where": {"ref": 4711, "shop": "north"}, **failed}
        | {"message": "n is 9% null: all of it where ref = 4711 and shop = 'north'.", "predicate": "ref = 4711"},
        {"check": "distribution", "rule": "new_category", "column": "last_name", **failed}
        | {"message": 'last_name has a new value, "Lovelace".', "predicate": "last_name NOT IN ('Hopper')"},
        {"check": "volume", "rule": "unmeasured", "status": "unknown", "message": "Could not convert 'Lovelace'."},
    ]
    data = json.dumps({"asset": "a", "at": "2024-01-01T00:00:00Z", "findings": findings})
    read = Judgement.unpack({"format": 1, "data": data})
    assert not any(word in read.as_json() for word in ("4711", "Lovelace", "Hopper"))
    assert read.findings[0].message == "n is 9% null: all of it where ref has one particular value and shop = 'north'."
