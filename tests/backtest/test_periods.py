"""Every row lands in exactly one period, by the right calendar."""

from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sentinel_dagster.backtest.periods import row_times, split
from sentinel_dagster.csv_files.reader import FileTable


def numbered(table):
    return FileTable(table, pl.int_range(1, table.height + 1, eager=True))


def sizes(values, period="day", zone=None, time_format=None, **days):
    table = pl.DataFrame({"Order Date": values})
    periods = split(table, row_times(numbered(table), "order_date", time_format, zone), period, **days)
    return {start.isoformat(): batch.height for start, batch in periods.tables.items()}


def test_unsorted_rows_are_cut_by_day_with_empty_days_between(caplog):
    days = [date(2024, 3, 3), None, date(2024, 3, 1), date(2024, 3, 3)]
    assert list(sizes(days).values()) == [1, 0, 2]
    assert "Left out 1 row with no 'Order Date'" in caplog.text


def test_a_zone_moves_the_days_of_instants_but_not_of_wall_clock_times():
    assert sizes([datetime(2024, 3, 2, 1, tzinfo=UTC)], zone="America/New_York") == {"2024-03-01T00:00:00-05:00": 1}
    assert sizes([datetime(2024, 3, 2, 1)], zone="America/New_York") == {"2024-03-02T00:00:00-05:00": 1}


def test_the_hour_that_autumn_repeats_is_two_batches():
    hours = [datetime(2024, 11, 3, hour, 30, tzinfo=UTC) for hour in range(4, 8)]
    assert list(sizes(hours, "hour", "America/New_York").values()) == [1, 1, 1, 1]


@pytest.mark.parametrize("is_named", [True, False])
@pytest.mark.parametrize(
    ("zone", "day", "hour"),
    [
        ("America/New_York", datetime(2024, 11, 3), 1),
        ("Europe/Berlin", datetime(2024, 10, 27), 2),
        ("Europe/Berlin", datetime(2024, 3, 31), None),
    ],
)
def test_local_times_give_no_double_and_no_empty_hour_when_the_clocks_change(zone, day, hour, is_named, caplog):
    instants = (day.replace(tzinfo=UTC) + timedelta(minutes=10 * n) for n in range(-72, 72))
    local = [at.astimezone(ZoneInfo(zone)).replace(tzinfo=None) for at in instants]
    assert set(sizes(local, "hour", zone if is_named else None).values()) == {6}
    assert hour is None or f"Left out the hour of {day:%Y-%m-%d} 0{hour}:00" in caplog.text


def test_an_hour_that_only_could_be_a_change_of_clocks_is_judged():
    hours = [datetime(2024, 11, 3, hour, 30) for hour in range(4)]
    assert list(sizes(hours, "hour").values()) == [1, 1, 1, 1]
    zoned = [datetime(2024, 11, 3, hour, 30, tzinfo=UTC) for hour in (4, 5, 7)]
    assert list(sizes(zoned, "hour", "America/New_York").values()) == [1, 1, 0, 1]


@pytest.mark.parametrize(("period", "first_sizes"), [("day", [0] * 10 + [1]), ("week", [0, 4, 7])])
def test_since_inside_a_gap_keeps_the_empty_periods_from_it(period, first_sizes):
    days = [date(2024, 1, 1) + timedelta(days=n) for n in (*range(10), *range(24, 49))]
    assert list(sizes(days, period, since=date(2024, 1, 15)).values())[: len(first_sizes)] == first_sizes


@pytest.mark.parametrize("before", [[], [date(1970, 1, 1)]], ids=["no row", "a placeholder"])
def test_since_before_the_tables_start_invents_no_gap(before):
    assert len(sizes([*before, date(2024, 3, 1), date(2024, 3, 2)], since=date(2024, 1, 1))) == 2


@given(
    st.lists(st.integers(0, 24 * 60 * 12), min_size=1),
    st.sampled_from(["hour", "day"]),
    st.sampled_from([("America/Sao_Paulo", 10, 10), ("Europe/Paris", 10, 25), ("Asia/Kathmandu", 1, 1)]),
)
def test_no_row_is_lost_around_a_change_of_clocks(minutes, period, where):
    zone, month, day = where
    start = datetime(2017, month, day, tzinfo=UTC)
    assert sum(sizes([start + timedelta(minutes=n) for n in minutes], period, zone).values()) == len(minutes)


