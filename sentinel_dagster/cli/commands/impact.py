"""`sentinel impact`."""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import click
from rich.text import Text

from ...records.graph import Graph
from ...records.wording import counted, listed
from ..options import CodeLocation, json_option, open_instance, project_options
from ..terminal import show, show_json, text

_DEEPEST_INDENT = 100


@click.command()
@click.argument("key")
@click.option("--upstream/--downstream", help="What it depends on, or (the default) what depends on it.")
@project_options
@json_option
def command(key: str, upstream: bool, location: CodeLocation, as_json: bool) -> None:
    """Show every asset below or above one, with its owners. With DAGSTER_HOME set, observed lineage counts too."""
    project = location.project()
    asset, declared = project.name(key), project.graph
    graph = declared
    if os.environ.get("DAGSTER_HOME"):
        from ...orchestration.alerts.lineage import Lineage

        graph = Lineage(open_instance(), project).graph

    distances, known = (each.upstream(asset) if upstream else each.downstream(asset) for each in (graph, declared))
    nearer = graph.children if upstream else graph.parents
    via = {name: [n for n in nearer[name] if n != name and (n == asset or n in distances)] for name in distances}
    for names in via.values():
        names.sort(key=lambda name: distances.get(name, 0))
    observed, direction = distances.keys() - known.keys(), "upstream" if upstream else "downstream"
    if as_json:
        entries = [
            {"asset": n, "distance": d, "via": via[n], "owners": graph.owners.get(n, ()), "observed": n in observed}
            for n, d in distances.items()
        ]
        show_json({"asset": asset, "direction": direction, "assets": entries})
        return
    for guides, name in _tree(asset, via):
        show(text(guides, "dim") + _label(name, graph, via.get(name, ()), name in observed))
    show("", f"{counted(len(distances), 'asset')} {direction}.")


def _tree(root: str, via: Mapping[str, Sequence[str]]) -> Iterator[tuple[str, str]]:
    """Each asset once, under its shortest way from the root, with the lines that lead to it."""
    branches = defaultdict(list)
    for name, nearer in via.items():
        branches[nearer[0]].append(name)
    stack = [("", "", root)]
    while stack:
        guides, indent, name = stack.pop()
        yield guides, name
        indent = indent[-_DEEPEST_INDENT:]
        for place, branch in enumerate(reversed(branches[name])):
            stack.append((indent + ("├── " if place else "└── "), indent + ("│   " if place else "    "), branch))


def _label(name: str, graph: Graph, via: Sequence[str], observed: bool) -> Text:
    notes = [
        listed(graph.owners.get(name, ())),
        f"also via {listed(via[1:], 3)}" if via[1:] else "",
        "observed, not declared" if observed else "",
    ]
    said = "; ".join(filter(None, notes))
    return text(name, "not dim") + text(f"  {said}" if said else "", "dim")
