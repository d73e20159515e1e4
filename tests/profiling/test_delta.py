"""Delta tables, including those whose log misleads."""

import base64
import json
import math
import struct
import sys
from datetime import date

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

from sentinel_dagster import Policy, profile
from sentinel_dagster.profiling import is_table, profile_partitions
from tests.profiling.splits import DAYS

COUNTS_ONLY = Policy(skip=["duplicates", "distribution"])
either_way = pytest.mark.parametrize("policy", [Policy(), COUNTS_ONLY], ids=["scan", "log"])


def nulls(result):
    return {name: column.nulls for name, column in result.columns.items()}


def edit_log(folder, version, edit):
    log = folder / f"_delta_log/{version:020}.json"
    actions = [json.loads(line) for line in log.read_text().splitlines()]
    for action in actions:
        edit(action)
    log.write_text("\n".join(map(json.dumps, actions)))


def deletion_vector(rows):
    """Inline: a portable 64-bit Roaring bitmap of one array container, in Z85."""
    bitmap = struct.pack(f"<IQIIIHHI{len(rows)}H", 1681511377, 1, 0, 12346, 1, 0, len(rows) - 1, 16, *rows)
    digits, lower = "0123456789", "abcdefghijklmnopqrstuvwxyz"
    z85 = str.maketrans(
        digits + lower.upper() + lower + "!#$%&()*+-;<=>?@^_`{|}~",
        digits + lower + lower.upper() + ".-:+=^!/*?&<>()[]{}@%$#",
    )
    text = base64.b85encode(bitmap, pad=True).decode().translate(z85)
    return {"storageType": "i", "pathOrInlineDv": text, "sizeInBytes": len(bitmap), "cardinality": len(rows)}


@either_way
def test_rows_that_a_deletion_vector_deleted_are_gone(tmp_path, policy):
    table = pa.table({"n": [None if n % 10 == 0 else n for n in range(100)]})
    write_deltalake(tmp_path, table, configuration={"delta.enableDeletionVectors": "true"})
    edit_log(tmp_path, 0, lambda action: action.get("add", {}).update(deletionVector=deletion_vector(range(40))))
    result = profile(tmp_path, policy=policy)
    assert (result.rows, nulls(result)) == (60, {"n": 6})


def require(folder, *features, widened_to=None):
    def edit(action):
        if "protocol" in action:
            action["protocol"] = {"minReaderVersion": 3, "minWriterVersion": 7}
            action["protocol"] |= {"readerFeatures": features, "writerFeatures": features}
        if "metaData" in action and widened_to:
            schema = json.loads(action["metaData"]["schemaString"])
            field = schema["fields"][0]
            field["metadata"] = {"delta.typeChanges": [{"fromType": field["type"], "toType": widened_to}]}
            field["type"] = widened_to
            action["metaData"]["schemaString"] = json.dumps(schema)

    edit_log(folder, 0, edit)


@pytest.mark.parametrize("feature", ["v2Checkpoint", "vacuumProtocolCheck"])
def test_features_that_databricks_switches_on_are_read(tmp_path, feature):
    write_deltalake(tmp_path, pa.table({"n": [1, None, 3, 5]}))
    require(tmp_path, feature, "deletionVectors")
    edit_log(tmp_path, 0, lambda action: action.get("add", {}).update(deletionVector=deletion_vector([0])))
    result = profile(tmp_path)
    assert (result.rows, nulls(result), result.columns["n"].summary.magnitude) == (3, {"n": 1}, 0.6)


@pytest.mark.parametrize(
    "stored, wider",
    [
        (pa.int32(), "long"),
        (pa.float32(), "double"),
        (pa.int32(), "double"),
        (pa.int32(), "decimal(12,2)"),
        (pa.decimal128(22, 2), "decimal(26,4)"),
    ],
)
def test_files_from_before_a_type_was_widened_are_read(tmp_path, stored, wider):
    write_deltalake(tmp_path, pa.table({"n": pa.array([1, None, 3]).cast(stored)}))
    require(tmp_path, "typeWidening", widened_to=wider)
    assert profile(tmp_path).columns["n"].summary.magnitude == 0.2


