"""Builds links into the Dagster UI, and asks the webserver for the assets of other code locations."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import quote, urlsplit

import requests
import yaml

from ....channels.errors import Refused
from ....channels.secrets import reveal
from ....incidents.check_event import LATE
from ....records.alerts.graph import Graph
from ....records.settings.checks import CHECK_PREFIX
from ...definitions.project import Project

_TIMEOUT = 5
_QUERY = """{ assetNodes {
  assetKey { path }
  dependencyKeys { path }
  owners { ... on UserAssetOwner { email } ... on TeamAssetOwner { team } }
  repository { location { name } }
} }"""


@dataclass(frozen=True)
class Deployment:
    graph: Graph
    locations: Mapping[str, str]
    """The code location of each asset."""


def deployment_at(webserver_url: str) -> Deployment:
    reply = requests.post(f"{reveal(webserver_url).rstrip('/')}/graphql", json={"query": _QUERY}, timeout=_TIMEOUT)
    reply.raise_for_status()
    nodes = {"/".join(node["assetKey"]["path"]): node for node in reply.json()["data"]["assetNodes"]}
    graph = Graph(
        parents={asset: ["/".join(key["path"]) for key in node["dependencyKeys"]] for asset, node in nodes.items()},
        owners={asset: [o.get("email") or f"team:{o['team']}" for o in n["owners"]] for asset, n in nodes.items()},
    )
    return Deployment(graph, {asset: node["repository"]["location"]["name"] for asset, node in nodes.items()})


def home_page(webserver_url: str | None) -> str | None:
    """Gives the webserver's address without its login, since links go to everyone, or None if it is unusable."""
    with suppress(Refused, ValueError):
        parts = urlsplit(reveal(webserver_url))
        return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl().rstrip("/") or None
    return None


def accept_link(project: Project, state_name: str, options: Mapping[str, str]) -> str:
    """Gives the Launchpad of the job sentinel_accept, filled in, as a link on the page of sentinel/incidents."""
    location, _, repository = state_name.rpartition("/")
    home, place = home_page(project.settings.webserver_url) or "../..", quote(f"{repository}@{location}", safe="@")
    config = yaml.safe_dump({"ops": {"sentinel_accept_change": {"config": dict(options)}}}, sort_keys=False)
    return f"{home}/locations/{place}/jobs/sentinel_accept/playground/setup?config={quote(config, safe='')}"


def link_to(project: Project, asset: str, check: str | None, *, otherwise: str | None = None) -> str | None:
    """Gives the address of an asset's page, or of one of its checks. `otherwise` replaces an unknown "…/assets"."""
    home = home_page(project.settings.webserver_url)
    if not (assets := f"{home}/assets" if home else otherwise):
        return None
    page = "/".join([assets, *(quote(part, safe="") for part in project.key(asset).path)])
    is_ours = (check or "").startswith(CHECK_PREFIX)
    if check is None or check == CHECK_PREFIX + LATE or (is_ours and asset in project.undeclared):
        return page  # Dagster's Checks tab has no such check.
    return f"{page}?view=checks&checkDetail={quote(check, safe='')}"
