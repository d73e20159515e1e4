"""Defines `sentinel impact`, which draws the assets below or above one."""

import os
from collections.abc import Sequence

import click
from rich.console import Console
from rich.text import Text
from rich.tree import Tree

from ...records.alerts.consumers import ExternalConsumer
from ...records.wording import counted, listed
from ..options import CodeLocation, json_option, open_instance, project_options
from ..terminal import show, show_json, table, text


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
    tree = Tree(_label(result.asset, project.graph.owners.get(result.asset, ()), (), False), guide_style="dim")
    branches = {result.asset: tree}
    for each in result.assets:  # Each comes once, under its shortest way from the root.
        branches[each.asset] = branches[each.via[0]].add(_label(each.asset, each.owners, each.via, each.observed))
    # A deep branch would otherwise leave no room for its label.
    Console(width=1000 + 4 * max((each.distance for each in result.assets), default=0)).print(tree)
    show("", f"{counted(len(result.assets), 'asset')} {result.direction}.")
    show_consumers(result.consumers)
    show(*result.notes)


def show_consumers(consumers: Sequence[ExternalConsumer]) -> None:
    if consumers:
        rows = ((each.name, each.kind, each.platform or "", ", ".join(each.owners)) for each in consumers)
        show("", table("Downstream, beyond Dagster", "Kind", "Platform", "Owners", rows=rows))


def _label(name: str, owners: Sequence[str], via: Sequence[str], observed: bool) -> Text:
    notes = [
        listed(owners),
        f"also via {listed(via[1:], 3)}" if via[1:] else "",
        "observed, not declared" if observed else "",
    ]
    said = "; ".join(filter(None, notes))
    return text(name, "not dim") + text(f"  {said}" if said else "", "dim")
