"""What a steward and the daily ingestion do in a real DataHub, and the removal of all that a test made."""

import json
from contextlib import nullcontext

from datahub.emitter.mcp_builder import BigQueryDatasetKey, ProjectIdKey

from live.client import Client, remove_all
from standins.gms import Gms
from weeks.datahub_ui import DataHubUi

_RESTLI = {"X-RestLi-Protocol-Version": "2.0.0"}
_PLATFORM = "urn:li:dataPlatform:bigquery"


class DataHubServer:
    def __init__(self, address, token):
        self.variables = {"DATAHUB_GMS_URL": address, "DATAHUB_GMS_TOKEN": token}
        self.client = Client(address, token)
        me = self.client.call("POST", "api/graphql", {"query": "{ me { corpUser { urn } } }"})
        self.user = me["data"]["me"]["corpUser"]["urn"].removeprefix("urn:li:corpuser:")

    def ui(self, project, names):
        return LiveDataHubUi(self, names)

    def close(self):
        """Do nothing, since the tests share nothing in DataHub."""


class _Aspects:
    """Offers what `DataHubUi` needs of the stand-in, and notes each entity before it is written to."""

    _lock = nullcontext()
    entries, edit_column, fields = Gms.entries, Gms.edit_column, Gms.fields

    def __init__(self, client, own):
        self._client, self._own = client, own
        key = {"platform": "bigquery", "project_id": own, "env": "PROD", "backcompat_env_as_instance": True}
        self._containers = {ProjectIdKey(**key).as_urn(), BigQueryDatasetKey(dataset_id="shop", **key).as_urn()}
        self._touched = set()

    def touch(self, urn):
        assert self._own in urn or urn in self._containers, f"{urn} is not the test's own, so it is not written to"
        self._touched.add(urn)

    def get(self, urn, name):
        path = f"openapi/v3/entity/{urn.split(':')[2]}/batchGet"
        entities = self._client.call("POST", path, [{"urn": urn, name: {}}])
        return next((entity[name]["value"] for entity in entities if name in entity), None)

    def put(self, urn, name, value, by=None):
        self.touch(urn)
        proposal = {"entityType": urn.split(":")[2], "entityUrn": urn, "changeType": "UPSERT", "aspectName": name}
        proposal["aspect"] = {"value": json.dumps(value), "contentType": "application/json"}
        self._client.call("POST", "aspects?action=ingestProposal", {"proposal": proposal, "async": "false"}, _RESTLI)

    def remove_touched(self):
        # Tables go first, since they refer to the rest.
        remove_all(self._remove, sorted(self._touched, key=lambda urn: (":dataset:" not in urn, urn)))

    def _remove(self, urn):
        self._client.call("POST", "entities?action=delete", {"urn": urn}, _RESTLI)


class LiveDataHubUi(DataHubUi):
    def __init__(self, server, names):
        self._gms = _Aspects(server.client, names.own)
        self._names, self._project = names, names.own
        self._writes = 0
        self.steward = server.user  # the stamps inside the aspects tell its edits from the command's writes

    def set_up(self):
        """Do nothing, since DataHub makes an entity on the first write to it."""

    def see(self, request):
        """Note a request that the command is about to send."""
        if "ingestProposal" in request.path:
            self._writes += 1
            for proposal in json.loads(request.body)["proposals"]:
                self._gms.touch(proposal["entityUrn"])

    def writes(self):
        return self._writes

    def ingest(self, table, columns):
        kind = {"type": {"type": {"com.linkedin.schema.StringType": {}}}, "nativeDataType": "STRING", "nullable": True}
        schema = {"schemaName": table, "platform": _PLATFORM, "version": 0, "hash": ""}
        schema["platformSchema"] = {"com.linkedin.schema.MySqlDDL": {"tableSchema": ""}}
        schema["fields"] = [{"fieldPath": column, **kind} for column in columns]
        aspects = {"schemaMetadata": schema, "datasetProperties": {"name": table}, "status": {"removed": False}}
        for name, value in aspects.items():
            self._gms.put(self._urn(table), name, value)

    def read(self, table):
        return self._names.short(super().read(table))

    def edit(self, slot, value):
        super().edit(self._names.real(slot), value)

    def close(self):
        self._gms.remove_touched()
