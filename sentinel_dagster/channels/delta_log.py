"""Records every anomaly as a row of a Delta table."""

import json
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from hashlib import sha256
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BeforeValidator, Field

from ..records.finding import Severity, anomalies_of
from ..records.heavy_imports import require
from ..records.judgement import Judgement
from ..records.wording import listed
from .channel import ChannelOptions, Timeout
from .errors import DeliveryError, Refused, RetryLater
from .secrets import Setting, redact, reveal
from .wording import one_line

if TYPE_CHECKING:
    from deltalake import DeltaTable

FORMAT = 1
_TEXTS = "asset partition_key run_id check_name rule_name status severity column_name segment message metric"


class DeltaLog(ChannelOptions):
    """Appends each anomaly once, at any severity, to a table that it creates: local, or on s3:// or abfss://."""

    uri: Annotated[Setting, BeforeValidator(lambda uri: os.fspath(uri) if isinstance(uri, os.PathLike) else uri)]
    storage_options: Mapping[str, Setting] = Field(default={}, repr=False)
    timeout: Timeout = 20

    def model_post_init(self, _: Any) -> None:
        require("deltalake", extra="delta")

    def record(self, judgements: Sequence[Judgement]) -> None:
        min_severity, now = self.min_severity or Severity.LOW, datetime.now(UTC)
        rows = {row["id"]: row for judgement in judgements for row in _rows(judgement, min_severity, now)}
        if judgements and not rows:
            return
        options = {name: reveal(value) for name, value in self.storage_options.items()}
        try:
            table = _open(reveal(self.uri), options)
            if rows:
                _insert_new(table, list(rows.values()))
        except DeliveryError:
            raise
        except Exception as error:  # deltalake raises anything from OSError to a bare Exception.
            secrets = [value for value in options.values() if len(value) > len("false")]
            raise RetryLater(f"could not write the Delta table: {one_line(redact(str(error), secrets), 300)}") from None

    def _address(self) -> Iterable[str]:
        return [self.uri]


def _schema() -> Any:
    import pyarrow as pa

    return pa.schema(
        [
            ("id", pa.string()),
            *((name, pa.timestamp("us", "UTC")) for name in ("batch_at", "logged_at")),
            *((name, pa.string()) for name in _TEXTS.split()),
            *((name, pa.float64()) for name in ("observed", "expected", "low", "high")),
            ("format_version", pa.int32()),
        ]
    )


def _open(uri: str, options: dict[str, str]) -> "DeltaTable":
    from deltalake import DeltaTable

    table = DeltaTable.create(uri, _schema(), mode="ignore", storage_options=options)
    present = {field.name for field in table.schema().fields}
    if missing := [name for name in _schema().names if name not in present]:
        raise Refused(f"the Delta table holds something else, as it lacks {listed(missing, 3)}: name a new location")
    return table


def _insert_new(table: "DeltaTable", rows: Sequence[dict[str, Any]]) -> None:
    """Merges rows in by id, so that a repeated delivery adds nothing. The bound on time lets it skip older files."""
    import pyarrow as pa

    earliest = min(row["batch_at"] for row in rows)
    same = f"old.id = new.id AND old.batch_at >= '{earliest.isoformat()}'"
    merge = table.merge(pa.Table.from_pylist(rows, _schema()), same, source_alias="new", target_alias="old")
    merge.when_not_matched_insert_all().execute()


def _rows(judgement: Judgement, min_severity: Severity, now: datetime) -> Iterator[dict[str, Any]]:
    at = judgement.at.astimezone(UTC)
    batch = (judgement.asset, judgement.partition, judgement.run_id, judgement.storage_id, at.isoformat())
    seen: Counter[tuple[str | None, ...]] = Counter()
    for finding in anomalies_of(judgement.findings):
        subject = (finding.check, finding.rule, finding.column, finding.segment)
        seen[subject] += 1
        if (finding.severity or Severity.LOW) >= min_severity:
            yield {
                "id": sha256(json.dumps([batch, subject, seen[subject]]).encode()).hexdigest()[:32],
                "batch_at": at,
                "logged_at": now,
                "asset": judgement.asset,
                "partition_key": judgement.partition,
                "run_id": judgement.run_id,
                "check_name": finding.check,
                "rule_name": finding.rule,
                "status": finding.status,
                "severity": finding.severity,
                "column_name": finding.column,
                "segment": finding.segment,
                "message": finding.message,
                "metric": finding.metric,
                "observed": finding.value,
                "expected": finding.expected,
                "low": finding.low,
                "high": finding.high,
                "format_version": FORMAT,
            }