@either_way
def test_widened_types_with_deletion_vectors_are_refused_by_name(tmp_path, policy):
    write_deltalake(tmp_path, pa.table({"n": [1]}))
    require(tmp_path, "typeWidening", "deletionVectors")
    with pytest.raises(ValueError, match="type widening together with deletion vectors"):
        profile(tmp_path, policy=policy)


@either_way
def test_a_file_without_statistics_is_counted(tmp_path, policy):
    for _ in range(2):
        write_deltalake(tmp_path, pa.table({"n": [1, None]}), mode="append")
    edit_log(tmp_path, 1, lambda action: action.get("add", {}).pop("stats", None))
    result = profile(tmp_path, policy=policy)
    assert (result.rows, nulls(result)) == (4, {"n": 2})


@either_way
def test_columns_past_the_32nd_are_counted(tmp_path, policy):
    write_deltalake(tmp_path, pa.table({f"c{n}": [None] * n + [1] * (50 - n) for n in range(40)}))
    assert list(nulls(profile(tmp_path, policy=policy)).items()) == [(f"c{n}", n) for n in range(40)]


@either_way
def test_columns_that_the_log_miscounts_are_counted(tmp_path, policy):
    columns = {"x": [math.nan, 1], "list": [None, [1]], "pair": [None, {"a": 1}], "raw": [None, b""], "p": [None, "a"]}
    write_deltalake(tmp_path, pa.table(columns), partition_by="p")
    write_deltalake(tmp_path, pa.table({**columns, "later": [1, 2]}), mode="append", schema_mode="merge")
    assert nulls(profile(tmp_path, policy=policy)) == dict.fromkeys([*columns, "later"], 2)


def test_no_data_file_is_read_where_the_log_is_enough(tmp_path):
    days = [date(2024, 3, 30), date(2024, 3, 30), date(2024, 3, 31)]
    write_deltalake(tmp_path, table := pa.table({"day": days, "n": [1, None, 3], "s": list("abc")}), partition_by="day")
    for file in tmp_path.glob("*/*.parquet"):
        file.unlink()
    assert profile(tmp_path, policy=COUNTS_ONLY) == profile(table, policy=COUNTS_ONLY)
    assert profile_partitions(tmp_path, "day", DAYS, policy=COUNTS_ONLY) == profile_partitions(
        table, "day", DAYS, policy=COUNTS_ONLY
    )


@pytest.mark.parametrize("spelt", [date.fromisoformat, str])
@pytest.mark.parametrize("configuration", [{}, {"delta.columnMapping.mode": "name"}], ids=["plain", "mapped"])
def test_only_the_partition_concerned_is_scanned(tmp_path, spelt, configuration):
    table = pa.table({"day": [spelt("2024-03-30"), spelt("2024-03-01")], "the n": [1.5, 2.5]})
    write_deltalake(tmp_path, table, partition_by="day", configuration=configuration)
    files = pa.table(DeltaTable(tmp_path).get_add_actions(flatten=True)).to_pylist()
    (tmp_path / next(file["path"] for file in files if spelt("2024-03-01") in file.values())).unlink()
    assert profile_partitions(tmp_path, "day", DAYS)["2024-03-30"].columns["the n"].summary.magnitude == 0.2


@either_way
def test_a_table_object_is_read_at_its_version(tmp_path, policy):
    write_deltalake(tmp_path, pa.table({"n": [1, 2]}))
    DeltaTable(tmp_path).delete()
    assert is_table(DeltaTable(tmp_path)) and is_table(tmp_path)
    assert [profile(DeltaTable(tmp_path, version=version), policy=policy).rows for version in (0, 1)] == [2, 0]


def test_without_the_extra_the_error_names_it(tmp_path, monkeypatch):
    write_deltalake(tmp_path, pa.table({"n": [1]}))
    monkeypatch.setitem(sys.modules, "deltalake", None)
    with pytest.raises(ImportError, match=r"sentinel-dagster\[delta\]"):
        profile(tmp_path)
