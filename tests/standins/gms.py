"""DataHub's GMS: versions, preconditions, validators, and the ways it says 200 without storing."""

import json
import re
import threading
import time
from operator import itemgetter
from urllib.parse import quote_plus, unquote

from datahub.emitter.aspect import ASPECT_MAP, TIMESERIES_ASPECT_MAP
from datahub.emitter.serialization_helper import post_json_transform
from datahub.metadata.schema_classes import KEY_ASPECTS
from datahub.metadata.urns import Urn

from standins import gms_entities, gms_graph
from standins.http import Reply, Service

TOKEN = "gms-token-0123456789"
FIELD_LISTS = {"schemaMetadata": "fields", "editableSchemaMetadata": "editableSchemaFieldInfo"}
SEARCH_TYPES = {"DATASET": "dataset", "TAG": "tag", "GLOSSARY_TERM": "glossaryTerm", "DOMAIN": "domain"}
SEARCH_TYPES |= {"CORP_GROUP": "corpGroup", "CORP_USER": "corpuser", "STRUCTURED_PROPERTY": "structuredProperty"}
SEARCH_TYPES |= {"CUSTOM_OWNERSHIP_TYPE": "ownershipType", "ASSERTION": "assertion"}
READER = frozenset({"VIEW_ENTITY_PAGE", "VIEW_DATASET_OPERATIONS", "GET_TIMESERIES_ASPECT_PRIVILEGE"})  # the role


def without(key, value):
    if isinstance(value, dict):
        return {name: without(key, child) for name, child in value.items() if name != key}
    return [without(key, child) for child in value] if isinstance(value, list) else value


def _copy(value):
    return json.loads(json.dumps(value))


def is_write(request):
    return request.query.get("action", "").startswith("ingestProposal")


def refusal(status, message):
    return Reply(status, {"status": status, "message": message, "exceptionClass": "RestLiServiceException"})


