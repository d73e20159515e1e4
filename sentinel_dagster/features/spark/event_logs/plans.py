"""Finds the tables and paths in a query plan. A plan quotes SQL literals, so nothing else of it is kept."""

import re
from collections.abc import Iterable, Iterator

from .application import Dataset, Query

Operator = tuple[str, str]
"""A plan node's name, and the text that describes it."""

_NAME = r"(?:[\w$-]|`[^`\n]{1,255}`|\"[^\"\n]{1,255}\"|\.){1,1000}"
_PATH = r"\w{1,20}:/.{0,4096}?"

_SCANNED_TABLE = re.compile(
    rf"(?:Scan JDBCRelation\((?={_NAME}\))|Scan JDBC v1 Relation from v2 scan |BatchScan |(?:File|Photon)?Scan "
    rf"(?!ExistingRDD)\w+ )({_NAME})(?:\).*| ?)"
)
_LOCATION = re.compile(r"Location: \w+ ?(?:\((\d{1,9}) paths\))?\[([^\]\n]{0,65536}?)(\]|\.\.\.)")

_FIRST_TABLE = re.compile(r"(?P<table>`[^`\n]{1,255}`(?:\.`[^`\n]{1,255}`){0,3})")
_V2_TABLE = re.compile(rf"(?:Write\(table=|JDBCTable\()(?P<table>{_NAME})")
_WRITERS = [
    (re.compile(command), target)
    for command, target in [
        ("InsertIntoHadoopFsRelationCommand", re.compile(rf"(?P<path>{_PATH}), (?:false|true|\[|Map\()")),
        ("InsertIntoHadoopFsRelationCommand", re.compile(rf", (?:Append|Overwrite), {_FIRST_TABLE.pattern}")),
        (r"SaveAsV1TableCommand|\w*Create\w+TableAsSelectCommand|InsertIntoHiveTable", _FIRST_TABLE),
        ("SaveIntoDataSourceCommand", re.compile(rf"\bdbtable(?:=| -> )(?P<table>{_NAME})", re.IGNORECASE)),
        ("SaveIntoDataSourceCommand", re.compile(r"\bpath(?:=| -> )(?P<path>[^,\])\n]{1,4096})")),
        (r"(?:Atomic)?(?:Create|Replace)TableAsSelect", re.compile(rf"@[0-9a-f]{{1,8}}, (?P<table>{_NAME}),")),
        (r"(?:AppendData|OverwriteByExpression|OverwritePartitionsDynamic|ReplaceData|WriteDelta)\w*", _V2_TABLE),
    ]
]


def query_of(description: str, nodes: Iterable[Operator]) -> Query:
    """Finds what a plan reads and writes, from both its nodes and its description, as each cuts paths short."""
    reads: set[Dataset] = set()
    writes: set[Dataset] = set()
    first_paths: dict[tuple[str, int], int] = {}
    for name, text in (*nodes, *_operators_in(description)):
        if "Scan" not in name:
            writes.update(_written(name, text))
            continue
        table = match[1] if (match := _SCANNED_TABLE.fullmatch(name)) else None
        paths, total = _locations(text)
        reads.update(Dataset.of(table=table, path=path) for path in paths if "/_delta_log" not in path)
        if table and not paths:
            reads.add(Dataset.of(table=table))
        # Further paths beside a partition or a part file are more of the same table.
        if paths and not table and paths[0].endswith(str(Dataset.of(path=paths[0])).rpartition("/")[2]):
            first_paths[paths[0], total] = max(len(paths), first_paths.get((paths[0], total), 0))
    paths_cut = any(listed < total for (_, total), listed in first_paths.items())
    return Query(frozenset(reads), frozenset(writes), paths_cut)


def _operators_in(description: str) -> Iterator[Operator]:
    """Yields the operators in the numbered paragraphs of Spark's formatted plan."""
    for paragraph in re.split(r"\n\(\d+\) ", description)[1:]:
        heading, _, text = paragraph.partition("\n")
        yield heading.partition(" [codegen id")[0], text


def _locations(text: str) -> tuple[list[str], int]:
    """Finds the paths that a scan lists in full, and how many it has in all."""
    match = _LOCATION.search(text)
    if not match:
        return [], 0
    paths = re.split(r", (?=\w+:/|$)", match[2])
    if match[3] == "...":
        paths.pop()
    more = re.match(r" (\d{1,9}) entries", text[match.end() : match.end() + 20])
    return [path for path in paths if path], int(match[1] or len(paths) + int(more[1] if more else 0))


def _written(name: str, text: str) -> Iterator[Dataset]:
    command = name.removeprefix("Execute ").partition(" ")[0]
    found: dict[str, str] = {}
    for commands, target in _WRITERS:
        if commands.fullmatch(command) and (match := target.search(text, endpos=16_384)):
            found |= match.groupdict()
    if found:
        yield Dataset.of(**found)
