"""What only the webserver knows: the address of a page, and the assets of other code locations."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import quote, urlsplit

import requests

from ....channels.errors import Refused
from ....channels.secrets import reveal
from ....records.graph import Graph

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
    """By asset."""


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
    """Without the login that the URL may hold: links go to everyone. `deployment_at` reports a bad setting."""
    with suppress(Refused, ValueError):
        parts = urlsplit(reveal(webserver_url))
        return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl().rstrip("/") or None
    return None


def page_of(webserver_url: str | None, key_path: list[str], check: str | None) -> str | None:
    if not (home := home_page(webserver_url)):
        return None
    page = "/".join([home, "assets", *(quote(part, safe="") for part in key_path)])
    return page if check is None else f"{page}?view=checks&checkDetail={quote(check, safe='')}"
