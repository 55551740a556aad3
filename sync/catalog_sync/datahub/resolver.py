"""Finds the entity behind a URN, an id or a display name. DataHub itself would store a link to nothing."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache

from catalog_sync.catalog.converge import Result, survey
from catalog_sync.catalog.draft import value
from catalog_sync.catalog.store import SEARCH_LIMIT, Refused, Store
from catalog_sync.model.problem import Problem, listing, nearest
from catalog_sync.model.table import composed
from catalog_sync.model.vocabulary import KINDS, Entity, Reference, short
from catalog_sync.plan.lists import OWNER_TYPES

_NAME_FIELDS = ("name", "displayName", "email")
_PROFILE = "corpUserEditableInfo"  # what a user typed, where no directory supplies it


class Resolver:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._answers: dict[Reference, Entity | Problem] = {}
        self._created: defaultdict[str, list[Entity]] = defaultdict(list)
        self._search = cache(self._search_entities)

    def find(self, reference: Reference) -> Entity | None:
        answer = self.answer(reference)
        return answer if isinstance(answer, Entity) else None

    def answer(self, reference: Reference) -> Entity | Problem:
        self.prefetch([reference])
        return self._answers[reference]

    def spelling(self, kind: str, urn: str) -> str | None:
        """The most readable name that leads to this entity and no other. None if it is not there."""
        if not (entity := self.find(Reference(kind, urn))):
            return None
        # What is made in the UI has a random id. Any other id outlasts a change of name.
        names = _names(entity)[1:] if re.fullmatch(r"[0-9a-f-]{32,}", short(urn)) else []
        candidates = (name for name in (*names, short(urn)) if name == name.strip())
        return next((name for name in candidates if self.find(Reference(kind, name)) == entity), urn)

    def learn(self, kind: str, created: Entity) -> None:
        """Search lags behind writes, and never sees a plan's."""
        self._created[kind].append(created)
        self._answers = {key: answer for key, answer in self._answers.items() if isinstance(answer, Entity)}

    def prefetch(self, references: Iterable[Reference]) -> None:
        by_kind: defaultdict[str, list[Reference]] = defaultdict(list)
        for reference in dict.fromkeys(references):
            if reference in self._answers:
                continue
            if reference.urn.startswith(f"urn:li:{KINDS[reference.kind].entity_type}:"):
                by_kind[reference.kind].append(reference)
            else:
                message = f"{reference.name} is not a {reference.kind}."
                self._answers[reference] = Problem("unknown-reference", message, "Correct the URN.")
        for kind, wanted in by_kind.items():
            by_urn = {result.urn: result for result in self._read(kind, [reference.urn for reference in wanted])}
            for reference in wanted:
                result = by_urn[reference.urn]
                self._answers[reference] = answer = (
                    result.failure or _entity(kind, result) or self._by_name(reference, result)
                )
                if isinstance(answer, Entity):
                    self._answers[Reference(kind, answer.urn)] = answer

    def _read(self, kind: str, urns: list[str]) -> Iterable[Result]:
        entity_type = KINDS[kind].entity_type
        # A tag that ingestion mentioned has only its key. A table that has only its key is a ghost.
        key = [] if kind == "table" else ["corpUserKey", _PROFILE] if kind == "user" else [f"{entity_type}Key"]
        status = [] if kind == "domain" else ["status"]  # a domain has none, and older servers fail if asked for it
        return survey(self._store, [KINDS[kind].info_aspect, *status, *key], urns)

    def _by_name(self, reference: Reference, by_id: Result) -> Entity | Problem:
        kind, name = reference.kind, reference.name
        try:
            known, is_all = ([], True) if kind == "table" else self._search(kind, "*")
            if not is_all:
                known = [*known, *self._search(kind, '"' + name.replace('"', " ") + '"')[0]]
        except Refused as error:
            return error.problem
        matches = {
            one.urn: one for one in [*known, *self._created[kind]] if name.casefold() in map(str.casefold, _names(one))
        }
        if len(matches) == 1:
            return next(iter(matches.values()))
        if matches:
            return Problem("ambiguous-reference", f"The {kind} `{name}` could be {listing(matches)}.", "Give its URN.")
        if value(by_id.stored, "status").get("removed"):
            return Problem(
                "deleted-reference", f"The {kind} `{name}` is deleted in the catalog.", "Restore it, or use another."
            )
        section = KINDS[kind].section
        fix = f"Declare it under `vocabulary.{section}` in datasets.yml." if section else "Check the name."
        built_in = OWNER_TYPES if kind == "ownership type" else ()
        if kind == "group" and "@" in name:
            fix = f"A bare name is a group. For a person, write `user:{name}`."
        elif similar := nearest(name, [*built_in, *(other for one in known for other in _names(one))]):
            fix = f"Did you mean `{similar}`?"
        return Problem("unknown-reference", f"The catalog has no {kind} `{name}`.", fix)

    def _search_entities(self, kind: str, query: str) -> tuple[list[Entity], bool]:
        """What was found, and whether that is all there is."""
        urns = self._store.search(KINDS[kind].entity_type, query)
        return [one for result in self._read(kind, urns) if (one := _entity(kind, result))], len(urns) < SEARCH_LIMIT


def _entity(kind: str, result: Result) -> Entity | None:
    if value(result.stored, "status").get("removed") or not result.stored.keys() - {"status"}:
        return None
    info = {} if kind == "table" else value(result.stored, KINDS[kind].info_aspect)
    return Entity(result.urn, value(result.stored, _PROFILE) | info)


def _names(entity: Entity) -> list[str]:
    return [short(entity.urn), *(composed(entity.info[field]) for field in _NAME_FIELDS if entity.info.get(field))]
