"""Connects to BigQuery with the key that a resource or an IO manager holds in `gcp_credentials`.

dagster-gcp hands that key over in an environment variable, and refuses to while the variable is set. It is set for as
long as the run's own IO manager is open, so our client is given the key itself.
"""

import base64
import json
from collections.abc import Callable, Mapping
from typing import Any

import dagster as dg

KEY = "gcp_credentials"


def without_key(make: Callable[[dg.InitResourceContext], Any], context: dg.InitResourceContext) -> Any:
    """Makes an IO manager that leaves the environment alone."""
    config = context.resource_config or {}
    return make(context.replace_config({**config, KEY: None}) if config.get(KEY) else context)


def client_with_key(config: Mapping[str, Any] | None, settings: list[Any]) -> Any:
    """Makes the client for a config that has a key. It adds the key to `settings`, so that no error quotes it."""
    if not (config and config.get(KEY)):
        return None
    import google.auth
    from google.cloud import bigquery

    settings.append(config)
    settings.append(key := json.loads(base64.b64decode(config[KEY])))
    credentials, project = google.auth.load_credentials_from_dict(key)  # type: ignore[no-untyped-call]
    project = config.get("project") or project
    return bigquery.Client(project=project, location=config.get("location"), credentials=credentials)
