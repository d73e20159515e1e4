"""`sentinel impact`."""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import click
from rich.text import Text

from ...records.alerts.consumers import ExternalConsumer
from ...records.wording import counted, listed
from ..options import CodeLocation, json_option, open_instance, project_options
from ..terminal import show, show_json, table, text

_DEEPEST_INDENT = 100


@click.command()
@click.argument("key")
@click.option("--upstream/--downstream", help="What it depends on, or (the default) what depends on it.")
@project_options
@json_option
def command(key: str, upstream: bool, location: CodeLocation, as_json: bool) -> None:
    """Show every asset below or above one, with its owners.

    With DAGSTER_HOME set, observed lineage counts too. With a DataHub channel, so do its dashboards and models.
    """
    from ...orchestration.actions.impact import impact

    project = location.project()
    result = impact(open_instance() if os.environ.get("DAGSTER_HOME") else None, project, key, upstream=upstream)
    if as_json:
        show_json(result)
        return
    labels = {entry.asset: _label(entry.asset, entry.owners, entry.via, entry.observed) for entry in result.assets}
    labels[result.asset] = _label(result.asset, project.graph.owners.get(result.asset, ()), (), False)
    for guides, name in _tree(result.asset, {entry.asset: entry.via for entry in result.assets}):
        show(text(guides, "dim") + labels[name])
    show("", f"{counted(len(result.assets), 'asset')} {result.direction}.")
    show_consumers(result.consumers)
    show(*result.notes)


def show_consumers(consumers: Sequence[ExternalConsumer]) -> None:
    if consumers:
        rows = ((each.name, each.kind, each.platform or "", ", ".join(each.owners)) for each in consumers)
        show("", table("Downstream, beyond Dagster", "Kind", "Platform", "Owners", rows=rows))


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


def _label(name: str, owners: Sequence[str], via: Sequence[str], observed: bool) -> Text:
    notes = [
        listed(owners),
        f"also via {listed(via[1:], 3)}" if via[1:] else "",
        "observed, not declared" if observed else "",
    ]
    said = "; ".join(filter(None, notes))
    return text(name, "not dim") + text(f"  {said}" if said else "", "dim")
