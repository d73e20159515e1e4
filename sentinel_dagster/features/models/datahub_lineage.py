"""Asks DataHub's GraphQL API which dashboards and models are downstream of some datasets.

It doesn't use DataHub's client, whose import alone takes over half the time that an alert waits for the answer.
"""

from collections.abc import Sequence
from typing import Any

import requests

from ...channels.errors import Refused
from ...records.alerts.consumers import Consumers, ExternalConsumer

MAX_CONSUMERS = 100

_FRAGMENTS = """
fragment owners on Ownership {
  owners { owner { ... on CorpUser { urn properties { email } } ... on CorpGroup { urn name } } }
}
fragment found on SearchAcrossLineageResults {
  total
  searchResults { entity {
    urn
    ... on Dashboard { properties { name externalUrl } platform { name } ownership { ...owners } }
    ... on MLModel { name platform { name } ownership { ...owners } }
  } }
}"""


def consumers_below(server: str, token: str, urns: Sequence[str], timeout: float) -> Consumers:
    """Sends one request, with a search for each URN. DataHub follows its lineage to any depth."""
    search = {"direction": "DOWNSTREAM", "types": ["DASHBOARD", "MLMODEL"], "query": "*", "count": MAX_CONSUMERS}
    variables = {f"s{n}": {"urn": urn, **search} for n, urn in enumerate(urns)}
    declared = " ".join(f"${name}: SearchAcrossLineageInput!" for name in variables)
    fields = " ".join(f"{name}: searchAcrossLineage(input: ${name}) {{ ...found }}" for name in variables)
    response = requests.post(
        f"{server.rstrip('/')}/api/graphql",
        json={"query": f"query sentinelConsumers({declared}) {{ {fields} }} {_FRAGMENTS}", "variables": variables},
        headers={"Authorization": f"Bearer {token}"} if token else {},
        timeout=timeout,
    )
    response.raise_for_status()
    reply = response.json()
    answers = [answer for answer in (reply.get("data") or {}).values() if answer]
    if not answers:
        raise Refused("DataHub could not run the search, and its log says why")
    entities = {result["entity"]["urn"]: result["entity"] for answer in answers for result in answer["searchResults"]}
    gaps = ["DataHub answered only in part, so it may know more dashboards and models."] if reply.get("errors") else []
    if len(entities) > MAX_CONSUMERS or any(answer["total"] > len(answer["searchResults"]) for answer in answers):
        gaps.append(f"DataHub knows more dashboards and models: the search was cut short at {MAX_CONSUMERS}.")
    return Consumers(found=tuple(map(_consumer, entities.values()))[:MAX_CONSUMERS], gaps=tuple(gaps))


def _consumer(entity: dict[str, Any]) -> ExternalConsumer:
    properties = entity.get("properties") or {}
    owners = (entry["owner"] for entry in (entity.get("ownership") or {}).get("owners") or ())
    return ExternalConsumer(
        id=entity["urn"],
        name=properties.get("name") or entity.get("name") or entity["urn"],
        kind="model" if entity["urn"].startswith("urn:li:mlModel:") else "dashboard",
        platform=(entity.get("platform") or {}).get("name"),
        owners=tuple(dict.fromkeys(map(_owner, owners))),
        url=properties.get("externalUrl"),
    )


def _owner(owner: dict[str, Any]) -> str:
    """As Dagster writes owners."""
    if "name" in owner:
        return f"team:{owner['name']}"
    return str((owner.get("properties") or {}).get("email") or owner["urn"].removeprefix("urn:li:corpuser:"))
