"""What only the webserver knows: the address of a page, and the assets of other code locations."""

from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import quote

import requests

from ...records.graph import Graph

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
    reply = requests.post(f"{webserver_url.rstrip('/')}/graphql", json={"query": _QUERY}, timeout=_TIMEOUT)
    reply.raise_for_status()
    nodes = {"/".join(node["assetKey"]["path"]): node for node in reply.json()["data"]["assetNodes"]}
    graph = Graph(
        parents={asset: ["/".join(key["path"]) for key in node["dependencyKeys"]] for asset, node in nodes.items()},
        owners={asset: [o.get("email") or f"team:{o['team']}" for o in n["owners"]] for asset, n in nodes.items()},
    )
    return Deployment(graph, {asset: node["repository"]["location"]["name"] for asset, node in nodes.items()})


def page_of(webserver_url: str | None, key_path: list[str], check: str | None) -> str | None:
    if not webserver_url:
        return None
    page = "/".join([webserver_url.rstrip("/"), "assets", *(quote(part, safe="") for part in key_path)])
    return page if check is None else f"{page}?view=checks&checkDetail={quote(check, safe='')}"
