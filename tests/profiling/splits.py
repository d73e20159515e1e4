"""Ways in which a column names partitions, with the rows that each partition should get."""

from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

BERLIN = ZoneInfo("Europe/Berlin")
# The clocks go forward on the 31st. The keys are in no order.
DAYS = {
    "2024-03-31": (datetime(2024, 3, 31, tzinfo=BERLIN), datetime(2024, 4, 1, tzinfo=BERLIN)),
    "2024-03-28": (datetime(2024, 3, 28, tzinfo=BERLIN), datetime(2024, 3, 29, tzinfo=BERLIN)),
    "2024-03-30": (datetime(2024, 3, 30, tzinfo=BERLIN), datetime(2024, 3, 31, tzinfo=BERLIN)),
}
_MOMENTS = [datetime(2024, 3, 30, 23), datetime(2024, 3, 31, 22), datetime(2024, 3, 31), datetime(2024, 3, 29, 12)]
_INSTANTS = [moment.replace(tzinfo=UTC) for moment in _MOMENTS]


def _days(values, on_30th, on_31st):
    return {"c": [*values, None]}, "c", DAYS, {"2024-03-28": 0, "2024-03-30": on_30th, "2024-03-31": on_31st}


def _late_days(values, on_30th, on_31st):
    starts = [datetime(2024, month, day, 4, 30, tzinfo=BERLIN) for month, day in [(3, 30), (3, 31), (4, 1)]]
    return (
        {"c": values},
        "c",
        {"30th": tuple(starts[:2]), "31st": tuple(starts[1:])},
        {"30th": on_30th, "31st": on_31st},
    )


SPLITS = {
    "instants": _days(_INSTANTS, 0, 2),
    "wall clock": _days(_MOMENTS, 1, 2),
    "dates": _days([date(2024, 3, 30), date(2024, 3, 31), date(2024, 3, 31), date(2024, 4, 1)], 1, 2),
    "keys as text": _days(["2024-03-30", "2024-03-31", "soon"], 1, 1),
    "instants as text": _days([moment.isoformat() for moment in _INSTANTS], 0, 2),
    "dates as numbers": _days([20240330, 20240330, 5], 2, 0),
    "dates of days that start at 04:30": _late_days([date(2024, 3, 30), date(2024, 3, 31), date(2024, 3, 31)], 1, 2),
    "such dates as midnights": _late_days([datetime(2024, 3, 30), datetime(2024, 3, 31), datetime(2024, 4, 1)], 1, 1),
    "such dates as text": _late_days(["2024-03-30", "2024-03-31", "2024-03-31"], 1, 2),
    "times of such days": _late_days([datetime(2024, 3, 31), datetime(2024, 3, 31, 4), datetime(2024, 4, 1, 1)], 2, 1),
    "another letter case": ({"SHOP": ["a", "b", "a"]}, '"shop"', {"a": "a"}, {"a": 2}),
    "static": ({"c": ["o'x", "b", "b", "c", None]}, "c", {"o'x": "o'x", "b": "b"}, {"o'x": 1, "b": 2}),
    "static numbers": ({"c": [1, 7, 7, None]}, "c", {"1": "1", "007": "007"}, {"1": 1, "007": 2}),
    "none at all": ({"c": ["x"]}, "c", {"a": "a"}, {"a": 0}),
    "two dimensions": (
        {"day": [date(2024, 3, 30), date(2024, 3, 30), date(2024, 3, 31), date(2024, 3, 31)], "shop": list("abbc")},
        ("day", "shop"),
        {"30|a": (DAYS["2024-03-30"], "a"), "31|b": (DAYS["2024-03-31"], "b")},
        {"30|a": 1, "31|b": 1},
    ),
}
