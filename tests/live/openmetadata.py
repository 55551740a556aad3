"""What a steward and the daily ingestion do in a real OpenMetadata, and the removal of all that a test made."""

from html import unescape

from live.client import Client, remove_all
from weeks.commits import Slot

_PATCH = {"Content-Type": "application/json-patch+json"}
_SERVICES, _TYPES = "services/databaseServices", "metadata/types"


class OpenMetadataServer:
    def __init__(self, address, bot_token, admin_token):
        self.variables = {"OPENMETADATA_URL": address, "OPENMETADATA_TOKEN": bot_token}
        self.client = Client(f"{address}/v1", admin_token)
        self.user = self.client.call("GET", "users/loggedInUser")["name"]
        self._defined_before = self._products_properties()

    def ui(self, project, names):
        project.settings = {"catalog": {"type": "openmetadata", "service": names.own}}
        project.owner_kind = "user"  # by default, a table may have several users as owners, but only one team
        return LiveOpenMetadataUi(self, names)

    def remove_property(self, kind, name):
        type_id, names = self._properties(kind)
        if name in names:
            path = f"/customProperties/{names.index(name)}"
            patch = [{"op": "test", "path": f"{path}/name", "value": name}, {"op": "remove", "path": path}]
            self.client.call("PATCH", f"{_TYPES}/{type_id}", patch, _PATCH)

    def close(self):
        added = self._products_properties() - self._defined_before
        remove_all(lambda place: self.remove_property(*place), sorted(added))

    def _products_properties(self):
        """List the properties that a run defines under their usual names. Real tables may use those that exist."""
        places = set()
        for kind in ("table", "databaseSchema"):
            places |= {(kind, name) for name in self._properties(kind)[1] if name.startswith("catalogSync")}
        return places

    def _properties(self, kind):
        entity_type = self.client.call("GET", f"{_TYPES}/name/{kind}?fields=customProperties")
        return entity_type["id"], [definition["name"] for definition in entity_type.get("customProperties") or ()]


class LiveOpenMetadataUi:
    def __init__(self, server, names):
        self._server, self._call, self._names = server, server.client.call, names
        self._schema = f"{names.own}.{names.own}.shop"
        self._writes = 0
        self.steward = server.user

    def set_up(self):
        own = self._names.own
        self._call("POST", _SERVICES, {"name": own, "serviceType": "BigQuery"})
        self._call("POST", "databases", {"name": own, "service": own})
        self._call("POST", "databaseSchemas", {"name": "shop", "database": f"{own}.{own}"})
        for name in map(self._names.of, "ab"):
            self._call("POST", "users", {"name": name, "email": f"{name}@example.com"})

    def see(self, request):
        """Note a request that the command is about to send."""
        self._writes += request.method != "GET"

    def writes(self):
        return self._writes

    def ingest(self, table, columns):
        columns = [{"name": name, "dataType": "STRING"} for name in columns]
        self._call("POST", "tables", {"name": table, "databaseSchema": self._schema, "columns": columns})

    def columns(self, table):
        stored = self._table(table)
        return stored and [column["name"] for column in stored["columns"]]

    def read(self, table):
        stored = self._table(table)
        values = {Slot(table, "", "property"): (stored.get("extension") or {}).get(self._names.of("tier"))}
        for domain in stored.get("domains") or ():
            values[Slot(table, "", "domain")] = domain["name"]
        for owner in stored.get("owners") or ():
            values[Slot(table, "", "owners", owner["name"])] = True
        for column, (_, holder) in _holders(stored).items():
            text = holder.get("description")
            values[Slot(table, column, "description")] = text and unescape(text)
            for tag in holder.get("tags") or ():
                values[Slot(table, column, "tags", tag["tagFQN"])] = True
        return self._names.short({slot: value for slot, value in values.items() if value is not None})

    def edit(self, slot, value):
        """Save one value as the UI does. True adds an entry to a list, and None removes one."""
        stored, entry = self._table(slot.table), self._names.real(slot).entry
        pointer, holder = _holders(stored)[slot.column]
        if slot.kind == "tags":
            label = {"tagFQN": entry, "source": "Classification", "labelType": "Manual", "state": "Confirmed"}
            others = [tag for tag in holder.get("tags") or () if tag["tagFQN"] != entry]
            value = [*others, label] if value else others
        elif slot.kind == "owners":
            user = {"id": self._call("GET", f"users/name/{entry}")["id"], "type": "user"}
            others = [owner for owner in holder.get("owners") or () if owner["id"] != user["id"]]
            value = [*others, user] if value else others
        else:
            assert slot.kind == "description"
        patch = [{"op": "add", "path": f"{pointer}/{slot.kind}", "value": value}]
        self._call("PATCH", f"tables/{stored['id']}", patch, _PATCH)

    def close(self):
        own = self._names.own
        # The service goes first, with its tables, since they refer to the rest.
        things = [(_SERVICES, own), ("classifications", own), (_TYPES, self._names.of("tier"))]
        for collection in ("users", "teams", "domains"):
            things += [(collection, self._names.of(name)) for name in "ab"]
        remove_all(self._remove, things)

    def _remove(self, thing):
        collection, name = thing
        if collection == _TYPES:
            self._server.remove_property("table", name)
        elif entity := self._call("GET", f"{collection}/name/{name}?include=all", may_be_absent=True):
            self._call("DELETE", f"{collection}/{entity['id']}?hardDelete=true&recursive=true")

    def _table(self, table):
        path = f"tables/name/{self._schema}.{table}?fields=columns,tags,owners,domains,extension"
        return self._call("GET", path, may_be_absent=True)


def _holders(table):
    """Give the table, under "", and each column by its name, with its place in a patch."""
    columns = {column["name"]: (f"/columns/{index}", column) for index, column in enumerate(table["columns"])}
    return {"": ("", table), **columns}
