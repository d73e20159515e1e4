"""Exports the learned keys, references and totals of a dbt project as dbt tests."""

import re
import zlib
from collections.abc import Iterable
from pathlib import Path

import dagster as dg

from ...records.relations import Key, Total
from ...relations.dbt_tests import HEADER, dbt_test
from ...relations.learned import learned_in
from ..definitions.project import Project
from ..store.recent import last_scanned


def learned_tests(instance: dg.DagsterInstance, project: Project, assets: Iterable[str]) -> dict[str, str]:
    """Gives the SQL of a test, by its name, for each rule that an asset's newest scan was held to and passed."""
    tests, nodes = {}, project.dbt_nodes
    for asset in (name for name in assets if name in nodes and name in project.policies):
        batch = last_scanned(instance, project.key(asset))
        for kind, _, _, rule in learned_in(batch) if batch else ():
            parent = None if rule is None or isinstance(rule, Key) else nodes.get(rule.parent)
            if isinstance(rule, Key) and project.specs[asset].partitions_def:
                continue  # It holds within each partition, and a test reads them all.
            if rule and (sql := dbt_test(rule, nodes[asset].properties, parent.properties if parent else None)):
                columns = [rule.column or "rows"] if isinstance(rule, Total) else rule.columns
                name = re.sub(r"\W+", "_", "_".join(["sentinel", kind, asset, *columns]), flags=re.ASCII)[:120]
                tests[f"{name}_{zlib.crc32(sql.encode()):x}" if name in tests else name] = sql
    return tests


def write_tests(tests: dict[str, str], folder: Path) -> list[Path]:
    """Writes each test to a file. It replaces those that it wrote before, and refuses to overwrite anything else."""
    paths = {folder / f"{name}.sql": sql for name, sql in tests.items()}
    for path in paths:
        if path.exists() and not path.read_bytes().startswith(HEADER.encode()):
            raise ValueError(f"{path} holds something else than an earlier export. Choose another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    for path, sql in paths.items():
        path.write_text(sql)
    return list(paths)
