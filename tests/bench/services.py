"""The stand-ins, which can be as slow as the real services, with the calls that only the peers make."""

import json
import time
from urllib.parse import unquote

from datahub.emitter.aspect import ASPECT_MAP

from standins.bigquery import BigQuery
from standins.gms import Gms, refusal
from standins.http import Reply

REQUEST_SECONDS = 0.03
JOB_SECONDS = 1


class SlowGms(Gms):
    def __init__(self):
        super().__init__()
        self.checks_models = False  # in Python, it would cost more than all that is measured
        self.is_slow = False

    def receive(self, request):
        self.requests.append(request.path)  # the bodies of a large run would fill the memory
        time.sleep(REQUEST_SECONDS * self.is_slow)
        if request.method == "GET" and request.path.startswith("/aspects/"):
            return self._aspect(unquote(request.path.removeprefix("/aspects/")), request.query["aspect"])
        if request.query.get("action") == "ingestProposal" and request.json["proposal"]["changeType"] == "PATCH":
            return self._patch(request.json["proposal"])
        return self.handle(request)

    def _aspect(self, urn, name):
        if (urn, name) not in self.aspects:
            return refusal(404, "Not found")
        kind = ASPECT_MAP[name].RECORD_SCHEMA.fullname.replace(".pegasus2avro", "")
        return Reply(200, {"aspect": {kind: self.aspects[urn, name]}})

    def _patch(self, proposal):
        """`dataset upsert` sets only keys at the top."""
        key = proposal["entityUrn"], proposal["aspectName"]
        steps = json.loads(proposal["aspect"]["value"])
        self.put(*key, self.aspects.get(key, {}) | {step["path"][1:]: step["value"] for step in steps})
        self.written.append(key)
        return Reply(200, {"value": "success"})


class SlowBigQuery(BigQuery):
    is_slow = False

    def respond(self, method, path, body, etag=None, query=""):
        time.sleep((JOB_SECONDS if path.endswith("/jobs") else REQUEST_SECONDS) * self.is_slow)
        # The release and the peers ask for a dataset's full view, so here the account may have either view.
        reply = super().respond(method, path, body, etag, f"{query}&datasetView=METADATA")
        if "/queries/" in path and len(self._results) > 1000:  # or it would keep every row that it ever gave
            self._results.pop(next(iter(self._results)), None)
        return reply
