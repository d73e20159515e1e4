"""Assets that report where they wrote a file."""

import dagster as dg
import pytest
from deltalake import write_deltalake

import sentinel_dagster as sentinel
from sentinel_dagster.orchestration.capture.stored import files
from tests.support.projects import DAYS, checks, day, measured, monitored, orders, run
from tests.support.s3 import KEY, REGION, SECRET_KEY, s3_server


def reporting(metadata, **options):
    return dg.asset(name="orders", **options)(lambda: dg.MaterializeResult(metadata=metadata))


def newest(instance, **options):
    return sentinel.history(instance, "orders", limit=1, **options)[0].profile


@pytest.mark.parametrize(
    ("name", "write", "metadata"),
    [
        ("a.parquet", lambda rows, path: rows.to_parquet(path), lambda path: {"path": dg.MetadataValue.path(path)}),
        ("a.csv", lambda rows, path: rows.to_csv(path, index=False), lambda path: {"path": str(path)}),
        ("a.csv.gz", lambda rows, path: rows.to_csv(path, index=False), lambda path: {"dagster/uri": f"file://{path}"}),
        ("delta", lambda rows, path: write_deltalake(path, rows), lambda path: {"dagster/uri": str(path)}),
    ],
)
def test_a_reported_file_is_measured(name, write, metadata, tmp_path, memory):
    write(orders(40), tmp_path / name)
    run(monitored(reporting(metadata(tmp_path / name))), memory)
    assert (newest(memory).rows, newest(memory).columns["amount"].type) == (40, "number")


@pytest.mark.parametrize("path", ["model.pkl", "https://127.0.0.1:1/orders.csv", ""])
def test_another_kind_of_path_is_left_alone(path, memory):
    assert measured(run(monitored(reporting({"path": path})), memory)) == {"duration"}


def test_a_reported_file_that_is_missing_is_a_warning(tmp_path, memory):
    result = run(monitored(reporting({"path": str(tmp_path / "gone.csv")})), memory)
    assert result.success and "gone.csv" in checks(result)["volume"].description


def test_a_run_of_many_partitions_splits_one_file_by_its_column(tmp_path, memory):
    orders(5).assign(day=[day(0)] * 3 + [day(1)] * 2).to_parquet(path := tmp_path / "a.parquet")
    asset = reporting({"path": str(path)}, partitions_def=DAYS)
    run(monitored(asset, policy={"partition_column": "day"}), memory, partitions=(day(0), day(1)))
    assert [newest(memory, partition=day(n)).rows for n in (0, 1)] == [3, 2]


def test_files_in_an_object_store(memory, monkeypatch):
    """A folder under dagster/uri is a table only if it holds one."""
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    with s3_server() as s3:
        bodies = {"a.csv": orders(4).to_csv(index=False), "parts/0.parquet": orders(5).to_parquet(), "model/0.bin": "1"}
        bodies["model/data/0.parquet"] = bodies["parts/0.parquet"]
        for key, body in bodies.items():
            s3.client().put_object(Bucket=s3.bucket, Key=key, Body=body)
        options = f"scheme=http&region={REGION}&endpoint_override={s3.endpoint.removeprefix('http://')}"
        found = []
        for name in ("model", "a.csv", "parts"):
            uri = f"s3://{KEY}:{SECRET_KEY}@{s3.bucket}/{name}?{options}"
            run(monitored(reporting({"dagster/uri": uri})), memory)
            found.append((newest(memory).rows, newest(memory).problems))
    assert found == [(None, {}), (4, {}), (5, {})]


def test_large_files_are_read_only_on_request_and_keep_their_reported_count(tmp_path, memory, monkeypatch):
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 100)
    write_deltalake(tmp_path / "delta", orders(40))
    asset = reporting({"dagster/uri": str(tmp_path / "delta"), "dagster/row_count": 41})
    assert "too large" in checks(run(monitored(asset), memory))["volume"].description
    assert newest(memory).rows == 41
    run(monitored(asset, policy={"scan": "full"}), memory)
    assert newest(memory).rows == 40


def test_a_whole_delta_table_is_not_taken_for_one_partition(tmp_path, memory):
    write_deltalake(tmp_path / "delta", orders(40))
    run(
        monitored(reporting({"dagster/uri": str(tmp_path / "delta")}, partitions_def=DAYS)),
        memory,
        partition_key=day(0),
    )
    assert newest(memory).rows is None and "partition_column" in newest(memory).notes[1]


def test_a_folder_of_all_partitions_is_not_taken_for_one(tmp_path, memory):
    orders(5).assign(day=[day(0)] * 3 + [day(1)] * 2).to_parquet(path := tmp_path / "lake", partition_cols=["day"])
    asset = reporting({"path": str(path)}, partitions_def=DAYS)
    run(monitored(asset), memory, partition_key=day(1))
    assert newest(memory).rows is None and "partition_column" in newest(memory).notes[1]
    run(monitored(asset, policy={"partition_column": "day"}), memory, partition_key=day(1))
    assert newest(memory).rows == 2


def test_csv_has_a_lower_limit_since_it_is_held_in_memory(tmp_path, memory, monkeypatch):
    orders(40).to_csv(path := tmp_path / "a.csv")
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 2 * path.stat().st_size)
    run(monitored(reporting({"path": str(path)})), memory)
    assert newest(memory).rows is None and "too large" in newest(memory).notes[0]


def test_an_address_that_cannot_be_parsed_is_not_quoted_with_its_secrets(memory):
    result = run(monitored(reporting({"path": "s3://me:correct-horse@no bucket[/a.parquet?sig=staple"})), memory)
    said = checks(result)["volume"].description
    assert "a.parquet" in said and "correct-horse" not in said and "staple" not in said


def test_case_98_a_csv_column_that_turns_to_text_fails_the_schema(tmp_path, memory):
    path = tmp_path / "a.csv"
    defs = monitored(reporting({"path": str(path)}))

    def schema(amount, fee):
        path.write_text(f'amount,fee\n"{amount}","{fee}"\n7,7\n')
        return checks(run(defs, memory))["schema"]

    assert schema("1520.5", "$1.50").passed and schema("1520.5", "2").passed
    for _ in range(2):
        assert "amount changed type from number to text" in (found := schema("$1,520.50", "$1,000")).description
        assert not found.passed and "fee" not in found.description
    assert schema("1520.5", "$1.50").passed