def test_a_stub_of_a_week_at_either_end_is_left_out(caplog):
    days = [date(2024, 3, 1) + timedelta(days=n) for n in range(26)]
    assert list(sizes(days, "week").values()) == [7, 7, 7]
    assert "the week of 2024-03-25: the table covers 2 days" in caplog.text


@pytest.mark.parametrize(
    ("period", "until", "last_sizes"),
    [
        ("hour", date(2024, 2, 1), [0] * 47),
        ("day", date(2024, 2, 3), [1, 0, 0, 0]),
        ("week", date(2024, 2, 14), [3, 0, 0]),
    ],
)
def test_until_inside_a_gap_keeps_the_empty_periods_up_to_it(period, until, last_sizes):
    days = [date(2024, 1, 1) + timedelta(days=n) for n in (*range(31), 70)]
    found = list(sizes(days, period, "Europe/Paris", until=until).values())
    assert found[-len(last_sizes) :] == last_sizes
    assert len(found) == {"hour": 32 * 24, "day": 34, "week": 7}[period]


def test_until_after_the_tables_end_invents_no_gap_and_says_so(caplog):
    assert len(sizes([date(2024, 3, 1), date(2024, 3, 2)], until=date(2024, 4, 1))) == 2
    assert "The table ends on 2024-03-02" in caplog.text


def test_a_month_that_an_option_cuts_is_left_out_however_little_it_loses(caplog):
    days = [date(2024, 1, 1) + timedelta(days=n) for n in range(182)]
    assert list(sizes(days, "month", since=date(2024, 1, 2), until=date(2024, 5, 30)).values()) == [29, 31, 30]
    assert "the month of 2024-05-01, which --until cuts in two" in caplog.text


def test_a_period_too_short_for_the_table_is_pointed_out(caplog):
    assert len(sizes([date(2024, 3, 1), date(2024, 3, 8)])) == 8
    assert "6 of 8 days have no rows. Would a longer --period fit?" in caplog.text


def test_monthly_snapshots_keep_their_first_and_last():
    assert list(sizes([date(2024, month, 15) for month in range(1, 5)], "month").values()) == [1, 1, 1, 1]


@pytest.mark.parametrize(
    ("value", "time_format"), [(20240313, None), ("2024-03-13", None), (1710324000, "%s"), ("13|03|2024", "%d|%m|%Y")]
)
def test_times_held_as_numbers_or_text_are_read(value, time_format):
    assert sizes([value], time_format=time_format) == {"2024-03-13T00:00:00+00:00": 1}


def test_a_placeholder_date_is_refused_and_can_be_cut_off():
    days = [date(2024, 3, 1), date(9999, 12, 31)]
    with pytest.raises(ValueError, match=r"to 9999-12-31.*--since and --until"):
        sizes(days)
    assert len(sizes(days, until=date(2025, 1, 1))) == 1


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (["2024-03-01", "soon"], {}, "Row 2 of 'Order Date' holds 'soon'"),
        (["01/02/2024"], {}, "day or the month first"),
        ([45352], {}, "serial numbers"),
        ([None], {}, "is empty"),
        ([], {}, "no rows"),
        ([[1]], {}, "not times"),
        (["2024-03-01"], {"zone": "Mars/Base"}, "no time zone"),
        (["2024-03-01"], {"since": date(2025, 1, 1)}, "runs from 2024-03-01"),
    ],
)
def test_unusable_times_are_refused_with_their_cause(values, options, message):
    with pytest.raises(ValueError, match=message):
        sizes(values, **options)


def test_of_two_time_columns_none_is_guessed():
    table = pl.DataFrame({"made": [date(2024, 3, 1)], "sent": [date(2024, 3, 2)]})
    with pytest.raises(ValueError, match=r"--time-column.*'made' and 'sent'"):
        row_times(numbered(table), None, None, None)
