"""Windows, short lists, totals and sparse feeds are ordinary, with no setting."""

from datetime import timedelta

import polars as pl
import pytest

from tests.detection.batches import failures
from tests.detection.shop import ON, Builds, day, some, until, without

AMOUNT = pl.col("amount")


def last(days, number):
    return until(number).filter(ON.ge(day(number - days)))


def month_so_far(number, lag=1):
    return until(number).filter(ON.ge((day(number) - timedelta(days=lag)).replace(day=1)))


SHAPES = {
    "the last 28 days": lambda number: last(28, number),
    "the month so far": month_so_far,
    "the month so far, empty on the first": lambda number: month_so_far(number, 0),
    "the top 20": lambda number: (
        last(7, number).group_by(item=(pl.col("order_id") % 97).cast(str)).agg(AMOUNT.sum()).top_k(20, by="amount")
    ),
    "the 20 largest orders": lambda number: last(30, number).top_k(20, by="amount"),
    "a list of 0 to 6 rows": lambda number: last(2, number).top_k([4, 2, 0, 6, 0, 0, 1][number % 7], by="amount"),
    "one row of totals": lambda number: month_so_far(number).select(as_of=ON.max(), total=AMOUNT.sum(), n=pl.len()),
    "closed on Saturdays": lambda number: without(ON.dt.weekday().eq(6))(until(number)),
    "two sign-ups a day": lambda number: until(number).filter(some(0.012) & ~ON.is_between(day(7), day(8))),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_case_77_a_shape_passes_across_a_months_end(shape):
    assert Builds(SHAPES[shape], count=17).number == 17


def test_a_bad_day_fails_just_after_the_months_reset():
    builds = Builds(month_so_far, count=14)
    assert failures(builds.check(without(ON.eq(day(13)) & some(0.8)))) == {"volume"}


def test_a_short_list_fails_when_it_floods_and_totals_when_they_vanish():
    assert failures(Builds(SHAPES["a list of 0 to 6 rows"], count=7).check(lambda _: last(2, 7))) == {"volume"}
    assert failures(Builds(SHAPES["one row of totals"], count=4).check(lambda table: table.clear())) == {"volume"}


def test_a_sparse_feed_fails_once_its_silence_is_too_long():
    builds = Builds(lambda number: until(number).filter(some(0.012) & ON.lt(day(1))), count=4)
    assert [each.rule for _ in range(10) for each in builds.record().anomalies][-1:] == ["missing"]
