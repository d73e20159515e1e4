"""Lays the asset graph out from left to right, one connected part after another."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from statistics import fmean

from ..records.alerts.graph import Graph
from .labels import distinct_labels

NODE_HEIGHT, _ROW, _GAP = 46, 62, 40
_PAGE_WIDTH = 1110
_ICON_WIDTH, _LETTER_WIDTH = 44, 7.8
_MIN_LETTERS, _MAX_LETTERS = 18, 30
"""The room for a name. All boxes have that of the longest, within these bounds."""
_STATE_LETTERS = 9
"""The room that the state takes from the key's prefix, on a line whose letters are smaller."""

Cells = dict[str, tuple[int, float]]
"""Each asset's column and row."""


@dataclass(frozen=True)
class Layout:
    width: int
    height: int
    node_width: int
    corners: dict[str, tuple[int, int]]
    labels: dict[str, tuple[str, str]]
    """Each asset's name and its key's prefix, shortened so that no two assets look alike."""
    edges: list[tuple[str, str, str]]
    """The parent, the child and the SVG path of each edge."""


def layout(graph: Graph, shown: Collection[str]) -> Layout:
    """Lays out the `shown` assets. Connected parts come in the order of their first asset in `shown`."""
    kept = set(shown)
    part = Graph({asset: [p for p in graph.parents[asset] if p in kept and p != asset] for asset in shown})
    split = {asset: asset.rpartition("/")[::2] for asset in shown}
    longest = max((max(len(name), len(prefix) + _STATE_LETTERS) for prefix, name in split.values()), default=0)
    letters = min(max(longest, _MIN_LETTERS), _MAX_LETTERS)
    names = distinct_labels({name for _, name in split.values()}, letters)
    prefixes = distinct_labels({prefix for prefix, _ in split.values()}, letters - _STATE_LETTERS)
    node = round(_ICON_WIDTH + letters * _LETTER_WIDTH)
    parts = [_arrange(part, assets) for assets in _connected_parts(part)]
    cells = _side_by_side(parts, (_PAGE_WIDTH + _GAP) // (node + _GAP))
    corners = {asset: (column * (node + _GAP), round(row * _ROW)) for asset, (column, row) in cells.items()}
    return Layout(
        width=max((x + node for x, _ in corners.values()), default=0),
        height=max((y + _ROW for _, y in corners.values()), default=0),
        node_width=node,
        corners=corners,
        labels={asset: (names[name], prefixes[prefix]) for asset, (prefix, name) in split.items()},
        edges=[(p, child, _path(corners[p], corners[child], node)) for child in shown for p in part.parents[child]],
    )


def _connected_parts(graph: Graph) -> Iterator[list[str]]:
    both_ways = Graph({asset: [*graph.parents[asset], *graph.children[asset]] for asset in graph.parents})
    seen: set[str] = set()
    for asset in graph.parents:
        if asset not in seen:
            part = [asset, *both_ways.upstream(asset)]
            seen.update(part)
            yield part


def _columns(graph: Graph, assets: list[str]) -> list[list[str]]:
    """Assigns columns, so that each asset stands right of its parents, and a source just left of its first child."""
    depth: dict[str, int] = {}
    for asset in _parents_first({asset: list(graph.parents[asset]) for asset in assets}):
        depth[asset] = 1 + max((depth.get(parent, -1) for parent in graph.parents[asset]), default=-1)
    columns: list[list[str]] = [[] for _ in range(max(depth.values()) + 1)]
    for asset in assets:
        if not graph.parents[asset]:
            depth[asset] = min((depth[child] for child in graph.children[asset]), default=1) - 1
        columns[depth[asset]].append(asset)
    return columns


def _parents_first(parents: dict[str, list[str]]) -> list[str]:
    """Orders the assets. Observed edges may close a cycle, and then one edge of it is ignored."""
    while True:
        try:
            return list(TopologicalSorter(parents).static_order())
        except CycleError as error:
            parent, child, *_ = error.args[1]
            parents[child].remove(parent)


def _arrange(graph: Graph, assets: list[str]) -> Cells:
    """Places the assets of one connected part, moving each level with its neighbours so that few edges cross."""
    columns = _columns(graph, assets)
    rows = {asset: float(row) for column in columns for row, asset in enumerate(column)}
    forward, back = (graph.parents, columns), (graph.children, columns[::-1])
    for neighbours, sweep in (forward, back, forward, back, forward):
        for column in sweep:
            wanted = {a: fmean([rows[n] for n in neighbours[a]] or [rows[a]]) for a in column}
            rows.update(_without_overlap(wanted))
    height = max(map(len, columns))
    cells = {}
    top = min(rows.values())
    for position, column in enumerate(columns):
        lowest = float(height)
        for above, asset in reversed(list(enumerate(sorted(column, key=rows.__getitem__)))):
            lowest = max(above, min(round(rows[asset] - top), lowest - 1))
            cells[asset] = (position, lowest)
    return cells


def _without_overlap(wanted: dict[str, float]) -> dict[str, float]:
    """Moves one column's assets at least a row apart, keeping their order and their mean position."""
    rows, last = {}, float("-inf")
    for asset in sorted(wanted, key=wanted.__getitem__):
        rows[asset] = last = max(wanted[asset], last + 1)
    shift = fmean([rows[asset] - wanted[asset] for asset in rows] or [0])
    return {asset: row - shift for asset, row in rows.items()}


def _side_by_side(parts: list[Cells], columns: int) -> Cells:
    """Places the connected parts on the page, with small ones side by side."""
    cells: Cells = {}
    left, top, bottom = 0, 0.0, 0.0
    for part in parts:
        width = 1 + max(column for column, _ in part.values())
        if left and left + width > columns:
            left, top = 0, bottom
        cells.update({asset: (left + column, top + row) for asset, (column, row) in part.items()})
        left += width
        bottom = max(bottom, top + 1 + max(row for _, row in part.values()))
    return cells


def _path(parent: tuple[int, int], child: tuple[int, int], width: int) -> str:
    start, end = (parent[0] + width, parent[1] + NODE_HEIGHT // 2), (child[0], child[1] + NODE_HEIGHT // 2)
    if end[0] - start[0] == _GAP:
        return f"M{start[0]} {start[1]}{_bend(_GAP, end[1] - start[1])}"
    # A longer edge runs between two rows, so that it doesn't seem to touch the assets that it passes.
    lane = end[1] + (_ROW // 2 if start[1] >= end[1] else -_ROW // 2)
    return f"M{start[0]} {start[1]}{_bend(_GAP, lane - start[1])}H{end[0] - _GAP}{_bend(_GAP, end[1] - lane)}"


def _bend(across: int, down: int) -> str:
    return f"c{across // 2} 0 {across // 2} {down} {across} {down}"
