"""Parquet as people leave it on disk."""

from datetime import date

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from sentinel_dagster import profile
from sentinel_dagster.profiling import is_table, profile_partitions
from tests.profiling.splits import DAYS


def write(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path)
    return path


def test_files_whose_schemas_drifted_make_one_table(tmp_path):
    write(tmp_path / "1.parquet", n=[1, 2], note=[None, None])
    write(tmp_path / "2.parquet", n=[2.0, None], note=[None, "x"], added=[None, True])
    (tmp_path / "_SUCCESS").touch()
    (tmp_path / ".1.parquet.crc").write_text("checksum")
    result = profile(tmp_path)
    assert {name: (each.type, each.nulls) for name, each in result.columns.items()} == {
        "n": ("number", 1),
        "note": ("text", 3),
        "added": ("boolean", 3),
    }
    assert (result.duplicates, is_table(tmp_path)) == (1, True)


def test_categorical_and_plain_text_files_make_one_table(tmp_path):
    write(tmp_path / "1.parquet", shop=pa.array(["a"]).dictionary_encode())
    write(tmp_path / "2.parquet", shop=["a"])
    assert profile(tmp_path).duplicates == 1


def test_folder_names_are_columns(tmp_path):
    table = pd.DataFrame({"day": [date(2024, 3, 30), date(2024, 3, 31)], "shop": ["a/b", None], "n": [1, 1]})
    pq.write_to_dataset(pa.table(table), tmp_path, partition_cols=["day", "shop"])
    assert profile(tmp_path).columns == profile(table).columns


def test_a_pattern_picks_files_and_keeps_the_columns_in_folder_names(tmp_path):
    for name in ("shop=a/1.parquet", "shop=b/1.parquet", "shop=b/other.parquet"):
        write(tmp_path / name, n=[1])
    result = profile(f"{tmp_path}/*/1.parquet")
    assert (result.rows, result.duplicates) == (2, 0)


def test_other_partitions_are_not_opened(tmp_path):
    write(tmp_path / "day=2024-03-30/1.parquet", n=[1, 2])
    write(tmp_path / "day=2024-03-01/1.parquet", n=[3]).write_text("half written")
    assert profile_partitions(tmp_path, "day", DAYS)["2024-03-30"].rows == 2


def test_a_partition_with_no_folder_is_empty(tmp_path):
    write(tmp_path / "day=2024-03-01/1.parquet", n=[3])
    assert [each.rows for each in profile_partitions(tmp_path, "day", DAYS).values()] == [0, 0, 0]


def test_a_file_uri_and_a_name_with_brackets_are_read(tmp_path):
    path = write(tmp_path / "a [1].pq", n=[1])
    assert profile(path).rows == profile(path.as_uri()).rows == 1


def test_what_is_not_parquet_is_refused_by_name(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"no file or folder .*absent"):
        profile(tmp_path / "absent")
    with pytest.raises(FileNotFoundError, match="no Parquet files"):
        profile(tmp_path)
    (tmp_path / "orders.parquet").write_text("a,b\n1,2\n")
    with pytest.raises(ValueError, match=r"neither Parquet nor a Delta table.*give a function"):
        profile(tmp_path / "orders.parquet")
    assert not is_table(tmp_path) and not is_table(str(tmp_path / "orders.parquet"))


def test_an_error_leaves_out_a_urls_query(tmp_path):
    with pytest.raises(FileNotFoundError, match="no Parquet files") as error:
        profile(f"{tmp_path.as_uri()}?token=hunter2")
    assert "hunter2" not in str(error.value)


def test_files_that_disagree_name_the_column(tmp_path):
    write(tmp_path / "1.parquet", flag=[1])
    write(tmp_path / "2.parquet", flag=["yes"])
    with pytest.raises(ValueError, match=r"don't make one table.*flag"):
        profile(tmp_path)


def test_a_folder_that_also_holds_other_files_is_no_table(tmp_path):
    write(tmp_path / "weights.parquet", n=[1])
    (tmp_path / "model.json").write_text("{}")
    assert not is_table(tmp_path)
