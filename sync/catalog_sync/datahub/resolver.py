"""Finds the entity behind a URN, an id or a display name, since DataHub itself accepts a link to nothing."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache

from catalog_sync.catalog.converge import EntityResult, read_in_batches
from catalog_sync.catalog.draft import content_of
from catalog_sync.catalog.tables import existing_entities
from catalog_sync.datahub.entities.mappings import property_text
from catalog_sync.datahub.entities.tables import is_deleted
from catalog_sync.datahub.server import SEARCH_LIMIT, Index
from catalog_sync.model.change import Refused, Store
from catalog_sync.model.effects import Effect
from catalog_sync.model.ids import entity_type, short
from catalog_sync.model.kinds import OWNER_TYPES
from catalog_sync.model.problem import Problem, listing, nearest
from catalog_sync.model.table import composed
from catalog_sync.model.vocabulary import ENTITY_TYPES, SECTIONS, Entity, Reference

INFO_ASPECTS = {
    "tag": "tagProperties",
    "term": "glossaryTermInfo",
    "domain": "domainProperties",
    "group": "corpGroupInfo",
    "property": "propertyDefinition",
    "user": "corpUserInfo",
    "ownership type": "ownershipTypeInfo",
    "table": "schemaMetadata",
}
_NAME_FIELDS = ("name", "displayName", "email")
_PROFILE = "corpUserEditableInfo"  # what a user typed, where no directory supplies it


class Resolver:
    def __init__(self, store: Store, index: Index) -> None:
        self._store = store
        self._index = index
        self._answers: dict[Reference, Entity | Problem] = {}
        self._created: defaultdict[str, list[Entity]] = defaultdict(list)
        self._search = cache(self._search_entities)

    def find(self, reference: Reference) -> Entity | None:
        return existing_entities(self.look_up([reference])).get(reference)

    def spelling(self, kind: str, urn: str) -> str | None:
        if not (entity := self.find(Reference(kind, urn))):
            return None
        # What is made in the UI has a random id. Any other id outlasts a change of name.
        names = entity.names if re.fullmatch(r"[0-9a-f-]{32,}", short(urn)) else ()
        for name in (*names, short(urn)):
            if name == name.strip() and self.find(Reference(kind, name)) == entity:
                return name
        return urn

    def learn(self, kind: str, created: EntityResult) -> None:
        """Remember what was just created, since search lags behind writes and never sees a plan's."""
        if entity := _entity(kind, created):
            self._created[kind].append(entity)
        self._answers = {key: answer for key, answer in self._answers.items() if isinstance(answer, Entity)}

    def look_up(self, references: Iterable[Reference]) -> dict[Reference, Entity | Problem]:
        references = list(dict.fromkeys(references))
        by_kind: defaultdict[str, list[Reference]] = defaultdict(list)
        for reference in references:
            if reference in self._answers:
                continue
            if entity_type(reference.urn) == ENTITY_TYPES[reference.kind]:
                by_kind[reference.kind].append(reference)
            else:
                message = f"{reference.name} is not a {reference.kind}."
                self._answers[reference] = Problem("unknown-reference", message, "Correct the URN.")
        for kind, wanted in by_kind.items():
            by_urn = {result.urn: result for result in self._read(kind, [reference.urn for reference in wanted])}
            for reference in wanted:
                result = by_urn[reference.urn]
                answer = result.failure or _entity(kind, result) or self._by_name(reference, result)
                self._answers[reference] = answer
                if isinstance(answer, Entity):
                    self._answers[Reference(kind, answer.urn)] = answer
        return {reference: self._answers[reference] for reference in references}

    def _read(self, kind: str, urns: list[str]) -> Iterable[EntityResult]:
        aspects = [INFO_ASPECTS[kind]]
        if kind != "domain":  # a domain has no status, and older servers fail if asked for it
            aspects.append("status")
        # A tag that ingestion mentioned has only its key. A table that has only its key is a ghost.
        if kind == "user":
            aspects += ["corpUserKey", _PROFILE]
        elif kind != "table":
            aspects.append(f"{ENTITY_TYPES[kind]}Key")
        return read_in_batches(self._store, aspects, urns)

    def _by_name(self, reference: Reference, by_id: EntityResult) -> Entity | Problem:
        kind = reference.kind
        name = reference.name
        try:
            known = self._candidates(kind, name)
        except Refused as error:
            return error.problem
        candidates = [*known, *self._created[kind]]
        matches = {entity.urn: entity for entity in candidates if name.casefold() in map(str.casefold, _names(entity))}
        if len(matches) == 1:
            return next(iter(matches.values()))
        if matches:
            return Problem("ambiguous-reference", f"The {kind} `{name}` could be {listing(matches)}.", "Give its URN.")
        if is_deleted(by_id.stored):
            fix = "Restore it, or use another."
            return Problem("deleted-reference", f"The {kind} `{name}` is deleted in the catalog.", fix)
        fix = _fix_for_unknown(kind, name, known)
        return Problem(
            "unknown-reference", f"The catalog has no {kind} `{name}`.", fix, special_effect=Effect.NOT_IN_CATALOG
        )

    def _candidates(self, kind: str, name: str) -> list[Entity]:
        """List every entity of a kind. If there are too many, also search for the name."""
        if kind == "table":
            return []
        entities, is_all = self._search(kind, "*")
        if is_all:
            return entities
        phrase = name.replace('"', " ")
        named, _ = self._search(kind, f'"{phrase}"')
        return [*entities, *named]

    def _search_entities(self, kind: str, query: str) -> tuple[list[Entity], bool]:
        """Return what was found, and whether that is all there is."""
        urns = self._index.search(ENTITY_TYPES[kind], query)
        entities = [_entity(kind, result) for result in self._read(kind, urns)]
        return [entity for entity in entities if entity], len(urns) < SEARCH_LIMIT


def _fix_for_unknown(kind: str, name: str, known: list[Entity]) -> str:
    if kind == "group" and "@" in name:
        return f"A bare name is a group. For a person, write `user:{name}`."
    names = list(OWNER_TYPES) if kind == "ownership type" else []
    for entity in known:
        names += _names(entity)
    if similar := nearest(name, names):
        return f"Did you mean `{similar}`?"
    if section := SECTIONS.get(kind):
        return f"Declare it under `vocabulary.{section}` in datasets.yml."
    return "Check the name."


def _entity(kind: str, result: EntityResult) -> Entity | None:
    if is_deleted(result.stored) or not result.stored.keys() - {"status"}:
        return None
    info = (
        {} if kind == "table" else content_of(result.stored, _PROFILE) | content_of(result.stored, INFO_ASPECTS[kind])
    )
    return Entity(
        result.urn,
        names=tuple(composed(info[field]) for field in _NAME_FIELDS if info.get(field)),
        value_type=info.get("valueType", "").rpartition(".")[2],
        allowed=tuple(property_text(allowed["value"]) for allowed in info.get("allowedValues", [])),
        is_immutable=bool(info.get("immutable")),
        fits_tables=any(type_urn.endswith(".dataset") for type_urn in info.get("entityTypes", [])),
    )


def _names(entity: Entity) -> list[str]:
    return [short(entity.urn), *entity.names]
