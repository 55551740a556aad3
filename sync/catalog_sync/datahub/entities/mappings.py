"""Where DataHub keeps each kind of metadata, and in what form."""

import json
from dataclasses import dataclass
from typing import Any, Protocol

from catalog_sync.catalog.draft import with_field
from catalog_sync.datahub.entities.fields import field_name, field_parts, field_urn
from catalog_sync.datahub.entities.marks import MARK, audit_stamp, is_marked, mark
from catalog_sync.deciding.lineage import BY_HAND
from catalog_sync.model import kinds
from catalog_sync.model.change import Json, Stamp, Stored
from catalog_sync.model.ids import entity_type
from catalog_sync.model.record import RECORD_PREFIX
from catalog_sync.model.state import Author, Entries, Entry, joined

TABLE_EDITS = "editableDatasetProperties"
COLUMN_EDITS = "editableSchemaMetadata"
COLUMN_LIST = "editableSchemaFieldInfo"
_NOTES = "catalog-sync has brought along "  # catalogs hold this, so it can never change

ByName = dict[str, Entries]  # under "", unless a kind has several slots


class AspectMapping(Protocol):
    """How one kind of metadata is read from its aspect, and written to it."""

    @property
    def aspect(self) -> str: ...

    def read(self, stored: Stored, actor: str) -> ByName:
        """Return the entries in the aspect. `actor` is the user that this tool writes as."""

    def write(self, aspect: Json, edits: ByName, stamp: Stamp) -> Json:
        """Return the aspect with these slots replaced. An entry that was read goes back as its `raw`."""


@dataclass(frozen=True)
class _Text:
    aspect: str
    field: str

    def read(self, stored: Stored, actor: str) -> ByName:
        return {"": (Entry(stored.value[self.field]),)} if self.field in stored.value else {}

    def write(self, aspect: Json, edits: ByName, stamp: Stamp) -> Json:
        return with_field(aspect, self.field, joined(edits[""]))


@dataclass(frozen=True)
class _List:
    aspect: str
    field: str  # that holds the list
    key: str  # of an element, that holds its URN or URL
    stamp_field: str = ""

    def read(self, stored: Stored, actor: str) -> ByName:
        def entry(element: Json) -> Entry:
            source = element.get("attribution", {}).get("source", "")
            return Entry(element[self.key], self.detail(element), _author(is_marked(element)), source, raw=element)

        return {"": tuple(map(entry, stored.value.get(self.field, [])))}

    def write(self, aspect: Json, edits: ByName, stamp: Stamp) -> Json:
        def element(entry: Entry) -> Json:
            old: Json = entry.raw or {}
            if old and self.detail(old) == entry.detail:
                return old
            return {**old, self.key: entry.value, **self.fields(entry.detail, stamp)}

        # DataHub derives `ownerTypes`, but only adds to a map that it is sent, so a removed owner would stay in it.
        new = with_field(aspect, "ownerTypes", None)
        new[self.field] = [element(entry) for entry in edits[""]]
        if self.stamp_field:
            new[self.stamp_field] = audit_stamp(stamp)
        return new

    def detail(self, element: Json) -> str:
        return ""

    def fields(self, detail: str, stamp: Stamp) -> Json:
        """Give a new element's fields, apart from its key."""
        return mark(stamp)


class _Owners(_List):
    def detail(self, element: Json) -> str:
        owner_type = element.get("typeUrn") or element.get("type", "none").lower()
        return str(owner_type).removeprefix(kinds.BUILT_IN_OWNER_TYPE)

    def fields(self, detail: str, stamp: Stamp) -> Json:
        if entity_type(detail):
            return {**mark(stamp), "type": "CUSTOM", "typeUrn": detail}
        fields = {**mark(stamp), "type": detail.upper()}
        if detail not in kinds.LEGACY_OWNER_TYPES:
            fields["typeUrn"] = kinds.BUILT_IN_OWNER_TYPE + detail
        return fields


class _Links(_List):
    def detail(self, element: Json) -> str:
        return str(element["description"])

    def fields(self, detail: str, stamp: Stamp) -> Json:
        return {"description": detail, "createStamp": audit_stamp(stamp) | {"actor": MARK}}


