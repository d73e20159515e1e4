"""The channel that keeps DataHub's view of each asset's checks, and of each model's verdict."""

from collections.abc import Iterable, Mapping, Sequence
from importlib.util import find_spec
from typing import TYPE_CHECKING, Annotated, Self

from pydantic import Field, StringConstraints, model_validator

from ...channels.channel import ChannelOptions
from ...channels.errors import DeliveryError, Refused, RetryLater
from ...channels.http import SecretUrl
from ...channels.secrets import Setting, redact, reveal, without_urls
from ...records.judgement import Judgement
from ...records.wording import cause

if TYPE_CHECKING:
    from datahub.ingestion.graph.client import DataHubGraph

DatasetUrn = Annotated[str, StringConstraints(pattern=r"^urn:li:dataset:\(urn:li:dataPlatform:.+,.+,[A-Z_]+\)$")]


class DataHub(ChannelOptions):
    """Writes checks as assertions, and a model's verdict as a tag, an incident and a document."""

    url: SecretUrl
    token: Setting | None = Field(default=None, repr=False)
    env: Annotated[str, StringConstraints(to_upper=True)] = "PROD"
    urns: Mapping[str, DatasetUrn] = {}
    edit_description: bool = False

    @model_validator(mode="after")
    def _need_the_extra(self) -> Self:
        if find_spec("datahub") is None:
            raise ImportError("The DataHub channel needs an extra: pip install 'sentinel-dagster[datahub]'")
        return self

    def record(self, judgements: Sequence[Judgement]) -> None:
        from datahub.configuration.common import ConfigurationError, OperationalError
        from datahub.ingestion.graph.client import DataHubGraph
        from datahub.ingestion.graph.config import DatahubClientConfig
        from datahub.metadata.schema_classes import FabricTypeClass
        from requests import RequestException

        if not hasattr(FabricTypeClass, self.env):
            raise Refused(f"DataHub has no environment {self.env!r}: PROD, DEV and QA are some that it has")
        token = reveal(self.token)
        # The sensor retries across ticks. The client's own back-off would outlast one.
        config = DatahubClientConfig(
            server=reveal(self.url), token=token, timeout_sec=self.timeout, retry_max_times=0, openapi_ingestion=False
        )
        try:
            with DataHubGraph(config) as graph:
                if not judgements:
                    graph.exists(self._urn("sentinel/outbox"))
                for judgement in judgements:
                    self._write(graph, judgement)
        except (OperationalError, ConfigurationError, RequestException) as error:
            raise _delivery_error(error, token) from None

    def _write(self, graph: "DataHubGraph", judgement: Judgement) -> None:
        from .datahub_assertions import assertion_proposals
        from .datahub_verdicts import verdict_proposals

        dataset = self._urn(judgement.asset)
        verdict = verdict_proposals(graph, dataset, judgement, edit_description=self.edit_description)
        graph.emit_mcps([*assertion_proposals(dataset, judgement), *verdict])

    def _urn(self, asset: str) -> str:
        """By default the name that DataHub's own Dagster plugin gives the asset."""
        from datahub.emitter.mce_builder import make_dataset_urn

        return self.urns.get(asset) or make_dataset_urn("dagster", asset.replace("/", "."), self.env)

    def _address(self) -> Iterable[str]:
        return [self.url, self.env]


def _delivery_error(error: Exception, token: str) -> DeliveryError:
    response = getattr(error.__cause__ or error, "response", None)
    if response is None:
        return RetryLater(f"could not reach DataHub ({type(error.__cause__ or error).__name__})")
    reason = f"DataHub answered {response.status_code}: {without_urls(redact(cause(error), [token]))}"
    return RetryLater(reason) if response.status_code in (408, 429) or response.status_code >= 500 else Refused(reason)
