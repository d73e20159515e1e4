"""The geometry of charts and of the lineage graph, for any input."""

import math
from datetime import timedelta

from hypothesis import given
from hypothesis import strategies as st

from sentinel_dagster.records.alerts.graph import Graph
from sentinel_dagster.report.chart import chart
from sentinel_dagster.report.lineage_layout import layout
from sentinel_dagster.report.series import Point, Series
from tests.report.samples import NOW

NUMBERS = st.floats(-1e299, 1e299)
EDGES = st.sets(st.tuples(st.integers(0, 11), st.integers(0, 11)))


def graph_of(edges):
    return Graph({str(child): [str(above) for above, below in sorted(edges) if below == child] for child in range(12)})


@given(
    st.lists(st.tuples(NUMBERS, st.none() | NUMBERS, st.none() | NUMBERS), min_size=1),
    st.sampled_from(["count", "share", "seconds", "number"]),
)
def test_any_numbers_are_drawn_inside_a_chart_with_few_levels(numbers, unit):
    drawn = chart(Series("x", unit, [Point(NOW + timedelta(days=n), *each) for n, each in enumerate(numbers)]))
    assert 2 <= len(drawn.levels) <= 6
    assert all(0 <= mark.y <= 100 for mark in drawn.marks + drawn.levels)


def test_values_that_differ_only_by_rounding_still_get_an_axis():
    values = [1e17, math.nextafter(1e17, math.inf)]
    drawn = chart(Series("x", "number", [Point(NOW, value) for value in values]))
    assert len({level.label for level in drawn.levels}) == len(drawn.levels) > 1


@given(EDGES)
def test_no_two_assets_share_a_place_even_in_a_cycle(edges):
    graph = graph_of(edges)
    assert len(set(layout(graph, list(graph.parents)).corners.values())) == 12


@given(EDGES)
def test_without_a_cycle_every_edge_points_right(edges):
    graph = graph_of({(above, below) for above, below in edges if above < below})
    drawn = layout(graph, list(graph.parents))
    assert all(drawn.corners[parent][0] < drawn.corners[child][0] for parent, child, _ in drawn.edges)