class _Domain:
    aspect = "domains"

    def read(self, stored: Stored, actor: str) -> ByName:
        associations = {urn: {"domain": urn} for urn in stored.value.get("domains", [])}
        for association in stored.value.get("domainAssociations", []):
            if association["domain"] in associations:
                associations[association["domain"]] = association
        if not associations:
            return {"": (Entry(""),)}
        if "domainAssociations" in stored.value:
            author = _author(all(map(is_marked, associations.values())))
        else:
            # With no place for a mark, only a table's first domain cannot be somebody's change of mind.
            author = Author.UNKNOWN if str(stored.version) == "1" else Author.UNMARKED
        return {"": tuple(Entry(urn, "", author, raw=association) for urn, association in associations.items())}

    def write(self, aspect: Json, edits: ByName, stamp: Stamp) -> Json:
        associations = [entry.raw or {"domain": entry.value, **mark(stamp)} for entry in edits[""] if entry.value]
        domains = [association["domain"] for association in associations]
        return {**aspect, "domains": domains, "domainAssociations": associations}


@dataclass(frozen=True)
class _Deprecation:
    """One field of the aspect. Its `actor` says whose all of them are, and is each entry's `raw`."""

    field: str
    aspect = "deprecation"

    def read(self, stored: Stored, actor: str) -> ByName:
        held = stored.value.get(self.field)
        who = stored.value.get("actor")
        # A note is required, so ours is empty when the sidecar gave none. Somebody else's empty note is their edit.
        if held is None or (held == "" and who == MARK):
            return {}
        text = str(held).lower() if isinstance(held, bool) else held
        return {"": (Entry(text, "", _author(who == MARK), raw=who),)}

    def write(self, aspect: Json, edits: ByName, stamp: Stamp) -> Json:
        text = joined(edits[""]) or ""
        held: Any = text or None
        if self.field == "deprecated":
            held = text == "true"
        elif self.field == "note":
            held = text
        entries = edits[""]
        who = (entries[0].raw or MARK) if entries else aspect.get("actor", MARK)
        return with_field({"deprecated": False, "note": "", **aspect, "actor": who}, self.field, held)


class _Properties:
    aspect = "structuredProperties"

    def read(self, stored: Stored, actor: str) -> ByName:
        def entries(assignment: Json) -> Entries:
            # An edit in the UI may leave our mark in place, but it stamps its own user.
            ours = actor, assignment.get("attribution", {}).get("actor", actor)
            author = _author(assignment.get("lastModified", {}).get("actor") in ours)
            return tuple(
                Entry(property_text(primitive), "", author, raw=assignment) for primitive in assignment["values"]
            )

        return {assignment["propertyUrn"]: entries(assignment) for assignment in stored.value.get("properties", [])}

    def write(self, aspect: Json, edits: ByName, stamp: Stamp) -> Json:
        assignments = {assignment["propertyUrn"]: assignment for assignment in aspect.get("properties", [])}
        for urn, entries in edits.items():
            if not joined(entries):
                assignments.pop(urn, None)
                continue
            old = assignments.get(urn, {"propertyUrn": urn, "created": audit_stamp(stamp)})
            new = {"values": [property_value(entries[0].detail, entries[0].value)], "lastModified": audit_stamp(stamp)}
            assignments[urn] = entries[0].raw or old | new | mark(stamp)
        return {**aspect, "properties": list(assignments.values())}


class _Upstreams:
    aspect = "upstreamLineage"

    def read(self, stored: Stored, actor: str) -> ByName:
        def entry(edge: Json) -> Entry:
            properties = edge.get("properties", {})
            if properties.get("source") == MARK:
                return Entry(edge["dataset"], properties.get("from", ""), Author.US, raw=edge)
            author = Author.SOMEBODY_ELSE if properties else Author.UNMARKED
            return Entry(edge["dataset"], BY_HAND if properties.get("source") == "UI" else "", author, raw=edge)

        return {"": tuple(map(entry, stored.value.get("upstreams", [])))}

    def write(self, aspect: Json, edits: ByName, stamp: Stamp) -> Json:
        def edge(entry: Entry) -> Json:
            old: Json = entry.raw or {"dataset": entry.value, "type": "TRANSFORMED"}
            properties = {**old.get("properties", {}), "source": MARK, "from": entry.detail}
            ours = {**old, "auditStamp": audit_stamp(stamp), "properties": properties}
            return ours if entry.author is Author.US else old

        return {**aspect, "upstreams": list(map(edge, edits[""]))}


