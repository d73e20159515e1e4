"""A loopback stand-in for DataHub's metadata service. It holds aspects, and refuses what DataHub's model refuses."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

from datahub.emitter.aspect import ASPECT_MAP, TIMESERIES_ASPECT_MAP
from datahub.emitter.serialization_helper import post_json_transform
from datahub.metadata.schema_classes import KEY_ASPECTS
from datahub.metadata.urns import Urn

TOKEN = "dummy-datahub-token"


class Gms:
    def __init__(self, version="v1.7.0"):
        self.version = version
        """Documents came with 1.4, and the severity of an assertion's result with 1.6."""
        self.aspects = {}
        """By (urn, aspect), with the time and the message id too for a time series."""
        self.proposals = []
        self.fault = None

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

    def _answer(self, request):
        raw = request.rfile.read(int(request.headers.get("Content-Length", 0)))
        if request.headers.get("Authorization") != f"Bearer {TOKEN}":
            return 401, {"message": f"Unauthorized: {request.headers.get('Authorization')}"}
        if self.fault:
            return self.fault, {"message": "Not now"}
        if request.path == "/config":
            return 200, {"noCode": "true", "versions": {"acryldata/datahub": {"version": self.version}}}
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
        self._server.shutdown()
        self._server.server_close()