class Gms(Service):
    def __init__(self, tls=None):
        super().__init__(tls)
        self.aspects = {}  # (urn, name) -> value
        self.versions = {}  # None for a row from before the server kept them
        self.history = {}  # (urn, name) -> {version: (value, audit stamp)}, for the last 20
        self.timeseries = []
        self.written = []  # (urn, name) of every accepted proposal, identical ones too
        self.token = TOKEN
        self.user = "robot"  # whose token it is
        self.privileges = {*READER, "EDIT_ENTITY"}  # the token's
        self.tells_privileges = False  # most tests plan and publish with one token, which would get a warning
        self.ci_key = None
        self.config = {}  # further settings that /config shows
        self.gives_versions = True
        self.read_only = set()  # URNs that a policy protects
        self.dropped = set()  # URNs whose proposals are logged and dropped
        self.checks_models = True
        self.checks_versions = True
        self.attribution = "kept"  # a server from before the field has it "trimmed" or "refused"
        self.domain_associations = "kept"  # the same, for a later field
        self.unknown_aspects = set()  # those that a server from before them refuses
        self.unknown_fields = {}  # by aspect. The server drops them, and answers 200
        self.release = "1.7"
        self._lock = threading.RLock()
        self.put("urn:li:dataPlatform:bigquery", "dataPlatformInfo", {"name": "bigquery", "type": "RELATIONAL_DB"})

    def play_release(self, release):
        """Behave as 1.6, the last release that cannot mark a domain, or as 0.14, the oldest that is supported."""
        assert release in ("1.6", "0.14")
        self.release = release
        self.domain_associations = "trimmed"
        if release == "0.14":
            self.unknown_aspects.add("structuredPropertySettings")
            self.unknown_fields = dict.fromkeys(("ownership", "structuredProperties"), "attribution")
            self.unknown_fields |= {"deprecation": "replacement", "institutionalMemory": "updateStamp"}

    def put(self, urn, name, value, by="steward", time_ms=None):
        """An unconditional write, as the UI makes."""
        with self._lock:
            key = urn, name
            if name in self.unknown_fields:
                value = without(self.unknown_fields[name], value)
            if name == "domains":
                value = self._with_associations(value, self.aspects.get(key, {}))
            if name == "ownership":  # the server only adds to the map that it is sent
                types = {kind: set(owners) for kind, owners in value.get("ownerTypes", {}).items()}
                for owner in value["owners"]:
                    types.setdefault(owner.get("typeUrn", ""), set()).add(owner["owner"])
                value = {**value, "ownerTypes": {kind: sorted(owners) for kind, owners in types.items()}}
            if self.aspects.get(key) != value:
                self.versions[key] = (self.versions[key] or 1) + 1 if key in self.aspects else 1
                self.aspects[key] = _copy(value)
                kept, version = self.history.setdefault(key, {}), self.versions[key]
                audit = {"time": time_ms or int(time.time() * 1000), "actor": f"urn:li:corpuser:{by}"}
                kept[version] = self.aspects[key], audit
                kept.pop(version - 20, None)

    def _with_associations(self, value, stored):
        if self.domain_associations != "kept":
            return without("domainAssociations", value)
        known = {
            association["domain"]: association
            for association in value.get("domainAssociations", stored.get("domainAssociations", []))
        }
        return {**value, "domainAssociations": [known.get(urn, {"domain": urn}) for urn in value["domains"]]}

    def get(self, urn, name):
        return _copy(self.aspects.get((urn, name)))

    def entries(self, urn):
        aspect = self.get(urn, "editableSchemaMetadata") or {}
        return {entry["fieldPath"]: entry for entry in aspect.get("editableSchemaFieldInfo", [])}

    def edit_column(self, urn, path, by="steward", **fields):
        with self._lock:
            entries = self.entries(urn)
            entries[path] = {"fieldPath": path, **entries.get(path, {}), **fields}
            aspect = self.get(urn, "editableSchemaMetadata") or {}
            self.put(urn, "editableSchemaMetadata", {**aspect, "editableSchemaFieldInfo": list(entries.values())}, by)

    def fields(self, urn):
        return {re.sub(r"\[.*?\]\.", "", f["fieldPath"]).lower(): f for f in self.get(urn, "schemaMetadata")["fields"]}

    def shown(self, urn):
        """Each column's text by the UI's rule: an entry counts only under exactly the field's path."""
        entries = self.entries(urn)
        return {
            name: entries.get(field["fieldPath"], {}).get("description", field.get("description"))
            for name, field in self.fields(urn).items()
        }

    def description(self, urn):
        return (self.get(urn, "editableDatasetProperties") or {}).get("description")

    def datasets(self):
        return {urn for urn, _ in self.aspects if urn.startswith("urn:li:dataset:")}

    def handle(self, request):
        if self.ci_key and request.headers.get("x-datahub-ci-key") != self.ci_key:
            return Reply(403, "<!doctype html><title>403</title>403 Forbidden")
        if request.path.endswith("/"):  # as the frontend's proxy does
            return Reply(301, "", {"Location": request.path.rstrip("/")})
        if request.path == "/config":
            versions = {"acryldata/datahub": {"version": f"v{self.release}.0"}}
            return Reply(200, {"noCode": "true", "statefulIngestionCapable": True, "versions": versions} | self.config)
        if self.token and request.headers.get("authorization") != f"Bearer {self.token}":
            return Reply(401, "<html>401 Unauthorized to perform this action.</html>")
        with self._lock:
            if is_write(request):
                return self._ingest(request)
            if match := re.fullmatch(r"/openapi/v3/entity/(\w+)/batchGet", request.path):
                return self._batch_get(match[1], request)
            if (request.path, request.query.get("action")) == ("/entities", "delete"):
                return self._delete(request.json["urn"])
            if request.path == "/api/graphql":
                return self._search(request.json)
            if request.query.get("action") == "getTimeseriesAspectValues":
                key = request.json["urn"], request.json["aspect"]
                events = sorted(
                    (event for at, event in self.timeseries if at == key), key=itemgetter("timestampMillis")
                )
                values = [{"aspect": {"value": json.dumps(value)}} for value in events]
                return Reply(200, {"value": {"values": values[-1:]}})
            if request.path.startswith("/aspects/"):
                return self._aspect(unquote(request.path.removeprefix("/aspects/")), request.query["aspect"])
            if request.path.startswith("/entitiesV2/"):
                urn = unquote(request.path.removeprefix("/entitiesV2/"))
                stored = {name: {"value": value} for (at, name), value in self.aspects.items() if at == urn}
                return Reply(200, {"urn": urn, "aspects": stored})
        return refusal(404, f"No route for {request.method} {request.path}")

    def _delete(self, urn):
        keys = [key for key in self.aspects if key[0] == urn]
        for key in keys:
            del self.aspects[key], self.versions[key], self.history[key]
        return Reply(200, {"value": {"urn": urn, "rows": len(keys)}})

    def _aspect(self, urn, name):
        """The server adds a key aspect to every entity, and the SDK asks for that to tell whether one exists."""
        value = self.get(urn, name)
        if name == KEY_ASPECTS[urn.split(":")[2]].ASPECT_NAME and any(at == urn for at, _ in self.aspects):
            value = Urn.from_string(urn).to_key_aspect().to_obj()
        if value is None:
            return refusal(404, f"No {name} for {urn}")
        full_name = ASPECT_MAP[name].RECORD_SCHEMA.fullname.replace(".pegasus2avro", "")
        return Reply(200, {"aspect": {full_name: value}})

    def _batch_get(self, kind, request):
        entities = []
        for wanted in request.json:
            urn = wanted.pop("urn")
            if not urn.startswith(f"urn:li:{kind}:"):
                return Reply(400, {"error": f"Invalid urn {urn}"})
            known = {KEY_ASPECTS[kind].ASPECT_NAME, *KEY_ASPECTS[kind].ASPECT_INFO["entityAspects"]}
            if unknown := wanted.keys() - (known - self.unknown_aspects):  # as servers around 0.14 do
                return Reply(400, {"error": f"Unknown aspect {min(unknown)} for entity {kind}"})
            aspects = {name: {"value": self.aspects[urn, name]} for name in wanted if (urn, name) in self.aspects}
            for name, aspect in list(aspects.items()):
                version = self.versions[urn, name] if self.gives_versions else None
                kept = self.history.get((urn, name), {})
                if asked := wanted[name].get("headers", {}).get("If-Version-Match"):  # here it selects a version
                    if (version := int(asked)) not in kept:
                        del aspects[name]
                        continue
                    aspect["value"] = kept[version][0]
                if request.query.get("systemMetadata") == "true":
                    aspect |= {"auditStamp": kept[version][1]} if version in kept else {}
                    aspect["systemMetadata"] = {"runId": "some-run"} | ({"version": str(version)} if version else {})
            if aspects:
                entities.append({"urn": urn, **aspects})
        return Reply(200, entities)

    def _indexed(self, urn):
        container = self.aspects.get((urn, "container"), {}).get("container")
        platform = self.aspects.get((urn, "dataPlatformInstance"), {}).get("platform")
        return {"container": container, "platform": platform or urn.partition("(")[2].partition(",")[0]}

    def _search(self, body):
        if body.get("operationName") == "GetEntity":
            return Reply(200, {"data": {"entity": gms_entities.table(self, body["variables"]["urn"])}})
        if "operationName" in body or "__schema" in body["query"]:  # an agent's other queries, which it can do without
            return Reply(200, {"errors": [{"message": "The stand-in does not answer this query"}]})
        if re.search(r"\bme\b", body["query"]):
            return Reply(200, {"data": {"me": {"corpUser": {"urn": f"urn:li:corpuser:{self.user}"}}}})
        if "getGrantedPrivileges" in body["query"]:
            return self._granted_privileges(body["variables"]["input"])
        if "canViewDatasetOperations" in body["query"] and self.release == "0.14":
            return Reply(200, {"errors": [{"message": "Field 'canViewDatasetOperations' is undefined"}]})
        if data := gms_graph.answer(self, body["query"], body["variables"]):
            return Reply(200, {"data": data})
        wanted = body["variables"]["input"]
        (kind,) = wanted["types"]
        if kind not in SEARCH_TYPES:
            return Reply(200, {"errors": [{"message": f"No value found for name '{kind}' in enum EntityType"}]})
        filters = [rule for group in wanted.get("orFilters", []) for rule in group["and"]]
        words = wanted["query"].strip('"*').lower()
        urns = sorted(
            {
                urn
                for (urn, _), value in self.aspects.items()
                if urn.startswith(f"urn:li:{SEARCH_TYPES[kind]}:")
                and (not words or words in f"{urn} {value}".lower())
                and all(self._indexed(urn)[rule["field"]] in rule["values"] for rule in filters)
                and not self.aspects.get((urn, "status"), {}).get("removed")
            }
        )
        start = int(wanted.get("scrollId") or 0)
        end = start + wanted["count"]
        results = [{"entity": {"urn": urn}} for urn in urns[start:end]]
        page = {"nextScrollId": str(end) if urns[end:] else None, "searchResults": results}
        return Reply(200, {"data": {"scrollAcrossEntities": page}})

    def _granted_privileges(self, question):
        if not self.tells_privileges or question["actorUrn"] != f"urn:li:corpuser:{self.user}":
            errors = [{"message": "Failed to get granted privileges"}]
            return Reply(200, {"errors": errors, "data": {"getGrantedPrivileges": None}})
        resource = question["resourceSpec"]
        assert resource["resourceUrn"].startswith(f"urn:li:{SEARCH_TYPES[resource['resourceType']]}:")
        granted = self.privileges & READER if resource["resourceUrn"] in self.read_only else self.privileges
        privileges = [*granted, "GENERATE_PERSONAL_ACCESS_TOKENS", "VIEW_ANALYTICS"]  # every user has those two
        return Reply(200, {"data": {"getGrantedPrivileges": {"privileges": privileges}}})

    def _ingest(self, request):
        if len(request.body) > 16_000_000:
            return refusal(413, "Request too large")
        body = request.json
        accepted = []
        for proposal in body["proposals"] if "proposals" in body else [body["proposal"]]:
            urn = proposal["entityUrn"]
            if urn in self.read_only or "EDIT_ENTITY" not in self.privileges:
                return refusal(403, f"User is unauthorized to modify entity: {urn}")
            if urn in self.dropped or len(quote_plus(urn)) > 512:
                continue
            value = json.loads(proposal["aspect"]["value"])
            if fault := self._fault(proposal, value):
                if body.get("async") == "true":
                    continue  # the consumer skips it, long after the reply
                return refusal(422, f"Failed to validate MCP due to: {fault}")
            value = without("attribution", value) if self.attribution == "trimmed" else value
            accepted.append(((urn, proposal["aspectName"]), value))
        now = int(time.time() * 1000)  # one stamp serves the whole request
        for key, value in accepted:
            self.written.append(key)
            if key[1] in TIMESERIES_ASPECT_MAP:
                self.timeseries.append((key, value))
            else:
                self.put(*key, value, by=self.user, time_ms=now)
        return Reply(200, {"value": "success"})

    def _fault(self, proposal, value):
        key = proposal["entityUrn"], proposal["aspectName"]
        if proposal["changeType"] != "UPSERT":
            return "the stand-in takes only upserts"
        expected = proposal.get("headers", {}).get("If-Version-Match")
        actual = str(self.versions[key] or 1) if key in self.aspects else "-1"
        if self.gives_versions and self.checks_versions and expected not in (None, actual):
            return f"Expected version {expected}, actual version {actual}"
        paths = [field.get("fieldPath") for field in value.get(FIELD_LISTS.get(key[1]), [])]
        if not all(paths) or len(set(paths)) < len(paths):
            return "duplicated or empty field paths"
        if self.attribution == "refused" and without("attribution", value) != value:
            return "ERROR :: /0/attribution :: unrecognized field found but not allowed"
        if self.domain_associations == "refused" and "domainAssociations" in value:
            return "ERROR :: /domainAssociations :: unrecognized field found but not allowed"
        if key[1] in self.unknown_aspects:
            return f"Unknown aspect {key[1]}"
        if fault := self._domain_fault(key, value) or self._property_fault(key, value):
            return fault
        try:
            if self.checks_models and not ASPECT_MAP[key[1]].from_obj(post_json_transform(value)).validate():
                return f"{key[1]} does not fit its model"
        except Exception as error:
            return f"{key[1]} does not fit its model: {error}"
        return None

    def _domain_fault(self, key, value):
        associations = value.get("domainAssociations")
        is_changed = key[1] == "domains" and associations != self.aspects.get(key, {}).get("domainAssociations")
        if (
            is_changed
            and associations is not None
            and [association["domain"] for association in associations] != value["domains"]
        ):
            return "domains and domainAssociations disagree"
        return None

    def _property_fault(self, key, value):
        assigned = value["properties"] if key[1] == "structuredProperties" else []
        if len({assignment["propertyUrn"] for assignment in assigned}) < len(assigned):
            return "a property is listed twice"
        for old in self.aspects.get(key, {}).get("properties", []) if key[1] == "structuredProperties" else []:
            is_kept = any(
                (new["propertyUrn"], new["values"]) == (old["propertyUrn"], old["values"]) for new in assigned
            )
            if self.aspects.get((old["propertyUrn"], "propertyDefinition"), {}).get("immutable") and not is_kept:
                return f"{old['propertyUrn']} is immutable"
        for assignment in assigned:
            definition = self.aspects.get((assignment["propertyUrn"], "propertyDefinition"))
            if not definition:
                return f"no definition for {assignment['propertyUrn']}"
            allowed = [entry["value"] for entry in definition.get("allowedValues", [])]
            member = "double" if definition["valueType"].endswith("number") else "string"
            if any(member not in typed or (allowed and typed not in allowed) for typed in assignment["values"]):
                return f"{assignment['values']} does not fit {assignment['propertyUrn']}"
        return None
