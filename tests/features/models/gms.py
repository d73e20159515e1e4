"""A loopback stand-in for DataHub's metadata service. It holds aspects, and refuses what DataHub's model refuses."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

import graphql
from datahub.emitter.aspect import ASPECT_MAP, TIMESERIES_ASPECT_MAP
from datahub.emitter.serialization_helper import post_json_transform
from datahub.metadata.schema_classes import KEY_ASPECTS
from datahub.metadata.urns import Urn

TOKEN = "dummy-datahub-token"

SCHEMA = graphql.build_schema("""
type Query { searchAcrossLineage(input: SearchAcrossLineageInput!): SearchAcrossLineageResults }
input SearchAcrossLineageInput {
  urn: String, direction: LineageDirection!, types: [EntityType!], query: String, start: Int, count: Int
}
enum LineageDirection { UPSTREAM DOWNSTREAM }
enum EntityType { DATASET CHART DASHBOARD MLMODEL }
type SearchAcrossLineageResults { total: Int!, searchResults: [SearchAcrossLineageResult!]! }
type SearchAcrossLineageResult { entity: Entity! }
interface Entity { urn: String! }
type Dataset implements Entity { urn: String! }
type Chart implements Entity { urn: String! }
type Dashboard implements Entity {
  urn: String!, properties: DashboardProperties, platform: DataPlatform!, ownership: Ownership
}
type MLModel implements Entity { urn: String!, name: String!, platform: DataPlatform!, ownership: Ownership }
type DashboardProperties { name: String!, externalUrl: String }
type DataPlatform { name: String! }
type Ownership { owners: [Owner!] }
type Owner { owner: OwnerType! }
union OwnerType = CorpUser | CorpGroup
type CorpUser { urn: String!, properties: CorpUserProperties }
type CorpUserProperties { email: String }
type CorpGroup { urn: String!, name: String! }
""")
"""The part of DataHub's GraphQL API that its lineage search needs."""


class Gms:
    def __init__(self, version="v1.7.0"):
        self.version = version
        """Documents came with 1.4, and the severity of an assertion's result with 1.6."""
        self.aspects = {}
        """By (urn, aspect), with the time and the message id too for a time series."""
        self.proposals = []
        self.fault = None
        self.below = {}
        """By URN, the entities one hop downstream, as GraphQL gives them. An exception fails the search."""
        self.searched = []
        self.may_search = threading.Event()
        self.may_search.set()

    def all(self, name):
        return [aspect for key, aspect in self.aspects.items() if key[1] == name]

    def _read(self, path):
        address = urlsplit(path)
        name = parse_qs(address.query)["aspect"][0]
        aspect = self.aspects.get((unquote(address.path.removeprefix("/aspects/")), name))
        if aspect is None:
            return 404, {}
        return 200, {"aspect": {ASPECT_MAP[name].RECORD_SCHEMA.fullname.replace(".pegasus2avro", ""): aspect}}

    def _ingest(self, proposal):
        urn, name, value = proposal["entityUrn"], proposal["aspectName"], json.loads(proposal["aspect"]["value"])
        key = KEY_ASPECTS[Urn.from_string(urn).entity_type]
        assert name in (key.ASPECT_NAME, *key.ASPECT_INFO["entityAspects"]), f"{name} is no aspect of {urn}"
        assert proposal["changeType"] == "UPSERT"
        assert self.version >= "v1.6" or "severity" not in value.get("result", {}), "unrecognized field"
        assert ASPECT_MAP[name].from_obj(post_json_transform(value)).validate()
        series = (value["timestampMillis"], value.get("messageId")) if name in TIMESERIES_ASPECT_MAP else ()
        self.aspects[urn, name, *series] = value
        self.proposals.append(proposal)

    def _search(self, _info, input):
        self.searched.append(input["urn"])
        assert self.may_search.wait(60) and input["direction"] == "DOWNSTREAM"
        reached = list(self.below.get(input["urn"], ()))
        for entity in reached:
            if isinstance(entity, Exception):
                raise entity
            reached += [each for each in self.below.get(entity["urn"], ()) if each not in reached]
        found = [{"entity": entity} for entity in reached if entity["__typename"].upper() in input["types"]]
        return {"total": len(found), "searchResults": found[: input.get("count", 10)]}

    def _answer(self, request):
        raw = request.rfile.read(int(request.headers.get("Content-Length", 0)))
        if request.headers.get("Authorization") != f"Bearer {TOKEN}":
            return 401, {"message": f"Unauthorized: {request.headers.get('Authorization')}"}
        if self.fault:
            return self.fault, {"message": "Not now"}
        if request.path == "/config":
            return 200, {"noCode": "true", "versions": {"acryldata/datahub": {"version": self.version}}}
        if request.path == "/api/graphql":
            body, root = json.loads(raw), {"searchAcrossLineage": self._search}
            return 200, graphql.graphql_sync(SCHEMA, body["query"], root, variable_values=body["variables"]).formatted
        if self.version < "v1.4" and "urn:li:document:" in unquote(request.path) + raw.decode():
            return 500, {"message": "Failed to find entity with name document in EntityRegistry"}
        if request.command == "GET":
            return self._read(request.path)
        assert request.path == "/aspects?action=ingestProposalBatch"
        try:
            for proposal in json.loads(raw)["proposals"]:
                self._ingest(proposal)
        except Exception as error:
            return 422, {"message": repr(error)}
        return 200, {"value": "success"}

    def __enter__(self):
        gms = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                status, body = gms._answer(self)
                content = json.dumps(body).encode()
                self.send_response(status)
                self.send_header("Content-Length", len(content))
                self.end_headers()
                self.wfile.write(content)

            do_POST = do_GET

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.may_search.set()
        self._server.shutdown()
        self._server.server_close()