class _ColumnLineage:
    """Writes only our own edges, one for each column, since DataHub cannot patch an edge that has several."""

    aspect = "upstreamLineage"

    def read(self, stored: Stored, actor: str) -> ByName:
        columns: ByName = {}
        for edge in stored.value.get("fineGrainedLineages", []):
            author = _author(edge.get("transformOperation") == MARK)
            for _, path in map(field_parts, edge.get("downstreams", [])):
                name = field_name(path)
                entries = []
                for table, source_path in map(field_parts, edge.get("upstreams", [])):
                    source = field_name(source_path)
                    # The UI draws only an edge between dotted names.
                    is_misplaced = name != path or source != source_path
                    entries.append(Entry(table, source, author, is_misplaced=is_misplaced))
                columns[name] = (*columns.get(name, ()), *entries)
        return columns

    def write(self, aspect: Json, edits: ByName, stamp: Stamp) -> Json:
        """Replace our edges into some columns. Here `edits` is keyed by the URN of each column's field."""
        edges = []
        replaced = {}
        for edge in aspect.get("fineGrainedLineages", []):
            if edge.get("transformOperation") == MARK:
                table, path = field_parts(edge["downstreams"][0])
                urn = field_urn(table, field_name(path))
                if urn in edits:
                    replaced[urn] = edge
                    continue
            edges.append(edge)
        for urn, entries in edits.items():
            sources = sorted(field_urn(entry.value, entry.detail) for entry in entries if entry.author is Author.US)
            if sources:
                old = replaced.get(urn, {"upstreamType": "FIELD_SET", "downstreamType": "FIELD"})
                edges.append({**old, "downstreams": [urn], "upstreams": sources, "transformOperation": MARK})
        return {"upstreams": [], **aspect, "fineGrainedLineages": edges}


class _Renames:
    aspect = COLUMN_EDITS

    def read(self, stored: Stored, actor: str) -> ByName:
        renames, _ = read_notes(stored.value)
        return {"": tuple(Entry(rename, author=Author.US) for rename in renames)} if renames else {}

    def write(self, aspect: Json, edits: ByName, stamp: Stamp) -> Json:
        _, record = read_notes(aspect)
        return with_notes(aspect, [entry.value for entry in edits[""]], record, stamp)


def read_notes(aspect: Json) -> tuple[list[str], str]:
    """Return the renames that are done, and the table's record.

    Both are in the message of the `created` stamp, which neither a column's edit nor ingestion rewrites.
    """
    message = aspect.get("created", {}).get("message", "")
    try:
        notes = list(map(str, json.loads(message.removeprefix(_NOTES)))) if message.startswith(_NOTES) else []
    except (TypeError, ValueError):  # another program has cut it short
        notes = []
    renames = [note for note in notes if not note.startswith(RECORD_PREFIX)]
    return renames, next((note for note in notes if note.startswith(RECORD_PREFIX)), "")


def with_notes(aspect: Json, renames: list[str], record: str, stamp: Stamp) -> Json:
    notes = [*renames, record] if record else renames
    message = _NOTES + json.dumps(notes)
    return {COLUMN_LIST: [], **aspect, "created": {**aspect.get("created", audit_stamp(stamp)), "message": message}}


# `show` lists a table's details in this order.
MAPPINGS: dict[kinds.Kind, AspectMapping] = {
    kinds.DESCRIPTION: _Text(TABLE_EDITS, "description"),
    kinds.OWNERS: _Owners("ownership", "owners", "owner", "lastModified"),
    kinds.TAGS: _List("globalTags", "tags", "tag"),
    kinds.TERMS: _List("glossaryTerms", "terms", "urn", "auditStamp"),
    kinds.LINKS: _Links("institutionalMemory", "elements", "url"),
    kinds.DOMAIN: _Domain(),
    kinds.DEPRECATED: _Deprecation("deprecated"),
    kinds.DEPRECATION_NOTE: _Deprecation("note"),
    kinds.REPLACEMENT: _Deprecation("replacement"),
    kinds.PROPERTIES: _Properties(),
    kinds.UPSTREAM: _Upstreams(),
    kinds.COLUMN_LINEAGE: _ColumnLineage(),
    kinds.RENAME: _Renames(),
}
CONTAINER_MAPPINGS: dict[kinds.Kind, AspectMapping] = {
    kinds.DESCRIPTION: _Text("editableContainerProperties", "description"),
    **{kind: MAPPINGS[kind] for kind in (kinds.OWNERS, kinds.TAGS, kinds.TERMS, kinds.LINKS, kinds.DOMAIN)},
}


def property_text(primitive: Json) -> str:
    return repr(float(primitive["double"])).removesuffix(".0") if "double" in primitive else str(primitive["string"])


def property_value(value_type: str, text: str) -> Json:
    return {"double": float(text)} if value_type == "number" else {"string": text}


def _author(is_ours: bool) -> Author:
    return Author.US if is_ours else Author.SOMEBODY_ELSE
