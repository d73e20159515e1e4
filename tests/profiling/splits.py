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


SPLITS = {
    "instants": _days(_INSTANTS, 0, 2),
    "wall clock": _days(_MOMENTS, 1, 2),
    "dates": _days([date(2024, 3, 30), date(2024, 3, 31), date(2024, 3, 31), date(2024, 4, 1)], 1, 2),
    "keys as text": _days(["2024-03-30", "2024-03-31", "soon"], 1, 1),
    "instants as text": _days([moment.isoformat() for moment in _INSTANTS], 0, 2),
    "dates as numbers": _days([20240330, 20240330, 5], 2, 0),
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
