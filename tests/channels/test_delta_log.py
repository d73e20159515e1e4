"""The anomaly table, on disk and on S3."""

import json
import re
from datetime import UTC, datetime, timedelta

import dagster as dg
import duckdb
import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

from sentinel_dagster import DeltaLog
from sentinel_dagster.channels.errors import Refused, RetryLater
from sentinel_dagster.records.finding import Finding
from sentinel_dagster.records.judgement import Judgement
from tests.channels.samples import AWKWARD, anomaly
from tests.support.s3 import SECRET_KEY, s3_server

START = datetime(2013, 2, 8, 5, 0, 0, 123456, tzinfo=UTC)
PASSED = Finding(check="volume", rule="drop", status="pass", message="Fine.")
NULLS = anomaly(metric="null_rate", value=0.51, expected=0.02, high=0.06).finding
SLIGHT = anomaly(AWKWARD, severity="LOW", column=AWKWARD).finding


def judgement(day, *findings, start=START):
    return Judgement(asset="bronze/flights", at=start + timedelta(days=day), findings=findings, storage_id=day)


def rows(uri, options=None):
    return DeltaTable(uri, storage_options=options).to_pyarrow_dataset().to_table().sort_by("batch_at").to_pylist()


def test_each_anomaly_is_appended_once_however_often_it_is_delivered(tmp_path):
    log = DeltaLog(uri=tmp_path / "anomalies")
    first, second = judgement(0, PASSED, NULLS, SLIGHT), judgement(1, NULLS, NULLS)
    for delivery in ([first, first], [first], [first, second], [second], [judgement(2, PASSED)]):
        log.record(delivery)

    logged = rows(log.uri)
    assert sorted((row["batch_at"].day, row["severity"]) for row in logged) == [
        (8, "HIGH"),
        (8, "LOW"),
        (9, "HIGH"),
        (9, "HIGH"),
    ]
    assert AWKWARD in {row["column_name"] for row in logged}


def test_a_table_of_the_first_format_takes_new_rows_and_no_repeat(tmp_path, request):
    stored = json.loads((request.config.rootpath / "tests/fixtures/delta_log_v1.json").read_text())
    types = {"timestamp": pa.timestamp("us", "UTC"), "string": pa.string(), "double": pa.float64(), "int": pa.int32()}
    write_deltalake(tmp_path, pa.table({name: pa.array([v]).cast(types[kind]) for name, (kind, v) in stored.items()}))

    DeltaLog(uri=tmp_path).record([judgement(0, NULLS), judgement(1, NULLS)])

    old, new = rows(tmp_path)
    assert {name for name in old if old[name] != new[name]} == {"id", "batch_at", "logged_at"}


def test_a_least_severity_holds_back_the_rest(tmp_path):
    DeltaLog(uri=tmp_path, min_severity="MEDIUM").record([judgement(0, NULLS, SLIGHT)])

    assert [row["severity"] for row in rows(tmp_path)] == ["HIGH"]


def test_the_test_alert_creates_the_table_and_adds_no_row(tmp_path):
    DeltaLog(uri=tmp_path / "new" / "anomalies").record([])

    assert rows(tmp_path / "new" / "anomalies") == []


def test_somebody_elses_table_is_left_alone(tmp_path):
    write_deltalake(tmp_path, pa.table({"id": ["order-1"]}))
    with pytest.raises(Refused, match="holds something else"):
        DeltaLog(uri=tmp_path).record([judgement(0, NULLS)])

    assert DeltaTable(tmp_path).version() == 0


def test_on_s3_it_appends_once_and_an_error_holds_no_secret(monkeypatch):
    monkeypatch.setenv("LOG_SECRET", SECRET_KEY)
    with s3_server() as s3:
        options = {**s3.delta_options, "AWS_SECRET_ACCESS_KEY": dg.EnvVar("LOG_SECRET")}
        log = DeltaLog(uri=f"s3://{s3.bucket}/anomalies", storage_options=options)
        log.record([judgement(0, NULLS)])
        log.record([judgement(0, NULLS), judgement(1, NULLS)])
        assert len(rows(log.uri, s3.delta_options)) == 2

        with pytest.raises(RetryLater, match="could not write the Delta table") as caught:
            DeltaLog(uri="s3://no-such-bucket/anomalies", storage_options=options).record([])
    assert SECRET_KEY not in str(caught.value)


def test_the_sql_in_the_docs_runs(tmp_path, request):
    recently = datetime.now(UTC) - timedelta(days=3)
    DeltaLog(uri=tmp_path).record([judgement(day, NULLS, SLIGHT, start=recently) for day in range(3)])
    database = duckdb.connect()
    database.register("anomalies", DeltaTable(tmp_path).to_pyarrow_dataset().to_table())
    queries = re.findall(r"```sql\n(.*?)```", (request.config.rootpath / "docs/channels.md").read_text(), re.DOTALL)

    (noisiest,) = (database.sql(query).to_arrow_table().to_pylist() for query in queries)
    assert [(row["asset"], row["batches"], row["serious"]) for row in noisiest] == [("bronze/flights", 3, 3)]
