"""What a steward and the daily ingestion see and do in OpenMetadata."""

from contextlib import suppress
from html import unescape

from project import RECORD_PROPERTY
from standins.openmetadata import Refusal, columns_of, label
from weeks.commits import Slot


class OpenMetadataUi:
    steward = "steward"

    def __init__(self, server):
        self._server = server
        server.allows_one_team_only = False  # the weeks give a table several teams
        server.session_ms = 0  # their edits are hours apart

    def writes(self):
        """Count the writes that the catalog has accepted from the command."""
        return len(self._server.written)

    def ingest(self, table, columns):
        """Store what the daily ingestion would. Old columns stay as they are, since the model loses no values."""
        names = dict.fromkeys([*(self.columns(table) or ()), *columns])
        stored = columns_of(self._server.stored(f"shop.{table}") or {})
        self._server.ingest(f"shop.{table}", [stored.get(name, {"name": name, "dataType": "STRING"}) for name in names])

    def columns(self, table):
        """List the table's columns, or return None if the catalog lacks the table."""
        stored = self._server.stored(f"shop.{table}")
        return list(columns_of(stored)) if stored else None

    def read(self, table):
        """Return the table's values by slot."""
        stored = self._server.stored(f"shop.{table}")
        values = {Slot(table, "", "domain"): domain["name"] for domain in stored.get("domains", ())}
        values[Slot(table, "", "property")] = stored.get("extension", {}).get("tier")
        values |= {Slot(table, "", "owners", owner["name"]): True for owner in stored.get("owners", ())}
        for column, holder in {"": stored, **columns_of(stored)}.items():
            text = holder.get("description")
            values[Slot(table, column, "description")] = text and unescape(text)
            values |= {
                Slot(table, column, "tags", tag["tagFQN"].partition(".")[2]): True for tag in holder.get("tags", ())
            }
        return {slot: value for slot, value in values.items() if value is not None}

    def edit(self, slot, value):
        """Save one value as the UI does. True adds an entry to a list, and None removes an entry or a value."""
        server, stored = self._server, self._server.stored(f"shop.{slot.table}")
        with suppress(Refusal):  # it exists
            self._create(slot.kind, slot.entry or value)
        if slot.kind == "description":
            fields = {"description": value}
        elif slot.kind == "domain":
            fields = {"domains": [server.reference("domains", value)] if value else []}
        elif slot.kind == "property":
            others = {name: other for name, other in stored.get("extension", {}).items() if name != "tier"}
            fields = {"extension": others | ({"tier": value} if value else {})}
        elif slot.kind == "tags":
            name, holder = f"catalog-sync.{slot.entry}", columns_of(stored)[slot.column] if slot.column else stored
            others = [tag for tag in holder.get("tags", ()) if tag["tagFQN"] != name]
            fields = {"tags": [*others, label(name)] if value else others}
        else:
            others = [owner for owner in stored.get("owners", ()) if owner["name"] != slot.entry]
            fields = {"owners": [*others, server.reference("teams", slot.entry)] if value else others}
        server.edit(f"shop.{slot.table}", slot.column, **fields)

    def wait_until(self, seconds):
        self._server.wait_until(seconds)

    def wipe_record(self, table):
        """Write the custom properties whole, without catalog-sync's, as another program may."""
        stored = self._server.stored(f"shop.{table}").get("extension", {})
        others = {name: value for name, value in stored.items() if not name.startswith("catalogSync")}
        self._server.edit(f"shop.{table}", by="steward", extension=others)

    def forget_record(self, table):
        """Take the record out of every version, and so leave the table as the last release would have."""
        stored = self._server.stored(f"shop.{table}")
        for version in (stored, *self._server.history[stored["id"]]):
            version.get("extension", {}).pop(RECORD_PROPERTY, None)

    def forget_versions(self, table):
        """OpenMetadata keeps every version, so the worst case is that none of them has a record."""
        self.forget_record(table)

    def record(self, table):
        return self._server.stored(f"shop.{table}").get("extension", {}).get(RECORD_PROPERTY)

    def put_record(self, table, text):
        self._server.edit(f"shop.{table}", extension={RECORD_PROPERTY: text})

    def edit_dataset(self, text):
        self._server.edit("shop", description=text)

    def _create(self, kind, name):
        """Nothing can be referred to until it exists, and a steward may need it before a run has declared it."""
        if kind == "tags":
            with suppress(Refusal):
                self._server.add("classifications", "catalog-sync", description="")
            self._server.add("tags", name, classification="catalog-sync", description="")
        elif kind == "owners":
            self._server.add("teams", name, teamType="Group")
        elif kind == "domain" and name:
            self._server.add("domains", name, description="", domainType="Aggregate")
        elif kind == "property":
            self._server.define("tier", "string")
