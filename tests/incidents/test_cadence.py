"""What is late, for the rhythms that real pipelines have."""

import random
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from sentinel_dagster.incidents.cadence import DAY, HOUR, MINUTE, WEEK, cadence_of

ZONE = ZoneInfo("Europe/Berlin")


def timetable(days, hours, weekdays=range(7), jitter=2 * MINUTE, burst=1):
    """From 4 March, and so across a change of the clocks."""
    rng = random.Random(1)
    dates = (datetime(2024, 3, 4, tzinfo=ZONE) + timedelta(days=day) for day in range(days))
    turns = [
        (date + timedelta(hours=hour)).timestamp() for date in dates if date.weekday() in weekdays for hour in hours
    ]
    return sorted(turn + rng.uniform(0, jitter) + part * MINUTE for turn in turns for part in range(burst))


def cadence(arrivals, **more):
    """As the sensor sees them: 200 at a time."""
    return cadence_of(arrivals[-200:], lambda moment: [at for at in arrivals if at >= moment][:200], **more)


def false_alarms(arrivals, after):
    rhythms = (
        (cadence(arrivals[:n]), arrivals[n]) for n in range(1, len(arrivals)) if arrivals[n] > arrivals[0] + after
    )
    return sum(found is not None and found.deadline < arrival for found, arrival in rhythms)


TIMETABLES = {
    "hourly": (timetable(30, range(24)), 0, 1.5 * HOUR),
    "daily": (timetable(60, [6]), 0, 28 * HOUR),
    "daily, give or take an hour": (timetable(60, [6], jitter=2 * HOUR), 0, 30 * HOUR),
    "twice a day, unevenly": (timetable(40, [6, 14]), 0, 19 * HOUR),
    "weekdays": (timetable(59, [6], range(5)), 0, 28 * HOUR),
    "office hours": (timetable(31, range(9, 18), range(5)), 8 * DAY, 28 * HOUR),
    "hourly on weekdays": (timetable(31, range(24), range(5)), 8 * DAY, 1.5 * HOUR),
    "three days a week": (timetable(87, [6], (0, 2, 4)), 0, 56 * HOUR),
    "twenty partitions a day": (timetable(30, [6], burst=20), 0, 28 * HOUR),
    "weekly": (timetable(120, [6], [0]), 0, 8 * DAY),
}


@pytest.mark.parametrize("name", TIMETABLES)
def test_a_timetable_that_is_kept_is_never_late_and_one_that_stops_soon_is(name):
    arrivals, learning, patience = TIMETABLES[name]
    assert false_alarms(arrivals, after=learning) == 0
    assert cadence(arrivals).deadline - arrivals[-1] < patience


def test_the_first_of_each_month_is_a_rhythm():
    arrivals = [datetime(2023 + month // 12, month % 12 + 1, 1, tzinfo=ZONE).timestamp() for month in range(24)]
    assert false_alarms(arrivals, after=0) == 0
    assert cadence(arrivals).deadline - arrivals[-1] < 36 * DAY


def test_under_15_minutes_is_never_late():
    arrivals = [minute * MINUTE for minute in range(100)]
    assert cadence(arrivals).deadline == arrivals[-1] + 16 * MINUTE


def test_five_arrivals_make_no_rhythm():
    assert [cadence([day * DAY for day in range(count)]) is None for count in (0, 1, 5, 6)] == [True, True, True, False]


def test_arrivals_at_random_are_hardly_ever_called_late():
    rng = random.Random(2)
    streams = [sorted(rng.uniform(0, 4 * WEEK) for _ in range(50)) for _ in range(40)]
    assert sum(false_alarms(arrivals, after=0) for arrivals in streams) <= 0.002 * 40 * 50


def test_one_outage_does_not_teach_patience():
    arrivals = [day * DAY for day in range(30) if day not in (10, 11, 12)]
    assert cadence(arrivals).deadline - arrivals[-1] < 28 * HOUR


def test_a_run_by_hand_stands_in_for_the_turn_that_was_missed():
    arrivals = [day * DAY for day in range(10)]
    assert cadence(arrivals, by_hand=10 * DAY + HOUR).expected == 11 * DAY
    assert cadence(arrivals, by_hand=9 * DAY + HOUR).expected == 10 * DAY


def test_a_run_by_hand_does_not_shorten_the_usual_pause():
    arrivals = [day * DAY + hour * HOUR for day in range(4) for hour in (3, 6)]
    assert cadence(arrivals, by_hand=3 * DAY + 10.5 * HOUR).expected == 4 * DAY + 3 * HOUR
