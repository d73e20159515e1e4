"""Normalises the names of tables and paths, so that two spellings of one compare equal."""

import re
from dataclasses import dataclass
from typing import Self

from ....records.wording import without_secrets

FILE_EXTENSION = re.compile(r"\.(parquet|delta|csv|tsv|jsonl?|orc|avro|txt|xml|xlsx)(\.(gz|bz2|zst))?$", re.IGNORECASE)
_PART_OF_A_TABLE = re.compile(r"[^=]+=.*|part-\d.*|.*[*{].*")


@dataclass(frozen=True, slots=True)
class Dataset:
    """What a query reads or writes: a table, a path, or a table with its path."""

    table: str | None = None
    path: str | None = None

    @classmethod
    def of(cls, *, table: str | None = None, path: str | None = None) -> Self:
        return cls(_table_name(table) if table else None, _table_path(path) if path else None)

    @classmethod
    def named(cls, name: str) -> Self:
        """Reads a name that a person gave, such as "bronze.orders", "s3://lake/orders" or "orders.csv"."""
        return cls.of(path=name) if "/" in name or FILE_EXTENSION.search(name) else cls.of(table=name)

    def __str__(self) -> str:
        return self.table or self.path or ""


def _table_name(name: str) -> str:
    return re.sub('[`"]', "", name).strip().lower().removeprefix("spark_catalog.")


def _table_path(path: str) -> str:
    """Cuts a path back to the table's own folder, without partitions, part files and wildcards."""
    path = re.sub(r"^file:/+", "/", re.sub(r"^s3[an]:", "s3:", without_secrets(path)))
    # A partition above a file stays, but its name holds a column's value, which may be private.
    segments = re.sub(r"=[^/]*", "=…", path).rstrip("/").split("/")
    while len(segments) > 1 and _PART_OF_A_TABLE.fullmatch(segments[-1]):
        segments.pop()
    return "/".join(segments) or "/"
