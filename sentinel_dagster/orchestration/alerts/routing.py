"""Works out which channels are in use, and which assets each of them hears of."""

import warnings
from dataclasses import replace
from functools import lru_cache

from ...channels.channel import Route, is_branch_deployment, routes
from ...records.finding import Severity
from ...records.wording import suggestion
from ..definitions.policies import selector
from ..definitions.project import Project


def project_routes(project: Project) -> list[Route]:
    """Gives the channels in use, each with its assets. A branch deployment uses only those with `on_branches`."""
    return _routes(project, is_branch_deployment())


@lru_cache(maxsize=8)
def _routes(project: Project, on_branch: bool) -> list[Route]:
    found = routes(project.settings.channels)
    read_by_people = any(route.digests and (route.on_branches or not on_branch) for route in found)

    def resolved(route: Route) -> Route:
        by_default = route.digests or not read_by_people
        summaries = not route.records and (by_default if route.summaries is None else route.summaries)
        return replace(route, assets=_assets(route, project), summaries=summaries)

    # Every channel is resolved, so that a pull request's misspelt selection fails before it is merged.
    return [route for route in map(resolved, found) if route.on_branches or not on_branch]


def min_tracked_severity(project: Project) -> Severity:
    """Gives the least severity that opens an incident: MEDIUM, unless some channel wants to hear of less."""
    wanted = [each.min_severity for each in project_routes(project) if not each.records]
    return min(Severity.MEDIUM, project.settings.min_severity, *filter(None, wanted))


def _assets(route: Route, project: Project) -> set[str] | None:
    assets = None if route.selection is None else set(selector(project.assets, project.specs)(route.selection))
    if route.owners:
        owned = {asset for owner in route.owners for asset in _owned_by(owner, route, project)}
        assets = owned if assets is None else owned & assets
    if assets is None:
        return None
    # A source has no owner or group of its own, so its faults concern whoever has a model that reads it.
    return assets | {source for source, readers in project.source_readers.items() if not assets.isdisjoint(readers)}


def _owned_by(owner: str, route: Route, project: Project) -> list[str]:
    owners = project.graph.owners
    owned = [asset for asset, names in owners.items() if owner.casefold() in map(str.casefold, names)]
    if not owned:
        known = {name for names in owners.values() for name in names}
        # No error: one list of channels may serve several code locations.
        hint = suggestion(owner, known)
        warnings.warn(f"The channel {route.id} is for {owner!r}, who owns no asset here.{hint}", stacklevel=1)
    return owned
