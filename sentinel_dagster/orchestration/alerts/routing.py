"""Which assets each channel is for."""

import warnings
from dataclasses import replace
from functools import lru_cache

from ...channels.channel import Route, routes
from ...records.finding import Severity
from ...records.wording import suggestion
from ..definitions.policies import selector
from ..definitions.project import Project


@lru_cache(maxsize=8)
def project_routes(project: Project) -> list[Route]:
    """The project's channels, each with the assets that it is for."""
    found = routes(project.settings.channels)
    read_by_people = any(route.digests for route in found)

    def resolved(route: Route) -> Route:
        by_default = route.digests or not read_by_people
        summaries = not route.records and (by_default if route.summaries is None else route.summaries)
        return replace(route, assets=_assets(route, project), summaries=summaries)

    return [resolved(route) for route in found]


def min_tracked_severity(project: Project) -> Severity:
    """The least severity that opens an incident: MEDIUM, unless somebody wants to hear of less."""
    wanted = [each.min_severity for each in project_routes(project) if not each.records]
    return min(Severity.MEDIUM, project.settings.min_severity, *filter(None, wanted))


def _assets(route: Route, project: Project) -> set[str] | None:
    assets = None if route.selection is None else set(selector(project.assets, project.specs)(route.selection))
    if not route.owners:
        return assets
    owned = {asset for owner in route.owners for asset in _owned_by(owner, route, project)}
    return owned if assets is None else owned & assets


def _owned_by(owner: str, route: Route, project: Project) -> list[str]:
    owners = project.graph.owners
    owned = [asset for asset, names in owners.items() if owner.casefold() in map(str.casefold, names)]
    if not owned:
        known = {name for names in owners.values() for name in names}
        # No error: one list of channels may serve several code locations.
        hint = suggestion(owner, known)
        warnings.warn(f"The channel {route.id} is for {owner!r}, who owns no asset here.{hint}", stacklevel=1)
    return owned
