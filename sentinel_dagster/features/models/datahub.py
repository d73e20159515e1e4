"""Defines the channel that writes checks and verdicts to DataHub, and reads its lineage."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any, Self
from urllib.parse import quote

import requests
from pydantic import Field, StringConstraints, model_validator

from ...channels.channel import ChannelOptions
from ...channels.errors import DeliveryError, Refused, RetryLater
from ...channels.http import SecretUrl
from ...channels.secrets import Setting, redact, reveal, without_urls
from ...records.alerts.consumers import Consumers, ExternalConsumer
from ...records.heavy_imports import require
from ...records.judgement import Judgement
from ...records.wording import cause

MAX_SEARCHES = 20
"""The most assets below which DataHub is asked to search in one request."""

DatasetUrn = Annotated[str, StringConstraints(pattern=r"^urn:li:dataset:\(urn:li:dataPlatform:.+,.+,[A-Z_]+\)$")]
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


class DataHub(ChannelOptions):
    """Writes checks as assertions, and a model's verdict as a tag, an incident and a document.

    Alerts, `sentinel impact` and `sentinel preflight` list the dashboards and models that it knows downstream.

    Args:
        url: Of DataHub's metadata service, such as `https://datahub.example.com/api/gms`.
        token: An access token, best given as a `dg.EnvVar`.
        env: The environment in the assets' URNs.
        urns: Another dataset URN for an asset key, such as that of its physical table.
        edit_description: Keep one line with the verdict in a model's description.
    """

    url: SecretUrl
    token: Setting | None = Field(default=None, repr=False)
    env: Annotated[str, StringConstraints(to_upper=True)] = "PROD"
    urns: Mapping[str, DatasetUrn] = {}
    edit_description: bool = False

    @model_validator(mode="after")
    def _need_the_extra(self) -> Self:
        require("datahub", extra="datahub")
        return self

    def record(self, judgements: Sequence[Judgement]) -> None:
        from datahub.configuration.common import ConfigurationError, OperationalError
        from datahub.ingestion.graph.client import DataHubGraph
        from datahub.ingestion.graph.config import DatahubClientConfig
        from datahub.metadata.schema_classes import FabricTypeClass

        from .datahub_proposals import proposals

        if not hasattr(FabricTypeClass, self.env):
            raise Refused(f"DataHub has no environment {self.env!r}: PROD, DEV and QA are some that it has")
        token = reveal(self.token)
        # The sensor retries across ticks. The client's own back-off would outlast one.
        config = DatahubClientConfig(
            server=reveal(self.url), token=token, timeout_sec=self.timeout, retry_max_times=0, openapi_ingestion=False
        )
        try:
            with DataHubGraph(config) as graph:
                # Unlike the reading of its version, this fails with a status.
                graph.exists(self._urn("sentinel/outbox"))
                for judgement in judgements:
                    graph.emit_mcps(proposals(graph, self._urn(judgement.asset), judgement, self.edit_description))
        except (OperationalError, ConfigurationError, requests.RequestException) as error:
            raise _delivery_error(error, token) from None

    def consumers(self, assets: Sequence[str]) -> Consumers:

        # Dashboards mostly hang on physical tables, so the assets that name one go before the others.
        asked = [*assets[:1], *sorted(assets[1:], key=lambda asset: asset not in self.urns)][:MAX_SEARCHES]
        token = reveal(self.token)
        try:
            below = consumers_below(reveal(self.url), token, [self._urn(asset) for asset in asked], self.timeout)
        except requests.RequestException as error:
            raise _delivery_error(error, token) from None
        if len(asked) == len(assets):
            return below
        gap = f"The search in DataHub was cut short: it started from {len(asked)} of {len(assets):,} assets."
        return Consumers(found=below.found, gaps=(*below.gaps, gap))

    def _urn(self, asset: str) -> str:
        """Gives the asset's URN, which by default is the one that DataHub's own Dagster plugin gives it."""
        name = asset.lower() if os.environ.get("DATAHUB_DATASET_URN_TO_LOWER") == "true" else asset
        name = re.sub("[,()␟]", lambda reserved: quote(reserved[0]), name.replace("/", "."))
        return self.urns.get(asset) or f"urn:li:dataset:(urn:li:dataPlatform:dagster,{name},{self.env})"

    def _address(self) -> Iterable[str]:
        return [self.url, self.env]


def _delivery_error(error: Exception, token: str) -> DeliveryError:
    response = getattr(error.__cause__ or error, "response", None)
    if response is None:
        return RetryLater(f"could not reach DataHub ({type(error.__cause__ or error).__name__})")
    reason = f"DataHub answered {response.status_code}: {without_urls(redact(cause(error), [token]))}"
    return RetryLater(reason) if response.status_code in (408, 429) or response.status_code >= 500 else Refused(reason)


def consumers_below(server: str, token: str, urns: Sequence[str], timeout: float) -> Consumers:
    """Asks DataHub's GraphQL API, in one request, for the dashboards and models at any depth below some datasets."""
    # DataHub's own client isn't used: its import alone takes over half the time that an alert waits for the answer.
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
    """Writes a DataHub owner as Dagster does: an e-mail address, or "team:name"."""
    if "name" in owner:
        return f"team:{owner['name']}"
    return str((owner.get("properties") or {}).get("email") or owner["urn"].removeprefix("urn:li:corpuser:"))
