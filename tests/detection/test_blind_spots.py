"""A verdict rests on a column's values and its own past, and not on its name, its level or its place."""

import numpy as np
import pandas as pd
import pytest

from tests.detection.batches import Daily, day, failures, finding
from tests.detection.shop import Builds, until


def rules(result):
    return [(anomaly.column, anomaly.rule, anomaly.severity.name) for anomaly in result.anomalies]


def rentals(seed):
    random = np.random.default_rng(seed)
    prices, km = random.choice([15, 18, 21], 200), random.random(200)
    return pd.DataFrame({"price_per_day": prices, "is_active": 1, "is_listed": True, "km": km})


def test_case_95_a_column_that_only_resembles_a_period_is_judged():
    january = Daily(map(rentals, range(31)))
    for column, value in (("price_per_day", 3), ("is_active", 0), ("is_active", 7), ("is_listed", False)):
        assert [each.column for each in january.check(rentals(31).assign(**{column: value})).anomalies] == [column]


@pytest.mark.parametrize("rows", [3, 100])
def test_parts_of_the_date_move_on_under_any_name(rows):
    def parts(number):
        on = day(number) - pd.Timedelta(days=20)
        columns = {"a": on.month, "b": on.year, "c": on.day, "d": int(f"{on:%Y%m%d}"), "e": (on.month + 2) // 3}
        return pd.DataFrame({"on": on, **columns, "n": range(rows)})

    assert [rules(result) for result in Daily(map(parts, range(24))).results] == [[]] * 24


def test_a_summary_by_month_with_no_date_gains_its_next_month():
    def by_month(number):
        months = pd.period_range("2023-03", day(number).strftime("%Y-%m"), freq="M").astype(str)
        return pd.DataFrame({"monat": months.repeat(8), "n": range(8 * len(months))})

    assert not any("distribution" in failures(result) for result in Daily(map(by_month, range(34))).results)


@pytest.mark.parametrize("whole", [False, True], ids=["fractions", "whole numbers"])
@pytest.mark.parametrize("level", [0, 20, 1_000, 100_000])
def test_case_96_a_shift_counts_by_the_spread_at_any_level(level, whole):
    def readings(seed, shift=0):
        values = np.random.default_rng(seed).normal(level + shift, 1, 300).round(0 if whole else 2)
        counter = level + 300 * seed + np.arange(300)
        return pd.DataFrame({"x": values, "id": counter, "total": 2.5 * counter})

    daily = Daily(map(readings, range(16)))
    assert not any(result.anomalies for result in daily.results)
    assert rules(daily.check(readings(16, 3))) == rules(daily.check(readings(16, -3))) == [("x", "drift", "MEDIUM")]
    assert not failures(daily.check(readings(16, 0.1)))


def test_a_history_whose_quantiles_have_five_digits_raises_no_alarm():
    def readings(seed):
        return pd.DataFrame({"x": np.random.default_rng(seed).normal(123_456, 1, 300).round(2)})

    def as_before(batch):
        stored = batch.profile.model_dump()
        summary = stored["columns"]["x"]["summary"]
        summary["quantiles"] = [float(f"{value:.5g}") for value in summary["quantiles"]]
        return type(batch.profile).model_validate(stored)

    older = [as_before(batch) for batch in Daily(map(readings, range(15))).results]
    assert not any(result.anomalies for result in Daily([*older, *map(readings, range(15, 25))]).results)


def deliveries(number, share=0.0, placeholder="1970-01-01", kind="datetime64[s]"):
    random = np.random.default_rng(number)
    due = np.datetime64(day(number).date()) + random.integers(0, 5, 300)
    return pd.DataFrame({"due": np.where(random.random(300) < share, np.datetime64(placeholder), due).astype(kind)})


@pytest.mark.parametrize(
    ("placeholder", "kind"), [("1970-01-01", "M8[s]"), ("9999-12-31", "M8[s]"), ("1900-01-01", str)]
)
def test_case_97_placeholder_dates_fail_unless_they_are_usual(placeholder, kind):
    for usual in (0, 0.05):
        daily = Daily(deliveries(n, usual, placeholder, kind) for n in range(15))
        assert not any(result.anomalies for result in daily.results)
        (anomaly,) = daily.check(deliveries(15, 1 / 3, placeholder, kind)).anomalies
        assert anomaly.message.startswith("due is a placeholder, such as 1970-01-01 or 9999-12-31, in")


def test_case_97_in_a_private_column_and_in_one_load_of_a_growing_table():
    private = Daily(map(deliveries, range(5)), private="due")
    assert finding(private.check(deliveries(5, 1 / 3)), "distribution").rule == "placeholder_dates"

    def shipped(number):
        return until(number).with_columns(shipped_at="ordered_at")

    def spoil(table):
        return table.with_columns(table["shipped_at"].clone().scatter(range(len(table) - 70, len(table)), 0))

    (anomaly,) = Builds(shipped, count=7).check(spoil).anomalies
    assert (anomaly.column, anomaly.rule) == ("shipped_at", "placeholder_dates") and anomaly.load_rows


def test_a_history_that_did_not_count_placeholder_dates_raises_no_alarm():
    def as_before(number):
        now = Daily([deliveries(number)]).results[0].profile
        stored = now.model_dump()
        stored["columns"]["due"]["times"] = {"seconds": (*now.columns["due"].times.seconds[:3], *[253_402_214_400] * 2)}
        return type(now).model_validate(stored)

    daily = Daily([*map(as_before, range(10)), *(deliveries(n, 0.4, "9999-12-31") for n in range(10, 16))])
    assert not any(result.anomalies for result in daily.results)


def test_case_99_a_version_that_has_rolled_over_twice_may_do_so_again():
    def sessions(*versions):
        return pd.DataFrame({"app": np.resize(versions, 100), "n": range(100)})

    daily = Daily(sessions(f"4.{8 + n // 15}.0") for n in range(50))
    assert [n for n, result in enumerate(daily.results) if result.anomalies] == [15, 16, 17, 30]
    assert not failures(daily.check(sessions("4.11.0", "5.0.0")))
    for broken in (sessions("unknown"), sessions("4.11.0", "4.11.0", "n/a"), sessions("Error: no such app")):
        assert failures(daily.check(broken)) == {"distribution"}


NAMES = ["month", "is_weekend", "customer_id", "updated_at", "_loaded_at", "price_per_day", "year", "order_no", "dow"]


def orders(random, number, fault):
    """Makes one day's orders, with a fault in one column or none."""
    table = pd.DataFrame(
        {
            "at": day(number) + pd.to_timedelta(random.integers(0, 86_400, 200), "s"),
            "weight": random.normal(10, 2, 200).round(2),
            "items": random.integers(1, 7, 200),
            "shop": random.choice(["north", "south", "east"], 200),
        }
    )
    return table.assign(**FAULTS[fault](table))


FAULTS = {
    None: lambda table: {},
    "slightly heavier": lambda table: {"weight": table["weight"] + 0.1},
    "heavier": lambda table: {"weight": table["weight"] + 5},
    "one value": lambda table: {"items": 3},
    "nulls": lambda table: {"items": table["items"].where(table.index > 80)},
    "respelt": lambda table: {"shop": table["shop"].str.upper()},
}


def verdicts(seed, disguise, *, appended):
    """Gives the checks that fail in each of twelve healthy batches, and then under each fault."""
    random, daily = np.random.default_rng(seed), Daily()
    kept = [orders(random, number, None) for number in range(-21, -1)] * appended
    for number in range(12):
        kept = [*kept * appended, orders(random, number - 1, None)]
        yield failures(daily.record(disguise(pd.concat(kept, ignore_index=True))))
    for fault in FAULTS:
        yield failures(daily.check(disguise(pd.concat([*kept * appended, orders(random, 11, fault)]))))


@pytest.mark.parametrize(("seed", "appended"), [(0, False), (1, False), (1, True)])
def test_names_levels_and_order_change_no_verdict(seed, appended):
    random = np.random.default_rng(seed)
    names, constant = random.permutation(NAMES)[:4], [-10, 123_456][seed]
    disguises = {
        "renamed": lambda table: table.set_axis(names, axis=1),
        "a constant added": lambda table: table.assign(weight=table["weight"] + constant),
        "reordered": lambda table: table.sample(frac=1, random_state=seed).iloc[:, ::-1],
    }
    expected = list(verdicts(seed, lambda table: table, appended=appended))
    assert list(map(bool, expected)) == [False] * 14 + [True] * 4
    for name, disguise in disguises.items():
        assert list(verdicts(seed, disguise, appended=appended)) == expected, name
