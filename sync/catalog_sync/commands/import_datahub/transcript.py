"""Copies one table from the catalog into its sidecar: what the sidecar lacks, and what catch-up calls drift."""

import re
from collections.abc import Callable
from typing import Any

from catalog_sync.catalog.converge import Result
from catalog_sync.catalog.draft import value
from catalog_sync.commands.authoring import Sheet, is_literal
from catalog_sync.datahub.fields import Schema, field_name
from catalog_sync.datahub.resolver import Resolver
from catalog_sync.model.change import Json
from catalog_sync.model.problem import Location, Problem
from catalog_sync.model.table import Lists, Text, column_key, trimmed
from catalog_sync.model.vocabulary import Reference, short
from catalog_sync.pipeline.publish.policies import Policies
from catalog_sync.plan import entries, lists, values
from catalog_sync.plan.decision import excerpt
from catalog_sync.plan.publishing import plan_publication
from catalog_sync.warehouses.platform import Platform
from catalog_sync.yamlio.editor import Extend


class Transcript:
    def __init__(
        self, sheet: Sheet, result: Result, resolver: Resolver, policies: Policies, platform: Platform
    ) -> None:
        self._sheet, self._stored, self._resolver, self._platform = sheet, result.stored, resolver, platform
        self._table = table = policies.with_urns(sheet.table)
        self._texts = table.texts()
        self._policy = policies.of(table, git_wins=False)
        # Any other difference is an edit in Git that has not been published yet.
        plan = plan_publication(result.urn, table, self._policy, result.stored)
        self._drifted = {problem.location for problem in plan.problems if problem.rule == "drift"}
        self._problems: list[Problem] = []

    def write(self, include_ingested: bool) -> list[Problem]:
        stored, block = self._stored, self._sheet.block
        ingested = value(stored, "datasetProperties") if include_ingested else {}
        self._description("", value(stored, "editableDatasetProperties"), ingested)
        holder = {kind.aspect: value(stored, kind.aspect) for kind in lists.LISTS.values()}
        self._lists(holder, self._table.lists, lambda: block)
        self._domain(value(stored, "domains").get("domains"))
        self._deprecation(value(stored, "deprecation"))
        self._properties(value(stored, "structuredProperties").get("properties", []))

        schema = Schema(value(stored, "schemaMetadata"))
        edits = entries.Entries(value(stored, entries.ASPECT), schema).by_path
        for path, field in schema.by_path.items():
            name, entry = field_name(path), edits.get(path, {})
            if len(schema.matches(name)) == 1 and name == name.strip():
                self._column(name, entry, field if include_ingested else {})
            elif entry:
                self._skip(f"The edits to `{name}`", "a sidecar cannot tell that column from another")
        if stranded := edits.keys() - schema.by_path.keys():
            self._skip(f"The edits under `{min(stranded)}`", "the schema has no such path, so readers do not see them")
        return self._problems

    def _column(self, name: str, entry: Json, ingested: Json) -> None:
        self._description(name, entry, ingested)
        listed = self._sheet.listed(name)
        self._lists(entry, listed.lists if listed else {}, lambda: self._sheet.column(name))

    def _skip(self, what: str, why: str, location: Location | None = None) -> None:
        message = f"{what} could not be imported: {why}."
        place = location or Location(self._sheet.path)
        self._problems.append(Problem("not-imported", message, "The catalog keeps it.", place, "warning"))

    def _takes(self, key: str) -> bool:
        """Whether the catalog's word on this key of `Table.texts` goes into the sidecar."""
        own = self._texts.get(key)
        return own is None or key[1:] in self._table.inherited or own.location in self._drifted

    def _description(self, column: str, edited: Json, ingested: Json) -> None:
        key, subject = column_key(column), f"The description of `{column}`" if column else "The table's description"
        text = edited.get("description", trimmed(ingested.get("description", "")) or None)
        if text is None or not self._takes(key):
            return
        own: Text | None = self._texts.get(key)
        if own and own.typed:
            self._skip(subject, f"it is {excerpt(text)}, and the sidecar refers to shared text", own.location)
        elif not is_literal(text):
            self._skip(subject, "a sidecar would not read it as the same text")
        else:
            self._sheet.describe(column, trimmed(text))
            self._replacing(key)

    def _replacing(self, *keys: str) -> None:
        """What no commit holds would be gone for good, so it is printed whole."""
        for key in keys:
            if (own := self._texts.get(key)) and own.value and key[1:] not in self._table.inherited:
                reference = values.reference(key[1:], own.value) if key.startswith("/") else None
                if not self._policy.was_in_git(
                    key, values.as_stored(own.value, self._resolver.find(reference) if reference else None)
                ):
                    message = f"The catalog's value replaces one that no commit holds: {own.value}"
                    fix = "Put it back if it is right."
                    self._problems.append(Problem("text-replaced", message, fix, own.location, "warning"))

    def _lists(self, holder: Json, own: Lists, patch: Callable[[], Json]) -> None:
        for name, kind in lists.LISTS.items():
            if not (aspect := holder.get(kind.aspect)):
                continue
            # One of ours that the sidecar's own list lacks is on its way out.
            has_key = name in own and not (own is self._table.lists and name in self._table.inherited)
            unlisted = lists.unlisted(name, aspect, own.get(name, ()), self._policy)
            items = (self._item(name, entry) for entry in unlisted if not (has_key and lists.is_ours(entry)))
            if added := [item for item in items if item]:
                patch()[name] = Extend(added)

    def _item(self, name: str, entry: Json) -> Any:
        target, detail = lists.as_member(name, entry)
        if name == "links":
            if re.fullmatch(r"https?://\S+", target) and detail:
                return {"url": target, "label": detail}
            return self._skip(f"The link {target}", "it is not http(s), or has no label")
        kind = Reference.to_owner(target).kind if name == "owners" else lists.LISTS[name].noun
        spelling = self._spelling(kind, target)
        if name != "owners" or not spelling:
            return spelling
        owner = spelling if spelling == target else f"{kind}:{spelling}"
        role = self._spelling("ownership type", detail) if detail.startswith("urn:") else detail
        return owner if role == lists.OWNER_TYPES[0] else role and {"id": owner, "type": role}

    def _spelling(self, kind: str, urn: str) -> str | None:
        if not (spelling := self._resolver.spelling(kind, urn)):
            self._skip(f"The {kind} `{short(urn)}`", "the catalog has no such thing, or has it as deleted")
        return spelling

    def _domain(self, urns: list[str] | None) -> None:
        own = self._table.values.get("domain")
        current = self._resolver.find(Reference("domain", own.value)) if own and own.value else None
        if urns is None or urns == ([current.urn] if current else []) or not self._takes("/domain"):
            return
        if urns[1:]:
            self._skip("The domain", "the table has several")
        elif (spelling := self._spelling("domain", urns[0]) if urns else "") is not None:
            self._sheet.block["domain"] = spelling
            self._replacing("/domain")

    def _deprecation(self, aspect: Json) -> None:
        if not aspect.get("deprecated"):
            if aspect and "deprecated" in self._table.values and self._takes("/deprecated"):
                self._sheet.block["deprecated"] = False
                self._replacing("/deprecated.note", "/deprecated.replacement")
            return
        is_reversed = "deprecated" in self._table.values and self._table.values["deprecated"].value == "false"
        if is_reversed and not self._takes("/deprecated"):
            return
        stored = {"note": aspect.get("note", "").strip(), "replacement": self._replacement(aspect.get("replacement"))}
        details = {
            key: text
            for key, text in stored.items()
            if (text or f"deprecated.{key}" in self._table.values) and self._takes(f"/deprecated.{key}")
        }
        if details or self._takes("/deprecated"):
            self._sheet.block["deprecated"] = details or True
            self._replacing(*(f"/deprecated.{key}" for key in details))

    def _replacement(self, urn: str | None) -> str:
        if not urn or not self._resolver.find(Reference("table", urn)):
            if urn:
                self._skip(f"The replacement {urn}", "the catalog has no such table")
            return ""
        # By name where it can be, so that the sidecar serves every `env`.
        name, own = self._platform.name_of(urn), self._platform.name(self._table)
        return f"{name.dataset}.{name.table}" if name and name.project == own.project else urn

    def _properties(self, assignments: list[Json]) -> None:
        keys = {
            definition.urn: key
            for key, text in self._table.values.items()
            if (reference := values.reference(key, text.value)) and (definition := self._resolver.find(reference))
        }
        for assignment in assignments:
            urn, texts = assignment["propertyUrn"], values.texts_of(assignment)
            name = keys[urn].removeprefix("properties.") if urn in keys else self._spelling("property", urn)
            definition = self._resolver.find(Reference("property", urn))
            if not (name and definition) or (urn in keys and not self._takes(f"/{keys[urn]}")):
                continue
            if len(texts) != 1 or not texts[0].strip() or values.property_fault(definition, texts[0].strip()):
                self._skip(f"The property `{name}`", "it has several values, or one that its definition does not allow")
                continue
            self._replacing(f"/{keys.get(urn)}")
            if name.lower() == "classification":
                self._sheet.block["classification"] = texts[0].strip()
            else:
                self._sheet.block.setdefault("properties", {})[name] = texts[0].strip()
