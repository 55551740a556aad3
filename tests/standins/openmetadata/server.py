"""The server, with its entities and their versions, and what people and the daily ingestion do to them."""

import json
import re
import threading
import time
from contextlib import suppress
from urllib.parse import unquote
from uuid import uuid4

from standins.http import Reply, Service
from standins.openmetadata import policies
from standins.openmetadata.basics import (
    ASKED_FOR,
    BOT,
    COLLECTIONS,
    ONE_TEAM,
    READ_TOKEN,
    SERVERS_OWN,
    SERVICE,
    SERVICES,
    TEST_CASES,
    TOKEN,
    TYPES,
    Refusal,
    columns_of,
    copy_of,
    is_write,
    quoted,
    refusal,
    require,
)
from standins.openmetadata.lineage import Lineage
from standins.openmetadata.quality import Quality, linked
from standins.openmetadata.text import sanitised
from standins.openmetadata.validation import Validation


class OpenMetadata(Validation, Lineage, Quality, Service):
    def __init__(self):
        super().__init__()
        self.api = f"{self.url}/api"
        self.entities = {name: {} for name in COLLECTIONS}  # by full name
        self.history = {}  # id -> the earlier versions, oldest first
        self.edges = {}  # (from id, to id) -> details
        self.written = []  # (method, path) of every accepted write, identical ones too
        self.version = (2, 0, 7)
        self.tokens = {TOKEN: BOT, READ_TOKEN: "reader-bot"}
        self.rules = {BOT: policies.PUBLISHERS, "steward": policies.PUBLISHERS, "reader-bot": policies.READERS}
        self.sanitises = True  # whether a PATCH is sanitised is not settled
        self.session_ms = 600_000  # within this time, one user's edits share a version
        self.allows_one_team_only = True
        self.read_only = set()  # full names that a policy protects
        self._lock, self._time = threading.RLock(), 0
        for name in (
            "string",
            "integer",
            "number",
            "enum",
            "date-cp",
            "markdown",
            "hyperlink-cp",
            "table",
            "databaseSchema",
        ):
            self.add(TYPES, name)
        for name in (BOT, "reader-bot", "ingestion-bot", "lineage-bot", "autoclassification-bot", "steward"):
            self.add("users", name, email=f"{name}@example.com", isBot=name != "steward")
        self.add(SERVICES, SERVICE, serviceType="BigQuery")
        built_in = {"PII": ("Sensitive", "NonSensitive"), "Tier": ("Tier1", "Tier2")}
        for name, tags in (built_in | {"Certification": ("Gold", "Silver", "Bronze")}).items():
            self.add("classifications", name, description="", mutuallyExclusive=True)
            for tag in tags:
                self.add("tags", tag, classification=name, description="")

    # What people and the daily ingestion do

    def add(self, collection, name, by="admin", **body):
        with self._lock:
            return self._create(collection, {"name": name, **body}, by)

    def define(self, name, kind, config=None):
        table, reference = self.entities[TYPES]["table"], {"id": self.entities[TYPES][kind]["id"], "type": "type"}
        body = {"name": name, "description": "", "propertyType": reference}
        self._define(table, body | ({"customPropertyConfig": {"config": config}} if config else {}))

    def wait_until(self, seconds):
        """Put the server's clock forward."""
        self._time = max(self._time, seconds * 1000)

    def full_name(self, name):
        return name if name.count(".") > 2 or name.startswith(f"{SERVICE}.") else f"{SERVICE}.my-project.{name}"

    def stored(self, name):
        """Return the table `DATASET.TABLE`, or the schema `DATASET`, or None."""
        name = self.full_name(name)
        return self.entities["tables"].get(name) or self.entities["databaseSchemas"].get(name)

    def reference(self, collection, name):
        return {"id": self.entities[collection][name]["id"], "type": COLLECTIONS[collection][0]}

    def edit(self, name, column="", by="steward", **fields):
        """Save as the UI does, with no condition."""
        with self._lock:
            new = copy_of(old := self.stored(name))
            (columns_of(new)[column] if column else new).update(fields)
            self._save(self._by_id(old["id"])[0], old, new, by, may_fold=True)

    def move(self, name, domain):
        """Do as a domain's Assets tab does, which makes no version. None takes the table out of its domain."""
        stored = self.stored(name)
        references = [self._referred(self.reference("domains", domain))] if domain else []
        stored.pop(self._domain_key(), None)
        if references:
            stored[self._domain_key()] = references if self.version >= (1, 9) else references[0]

    def deactivate(self, user):
        self.entities["users"][quoted(user)]["deleted"] = True

    def ingest(self, name, columns, description=None):
        """Do as the connector's PUT does: the columns are replaced, and stored text wins unless it is empty."""
        dataset, table = name.split(".")
        with self._lock:
            with suppress(Refusal):
                self.add("databases", "my-project", service=SERVICE)
            with suppress(Refusal):
                self.add("databaseSchemas", dataset, database=f"{SERVICE}.my-project")
            new = {"columns": copy_of(columns)} | ({"description": description} if description else {})
            if not (old := self.stored(name)):
                return self.add("tables", table, "ingestion-bot", databaseSchema=self.full_name(dataset), **new)
            before = {"": old, **columns_of(old)}
            if self.version < (1, 13):
                before |= _paired_by_position(old, new)
            for path, holder in {"": new, **columns_of(new)}.items():
                holder |= {key: before[path][key] for key in ("description", "tags") if before.get(path, {}).get(key)}
            dropped = columns_of(old).keys() - columns_of(new).keys()
            self._forget_columns({f"{old['fullyQualifiedName']}.{path}" for path in dropped})
            return self._save("tables", old, {**copy_of(old), **new}, "ingestion-bot", may_fold=False)

    # The API

    def handle(self, request):
        if not request.path.startswith("/api/v1/"):
            return Reply(200, "<html>OpenMetadata</html>")  # the UI answers every other address
        path = request.path.removeprefix("/api/v1/")
        if path == "system/version":
            return Reply(200, {"version": ".".join(map(str, self.version)), "revision": "0", "timestamp": 0})
        try:
            user = self.tokens.get(request.headers.get("authorization", "").removeprefix("Bearer "))
            require(user, 401, "Not Authorized! Invalid token")
            access = policies.access(
                self.rules.get(user, policies.PUBLISHERS), *policies.needed_for(request.method, path)
            )
            require(access == "allow", 403, f"Principal: {user} operations not allowed")
            with self._lock:
                answer = self._route(request, path, user)
                if is_write(request):
                    self.written.append((request.method, path))
                return Reply(201 if request.method == "POST" else 200, b"" if answer is None else copy_of(answer))
        except Refusal as error:
            return refusal(*error.args)

    def _route(self, request, path, user):
        if path == "users/loggedInUser":
            return self.entities["users"][user]
        if path == "system/settings/entityRulesSettings/table":
            return [{"name": ONE_TEAM, "enabled": True}] if self.allows_one_team_only else []
        if path.startswith("permissions/table"):
            return self._permissions(unquote(path.partition("/name/")[2]), user)
        if path.startswith("lineage"):
            return self._lineage(request, list(map(unquote, path.split("/")[1:])), user)
        collection = next((name for name in COLLECTIONS if f"{path}/".startswith(f"{name}/")), None)
        require(collection, 404, "HTTP 404 Not Found")
        return self._route_in(collection, request, path, user)

    def _route_in(self, collection, request, path, user):
        match request.method, *map(unquote, path.removeprefix(collection).split("/")[1:]):
            case ("GET",):
                return self._list(collection, request.query)
            case "GET", "name", name:
                return self._shown(
                    collection, self._find(collection, name, request.query.get("include")), request.query
                )
            case "GET", key, "versions":
                versions = [self._by_id(key)[1], *reversed(self.history[key])]
                versions[0] = self._with_owners(versions[0], "all")
                return {"entityType": COLLECTIONS[collection][0], "versions": list(map(json.dumps, versions))}
            case ("POST",):
                return self._create(collection, request.json, user)
            case "POST", "testCaseResults", name if collection == TEST_CASES:
                return self.add_result(name, request.json)
            case "DELETE", key if collection == TEST_CASES and request.query.get("hardDelete") != "true":
                return self._set_deleted(collection, key, True, user)
            case "DELETE", key if request.query.get("hardDelete") == "true":
                return self._hard_delete(key, request.query.get("recursive") == "true")
            case "PUT", "restore":
                return self._set_deleted(collection, request.json["id"], False, user)
            case "PUT", key if collection == TYPES:
                return self._define(self._by_id(key)[1], request.json)
            case "PATCH", key:
                return self._patch(
                    collection, self._find(collection, self._by_id(key)[1]["fullyQualifiedName"]), request, user
                )
        raise Refusal(405, "HTTP 405 Method Not Allowed")

    def _permissions(self, table, user):
        if table:
            self._find("tables", table)
        rules = policies.READERS if table in self.read_only else self.rules.get(user, policies.PUBLISHERS)
        permissions = [
            {"operation": name, "access": policies.access(rules, "table", name)} for name in policies.OPERATIONS
        ]
        return {"resource": "table", "permissions": permissions}

    def _hard_delete(self, key, is_recursive):
        collection, entity = self._by_id(key)
        children = []
        for name, entities in self.entities.items():
            for other in entities.values():
                if any(other.get(parent, {}).get("id") == key for parent in COLLECTIONS[name][1]):
                    children.append(other["id"])
        require(is_recursive or not children, 400, f"{entity['name']} is not empty")
        for child in children:
            if child in self.history:  # or it went with its own parent
                self._hard_delete(child, True)
        del self.entities[collection][entity["fullyQualifiedName"]], self.history[key]
        return entity

    def _set_deleted(self, collection, key, is_deleted, user):
        old = self._by_id(key)[1]
        return self._add_version(collection, old, {**copy_of(old), "deleted": is_deleted}, user, may_fold=False)

    def _with_owners(self, entity, include):
        """Give an entity the owners that a request sees."""
        if not (deactivated := self._deactivated(entity.get("owners", ()))):
            return entity
        owners = [owner for owner in entity["owners"] if owner not in deactivated]
        if include == "all":
            owners += [{**owner, "deleted": True} for owner in deactivated]
        return {**entity, "owners": owners}

    def _find(self, collection, name, include=None):
        entity = self.entities[collection].get(name)
        is_found = entity and (include == "all" or not entity["deleted"])
        require(is_found, 404, f"{COLLECTIONS[collection][0]} instance for {name} not found")
        return entity

    def _by_id(self, key):
        for collection, entities in self.entities.items():
            for entity in entities.values():
                if entity["id"] == key:
                    return collection, entity
        raise Refusal(404, f"Entity instance for {key} not found")

    def _domain_key(self):
        return "domains" if self.version >= (1, 9) else "domain"

    def _shown(self, collection, entity, query):
        fields = set(filter(None, query.get("fields", "").split(",")))
        known = (
            ASKED_FOR - {"domain", "domains"}
            | {self._domain_key()}
            | ({"columns"} if collection == "tables" else set())
        )
        require(fields <= known, 400, f"Invalid field name {fields - known}")
        entity = self._with_owners(entity, query.get("include"))
        shown = {key: value for key, value in copy_of(entity).items() if key in fields or key not in ASKED_FOR}
        for holder in (shown, *columns_of(shown).values()):
            labels = holder.pop("tags", [])
            if "tags" in fields and (holder is shown or "columns" in fields):
                terms = (
                    self.entities["glossaryTerms"][applied["tagFQN"]]
                    for applied in labels
                    if applied["source"] == "Glossary"
                )
                derived = [{**tag, "labelType": "Derived"} for term in terms for tag in term.get("tags", ())]
                named = {
                    tag["tagFQN"]: {**tag, "name": tag["tagFQN"].rpartition(".")[2]} for tag in (*derived, *labels)
                }
                holder["tags"] = [named[name] for name in sorted(named)]
        if collection == "tables":
            parent = self._by_id(entity["databaseSchema"]["id"])[1]
            for key in fields & {"owners", "domains"}:
                shown[key] = shown.get(key) or [{**reference, "inherited": True} for reference in parent.get(key, ())]
        return shown

    def _list(self, collection, query):
        live = [entity for _, entity in sorted(self.entities[collection].items())]
        if query.get("include") != "all":
            live = [entity for entity in live if not entity["deleted"]]
        if "entityLink" in query:
            live = list(self._linked_to(live, query))
        for key in query.keys() & {"service", "database", "databaseSchema"}:
            if (collection, key) != ("tables", "service"):  # which is no filter, and is ignored
                live = [entity for entity in live if entity["fullyQualifiedName"].startswith(f"{query[key]}.")]
        end = (start := int(query.get("after", 0))) + int(query.get("limit", 10))
        paging = {"total": len(live)} | ({"after": str(end)} if live[end:] else {})
        return {"data": [self._shown(collection, entity, query) for entity in live[start:end]], "paging": paging}

    def _pointer(self, collection, entity):
        return {"type": COLLECTIONS[collection][0]} | {
            key: entity[key] for key in ("id", "name", "fullyQualifiedName", "deleted")
        }

    def _now(self):
        self._time = max(self._time + 1, int(time.time() * 1000))
        return self._time

    def _create(self, collection, body, user):
        _, parents, needed, more = COLLECTIONS[collection]
        unknown = body.keys() - {"name", "displayName", "description", *parents, *needed, *more}
        require(not unknown, 400, f"Unrecognized field {unknown}")
        require({"name", *needed} <= body.keys(), 400, f"{needed - body.keys()} must not be null")
        require(re.fullmatch(r'((?!::)[^>"])+', body["name"]), 400, "name must match its pattern")
        above = {key: self._pointer(at, self._find(at, body[key])) for key, at in parents.items() if key in body}
        name = ".".join([*[ancestor["fullyQualifiedName"] for ancestor in above.values()][:1], quoted(body["name"])])
        if collection == TEST_CASES:
            name = ".".join([*filter(None, linked(body["entityLink"])), name])
        if collection == "teams":
            body = {"isJoinable": True, **body}
        require(name not in self.entities[collection], 409, "Entity already exists")
        entity = {**copy_of(body), **above, "id": str(uuid4()), "fullyQualifiedName": name, "deleted": False}
        entity |= {"description": sanitised(body["description"])} if body.get("description") else {}
        self._check(entity, {}, user)
        self.entities[collection][name] = entity | {"version": 0.1, "updatedAt": self._now(), "updatedBy": user}
        self.history[entity["id"]] = []
        return self.entities[collection][name]

    def _define(self, entity_type, body):
        require({"name", "description", "propertyType"} <= body.keys(), 400, "must not be null")
        kind = self._by_id(body["propertyType"]["id"])[1]
        require(kind["name"] not in ("enum", "date-cp") or "customPropertyConfig" in body, 400, "It needs a config")
        others = [
            definition for definition in entity_type.get("customProperties", ()) if definition["name"] != body["name"]
        ]
        entity_type["customProperties"] = [*others, {**body, "propertyType": self._pointer(TYPES, kind)}]
        return entity_type

    def _patch(self, collection, old, request, user):
        require(request.headers["content-type"] == "application/json-patch+json", 415, "Unsupported Media Type")
        require(old["fullyQualifiedName"] not in self.read_only, 403, f"Principal: {user} operations not allowed")
        condition = request.headers.get("if-match") if self.version >= (1, 9) else None
        require(condition in (None, f'W/"{old["version"]}"'), 412, "The entity has been modified")
        new = copy_of(self._with_owners(old, None))
        for operation in request.json:
            self._apply(new, operation)
        require(not self._deactivated(new.get("owners", ())), 404, "user instance not found")
        require(new.get("displayName") == old.get("displayName"), 403, f"Principal: {user} operations not allowed")
        unknown = (
            new.keys() - old.keys() - {"description", "displayName", "tags", "owners", "extension", self._domain_key()}
        )
        require(not unknown, 500, f"Unrecognized field {unknown}")
        if condition and self.version < (1, 13, 1):
            self._save(
                collection, old, new | ({"columns": copy_of(old["columns"])} if "columns" in old else {}), user, False
            )
            return new
        return self._save(collection, old, new, user, may_fold=not condition)

    def _apply(self, entity, operation):
        if operation["op"] == "move":
            value = self._apply(entity, {"op": "remove", "path": operation["from"]})
            operation = {"op": "add", "path": operation["path"], "value": value}
        *steps, last = (token.replace("~1", "/").replace("~0", "~") for token in operation["path"].split("/")[1:])
        try:
            for step in steps:
                entity = entity[int(step) if isinstance(entity, list) else step]
            key = (len(entity) if last == "-" else int(last)) if isinstance(entity, list) else last
            if operation["op"] == "test":
                require(entity[key] == operation["value"], 400 if self.version >= (1, 13) else 500, "Patch failed")
            removed = entity.pop(key) if operation["op"] in ("remove", "replace") else None
            if operation["op"] in ("add", "replace") and isinstance(entity, list):
                entity.insert(key, operation["value"])
            elif operation["op"] in ("add", "replace"):
                entity[key] = operation["value"]
        except LookupError:
            raise Refusal(400, f"Non-existing name/value pair for {operation['path']}") from None
        return removed

    def _save(self, collection, old, new, user, may_fold):
        if self.sanitises and new.get("description") not in (None, old.get("description")):
            new["description"] = sanitised(new["description"])
        self._check(new, old, user)
        return self._add_version(collection, old, new, user, may_fold)

    def _add_version(self, collection, old, new, user, may_fold):
        if new == old:
            return old
        earlier, now = self.history[old["id"]], self._now()
        if not (may_fold and earlier and old["updatedBy"] == user and now - old["updatedAt"] < self.session_ms):
            earlier.append(old)
        base = earlier[-1]
        if all(base.get(key) == new.get(key) for key in (base.keys() | new.keys()) - (SERVERS_OWN - {"deleted"})):
            version = earlier.pop()["version"]
            new["changeDescription"] = base.get("changeDescription")
        else:
            version = round(base["version"] + (1 if columns_of(base).keys() - columns_of(new).keys() else 0.1), 1)
            new["changeDescription"] = _domain_change(base, new)
        new |= {"version": version, "updatedAt": now, "updatedBy": user}
        self.entities[collection][new["fullyQualifiedName"]] = new
        return new


def _domain_change(old, new):
    """Describe a version's change, as far as it concerns the domain."""
    change = {"fieldsAdded": [], "fieldsUpdated": [], "fieldsDeleted": [], "previousVersion": old["version"]}
    for name in ("domain", "domains"):
        sides = {"oldValue": old.get(name), "newValue": new.get(name)}
        values = {side: json.dumps(value) for side, value in sides.items() if value}
        if values and old.get(name) != new.get(name):
            how = "fieldsUpdated" if len(values) == 2 else "fieldsAdded" if new.get(name) else "fieldsDeleted"
            change[how].append({"name": name, **values})
    return change


def _paired_by_position(old, new):
    """Give each nested field the stored one whose text and tags it gets from a connector of 1.12 or earlier."""
    stored = columns_of(old)
    pairs = {}
    for path, column in columns_of(new).items():
        before = pairs.get(path, stored.get(path, {})).get("children", [])
        for index, child in enumerate(column.get("children", ())):
            pairs[f"{path}.{child['name']}"] = before[index] if index < len(before) else {}
    return pairs
