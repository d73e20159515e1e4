"""Which column is taken for the time of a row, in tables whose names are not English."""

import numpy as np
import pandas as pd
import pytest

from sentinel_dagster import Policy, profile
from sentinel_dagster.orchestration.definitions.dbt_nodes import DbtNode
from sentinel_dagster.profiling import profile_partitions
from tests.profiling.periods.tables import NOW, TODAY, by_day, measured, orders

RANDOM = np.random.default_rng(0)
ORDERS = orders()
DAY, ROWS = pd.Timedelta(days=1), len(ORDERS)
CUSTOMER = RANDOM.integers(0, 300, ROWS)
BORN = TODAY - DAY * RANDOM.integers(18 * 365, 80 * 365, ROWS)
LOADED = ORDERS.zeit.dt.ceil("D") + pd.Timedelta(hours=5)


def before(**columns):
    """The orders, with other columns in front of their own."""
    return pd.concat([pd.DataFrame(columns, index=ORDERS.index), ORDERS], axis=1)


def chosen(table, previous=None, **policy):
    periods = measured(table, previous, **policy).periods
    return periods and (periods.column, periods.load_column)


TABLES = {
    "loaded each morning": (before(geladen=LOADED), "geladen"),
    "loaded all at once": (before(geladen=TODAY + pd.Timedelta(hours=5)), "geladen"),
    "changed at any age": (before(stand=ORDERS.zeit + (TODAY - ORDERS.zeit) * RANDOM.random(ROWS)), "stand"),
    "with its own date": (before(tag=ORDERS.zeit.dt.normalize()), None),
    "due in the future": (before(faellig=ORDERS.zeit + 60 * DAY), None),
    "shipped later, or not yet": (before(versandt=(ORDERS.zeit + 2 * DAY).where(CUSTOMER < 200)), None),
    "with the customer's birthday": (before(tag1=BORN), None),
    "with the customer's sign-up": (before(kunde=CUSTOMER, seit=TODAY - DAY * (60 + CUSTOMER)), None),
    "with both": (before(kunde=CUSTOMER, seit=TODAY - DAY * (60 + CUSTOMER), geladen=LOADED), "geladen"),
    "a snapshot": (before(dbt_valid_from=LOADED, dbt_valid_to=(LOADED + DAY).where(CUSTOMER < 30)), "dbt_valid_from"),
}


@pytest.mark.parametrize("name", TABLES)
def test_when_a_row_happened_is_told_from_when_it_was_loaded(name):
    table, load_column = TABLES[name]
    assert chosen(table) == chosen(table[table.columns[::-1]]) == ("zeit", load_column)


def test_a_table_is_known_to_be_dated_by_its_last_changes_once_its_rows_move():
    first = measured(ORDERS)
    changed = ORDERS.assign(zeit=ORDERS.zeit.mask(CUSTOMER < 30, TODAY))
    assert chosen(changed, first) == chosen(changed, measured(changed, first)) == ("zeit", "zeit")
    a_week_ago = measured(ORDERS[ORDERS.zeit < TODAY - 7 * DAY], now=NOW - 7 * DAY)
    assert chosen(ORDERS[CUSTOMER >= 30], first) == chosen(ORDERS[CUSTOMER >= 12], a_week_ago) == ("zeit", None)
    assert chosen(ORDERS.rename(columns={"zeit": "updated_at"})) == ("updated_at", None)


def test_a_reload_that_takes_hours_leaves_the_table_its_past():
    assert chosen(before(geladen=TODAY + pd.to_timedelta(CUSTOMER % 6, "h"))) == ("zeit", "geladen")


def test_the_policy_comes_before_dbt_and_dbt_before_the_data():
    table = before(geladen=LOADED, stand=LOADED + DAY)

    def found(policy, hint):
        periods = profile(table, policy=policy.with_hints(time_column=hint).as_of(NOW)).periods
        return periods and (periods.column, periods.found_by)

    assert found(Policy(time_column="STAND"), "geladen") == ("stand", "policy")
    assert found(Policy(), "geladen") == ("geladen", "dbt")
    assert found(Policy(), "land") == found(Policy(), "date(zeit)") == ("zeit", "data")
    assert found(Policy(time_column=False), "geladen") is None
    assert chosen(table, loaded_at="geladen") == ("zeit", "geladen")


@pytest.mark.parametrize(
    "config",
    [{"event_time": "a", "partition_by": "b"}, {"partition_by": {"field": "a"}}, {"partition_by": ["a", "b"]}],
)
def test_dbt_names_the_time_column_in_many_forms(config):
    assert DbtNode({"config": config}, {}, None, ()).time_column == "a"


def test_the_choice_stays_when_an_earlier_time_is_added_or_one_day_is_left():
    first = measured(ORDERS)
    assert chosen(before(angelegt=ORDERS.zeit - DAY)) == ("angelegt", "zeit")
    assert chosen(before(angelegt=ORDERS.zeit - DAY), first) == ("zeit", None)
    assert chosen(ORDERS[ORDERS.zeit > TODAY - DAY], first) == ("zeit", None)
    assert chosen(ORDERS.rename(columns={"zeit": "wann"}), first) == ("wann", None)


@pytest.mark.parametrize(
    "table",
    [
        orders(days=1, daily=500),
        orders(days=1, daily=500).assign(seit=TODAY - DAY * np.arange(500)),
        pd.concat([orders(days=1, daily=500), ORDERS[::400]]),
        ORDERS.assign(zeit=BORN),
        ORDERS.rename(columns={"zeit": "date_of_birth"}),
        ORDERS.assign(zeit=ORDERS.zeit + 100 * DAY),
        ORDERS.assign(zeit=20_000_000 + ORDERS.nummer * 97),
    ],
    ids=["one day", "one day with sign-ups", "stragglers", "birthdays", "private", "bookings", "large numbers"],
)
def test_a_table_with_no_past_of_its_own_has_no_periods_and_no_note(table):
    found = measured(table)
    assert (found.periods, found.notes) == (None, ())


def test_a_partition_has_no_periods():
    march = {"2024-03": (NOW.replace(month=3, day=1), NOW.replace(day=1))}
    assert profile_partitions(ORDERS, "zeit", march)["2024-03"].periods is None


@pytest.mark.parametrize(
    ("policy", "why"),
    [
        ({"time_column": "zeti"}, "no such column"),
        ({"time_column": "zeit", "private": "zeit"}, "it is private"),
        ({"time_column": "land"}, "no times"),
        ({"time_column": "leer"}, "no dates"),
        ({"time_column": "spaeter"}, "in the future"),
    ],
)
def test_a_time_column_that_cannot_be_used_gives_one_note(policy, why):
    found = measured(before(leer=None, spaeter=ORDERS.zeit + 999 * DAY), **policy)
    [note] = found.notes
    assert (found.periods, found.rows) == (None, ROWS)
    assert f"{policy['time_column']!r} can't be used, so the table is judged whole" in note and why in note


@pytest.mark.parametrize("zone", ["Europe/London", "Europe/Berlin", "America/Los_Angeles", "Pacific/Auckland"])
def test_local_midnights_keep_their_dates_across_a_clock_change(zone):
    days = pd.date_range("2024-02-01", "2024-04-09", tz=zone)
    periods = measured(pd.DataFrame({"tag": days, "umsatz": 1.5})).periods
    assert by_day(periods) == dict.fromkeys(days.date, 1)
    assert periods.is_summary and not periods.has_clock
