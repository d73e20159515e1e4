"""Splitting one table among the partitions of a range."""

import pandas as pd
import pyarrow as pa
import pytest

from sentinel_dagster import Policy, profile
from sentinel_dagster.profiling import profile_partitions
from tests.profiling.engines import ENGINES
from tests.profiling.splits import DAYS, SPLITS


@pytest.mark.parametrize("engine", ["pandas", "polars", "polars lazy", "arrow", "parquet", "delta"])
@pytest.mark.parametrize("columns, column, parts, expected", SPLITS.values(), ids=SPLITS)
def test_each_row_goes_to_its_partition(engine, columns, column, parts, expected, tmp_path):
    profiles = profile_partitions(ENGINES[engine](pa.table(columns), tmp_path), column, parts)
    assert {key: each.rows for key, each in profiles.items()} == expected


@pytest.mark.parametrize("engine", ["pandas", "arrow"])
def test_a_part_is_profiled_as_if_it_came_alone(engine):
    table = pd.DataFrame({"shop": ["a", "b"] * 20, "id": [1, 1, 2, 3] * 10, "x": [1.5, None, 2, 3, 4] * 8})
    policy = Policy(key="id", segment_by="id")
    profiles = profile_partitions(ENGINES[engine](pa.table(table), None), "shop", {"a": "a", "b": "b"}, policy=policy)
    sums = {"columns": {"__all__": {"zeros", "abs_sum"}}}  # Only a whole table is appended to, and needs them.
    assert {shop: each.model_dump(exclude=sums) for shop, each in profiles.items()} == {
        shop: profile(rows, policy=policy).model_dump(exclude=sums) for shop, rows in table.groupby("shop")
    }


def test_a_missing_partition_column_lists_the_columns():
    with pytest.raises(ValueError, match=r"no partition column 'day'.*Its columns are date and x"):
        profile_partitions(pd.DataFrame({"date": [1], "x": [1]}), "day", DAYS)
