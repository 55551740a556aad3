"""What a steward and the daily ingestion see and do in DataHub. Another catalog needs only a class like this one."""

import json

from project import RECORD_ASPECT, urn
from weeks.commits import Slot

STAMP = {"time": 1, "actor": "urn:li:corpuser:steward"}
TIER = "urn:li:structuredProperty:tier"


class DataHubUi:
    steward = "steward"
    _project = "my-project"

    def __init__(self, gms, ingested):
        """`ingested` is the URN of a table whose records serve as the pattern for others."""
        self._gms = gms
        self._records = {name: gms.get(at, name) for at, name in gms.aspects if at == ingested}

    def writes(self):
        """Count the writes that the catalog has accepted from the command."""
        return len(self._gms.written)

    def ingest(self, table, columns):
        """Store what the daily ingestion would, which is much faster than running it."""
        schema = self._records["schemaMetadata"]
        (pattern,) = [field for field in schema["fields"] if field["fieldPath"] == "note"]
        fields = [{**pattern, "fieldPath": column} for column in columns]
        for name, value in {**self._records, "schemaMetadata": {**schema, "fields": fields}}.items():
            self._gms.put(self._urn(table), name, value, by="ingestion")

    def columns(self, table):
        """List the table's columns, or return None if the catalog lacks the table."""
        return list(self._gms.fields(self._urn(table))) if self._gms.get(self._urn(table), "schemaMetadata") else None

    def read(self, table):
        """Return the table's edited values by slot, with those of columns that it no longer has."""
        get = self._getter(table)
        values = {
            Slot(table, "", "description"): get("editableDatasetProperties").get("description"),
            Slot(table, "", "domain"): next(map(_name, get("domains").get("domains", [])), None),
        }
        for assignment in get("structuredProperties").get("properties", []):
            values[Slot(table, "", "property")] = assignment["values"][0]["string"]
        for owner in get("ownership").get("owners", []):
            values[Slot(table, "", "owners", _name(owner["owner"]))] = True
        holders = {"": {"globalTags": get("globalTags")}, **self._gms.entries(self._urn(table))}
        for column, holder in holders.items():
            values.setdefault(Slot(table, column, "description"), holder.get("description"))
            for tag in holder.get("globalTags", {}).get("tags", []):
                values[Slot(table, column, "tags", _name(tag["tag"]))] = True
        return {slot: value for slot, value in values.items() if value is not None}

    def edit(self, slot, value):
        """Save one value as the UI does. True adds an entry to a list, and None removes an entry or a value."""
        table, get = self._urn(slot.table), self._getter(slot.table)
        if slot.column and slot.kind == "description":
            self._gms.edit_column(table, slot.column, description=value)
        elif slot.column:
            stored = self._gms.entries(table).get(slot.column, {}).get("globalTags", {})
            self._gms.edit_column(table, slot.column, globalTags=_with_tag(stored, slot.entry, value))
        elif slot.kind == "description":
            self._gms.put(table, "editableDatasetProperties", {"description": value, "lastModified": STAMP})
        elif slot.kind == "domain":
            self._gms.put(table, "domains", {"domains": [f"urn:li:domain:{value}"] if value else []})
        elif slot.kind == "property":
            assigned = {"propertyUrn": TIER, "values": [{"string": value}], "lastModified": STAMP}
            self._gms.put(table, "structuredProperties", {"properties": [assigned] if value else []})
        elif slot.kind == "tags":
            self._gms.put(table, "globalTags", _with_tag(get("globalTags"), slot.entry, value))
        else:
            owner = {"owner": f"urn:li:corpGroup:{slot.entry}", "type": "TECHNICAL_OWNER"}
            others = [other for other in get("ownership").get("owners", []) if other["owner"] != owner["owner"]]
            self._gms.put(table, "ownership", {"owners": [*others, owner] if value else others, "lastModified": STAMP})

    def wait_until(self, seconds):
        """Our stamps in DataHub name their commits, so the server's clock decides nothing."""

    def wipe_record(self, table):
        """Write the columns' edits whole, with new stamps, as another program may."""
        if stored := self._gms.get(self._urn(table), RECORD_ASPECT):
            fields = {"editableSchemaFieldInfo": stored["editableSchemaFieldInfo"]}
            self._gms.put(
                self._urn(table), RECORD_ASPECT, fields | {"created": STAMP, "lastModified": STAMP}, by="script"
            )

    def forget_record(self, table):
        """Take the record out of every version, and so leave the table as the last release would have."""
        key = self._urn(table), RECORD_ASPECT
        for aspect, _ in self._gms.history.get(key, {}).values():
            words, bracket, notes = aspect.get("created", {}).get("message", "").partition("[")
            if bracket:
                renames = [note for note in json.loads(bracket + notes) if not note.startswith("catalog-sync record")]
                aspect["created"]["message"] = words + json.dumps(renames)

    def forget_versions(self, table):
        for (at, _), versions in self._gms.history.items():
            for version in sorted(versions)[:-1] if at == self._urn(table) else ():
                del versions[version]

    def record(self, table):
        message = self._getter(table)(RECORD_ASPECT).get("created", {}).get("message", "")
        return json.loads(message[message.index("[") :])[-1] if "catalog-sync record" in message else None

    def put_record(self, table, text):
        created = STAMP | {"message": f"catalog-sync has brought along {json.dumps([text])}"}
        self._gms.put(
            self._urn(table), RECORD_ASPECT, self._gms.get(self._urn(table), RECORD_ASPECT) | {"created": created}
        )

    def edit_dataset(self, text):
        self._gms.put(self._records["container"]["container"], "editableContainerProperties", {"description": text})

    def _urn(self, table):
        return urn(f"{self._project}.shop.{table}")

    def _getter(self, table):
        return lambda name: self._gms.get(self._urn(table), name) or {}


def _with_tag(stored, name, is_added):
    others = [tag for tag in stored.get("tags", []) if _name(tag["tag"]) != name]
    return {"tags": [*others, {"tag": f"urn:li:tag:{name}"}] if is_added else others}


def _name(reference):
    return reference.rpartition(":")[2]
