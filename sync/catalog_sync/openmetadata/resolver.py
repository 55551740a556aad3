"""Finds the tag, term, domain, team, user or property behind a name in a sidecar."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from catalog_sync.model.change import Json, Refused
from catalog_sync.model.effects import Effect
from catalog_sync.model.ids import make_id
from catalog_sync.model.problem import Problem, listing, nearest
from catalog_sync.model.table import composed
from catalog_sync.model.vocabulary import ENTITY_TYPES, SECTIONS, Entity, Reference
from catalog_sync.openmetadata.directory import COLLECTIONS, ROOTS, ServerDirectory
from catalog_sync.openmetadata.names import join, name_in, split
from catalog_sync.openmetadata.vocabulary import HOME, allowed_values, declared_as, type_name, value_type_of

# Only an admin may read the setting that names it. The server accepts its tags in `tags`, and does not store them.
_CERTIFICATION = "certification."


class Resolver:
    def __init__(self, directory: ServerDirectory) -> None:
        self._directory = directory
        self._answers: dict[Reference, Entity | Problem] = {}
        self._created: defaultdict[str, dict[str, Json]] = defaultdict(dict)

    def records(self, sort: str) -> dict[str, Json]:
        listed = self._directory.listed(sort)
        return self._created[sort] | listed if self._created[sort].keys() - listed.keys() else listed

    def learn(self, sort: str, name: str, definition: Json) -> None:
        """Remember what was just created, since the server never sees a plan's."""
        self._created[sort][name] = definition
        self._answers.clear()

    def look_up(self, references: Iterable[Reference]) -> dict[Reference, Entity | Problem]:
        references = list(references)
        for reference in references:
            if reference in self._answers:
                continue
            try:
                self._answers[reference] = self._find(reference.kind, name_in(reference.urn))
            except Refused as error:
                self._answers[reference] = error.problem
        return {reference: self._answers[reference] for reference in references}

    def spelling(self, sort: str, urn: str) -> str | None:
        names = name_in(urn).removeprefix(f"{HOME}."), name_in(urn)
        answers = self.look_up(Reference(sort, name) for name in names)
        for reference, answer in answers.items():
            if isinstance(answer, Entity) and answer.urn == urn:
                return reference.name
        return None

    def exclusive_labels(self, urn: str) -> Iterator[tuple[str, str]]:
        """Yield a tag or term, and each tag that a term brings, with its parent if that allows only one child."""
        sort, name = declared_as(urn)
        labels = [(sort, name)]
        if sort == "term":
            brought = self.records(sort).get(name, {}).get("tags") or ()
            labels += [("tag", tag["tagFQN"]) for tag in brought]
        for label_sort, label in labels:
            parent = join(*split(label)[:-1])
            record = self.records(label_sort).get(parent) or self.records(ROOTS[label_sort]).get(parent, {})
            if record.get("mutuallyExclusive"):
                yield label, parent

    def _find(self, sort: str, name: str) -> Entity | Problem:
        if _is_certification(sort, name):
            message = f"`{name}` is a certification, which OpenMetadata does not store as a tag."
            return Problem("invalid-value", message, "Certify the table in the catalog, or use another tag.")
        records = self.records(sort) if sort in (*COLLECTIONS, "property") else {}
        usable = {
            key: record
            for key, record in records.items()
            if not (record.get("deleted") or _is_certification(sort, key))
        }
        if name in records:
            matches = [name]
        elif sort in ROOTS and f"{HOME}.{name}" in records:  # what we declared, whatever else has come to end so
            matches = [f"{HOME}.{name}"]
        else:
            deactivated = {key: record for key, record in records.items() if record.get("deleted")}
            matches = _matching(sort, name, usable) or _matching(sort, name, deactivated)
        if len(matches) == 1:
            return _entity(sort, matches[0], records[matches[0]])
        if matches:
            return Problem(
                "ambiguous-reference", f"The {sort} `{name}` could be {listing(matches)}.", "Write one of those."
            )
        section = SECTIONS.get(sort)
        fix = f"Declare it under `vocabulary.{section}` in datasets.yml." if section else "Check the name."
        known: dict[str, str] = {}
        for key, record in usable.items():
            known |= dict.fromkeys(_names(sort, key, record), key)
        if sort == "group" and "@" in name:
            fix = f"A bare name is a team. For a person, write `user:{name}`."
        elif similar := nearest(name, known):
            fix = f"Did you mean `{known[similar]}`?"
        return Problem(
            "unknown-reference", f"The catalog has no {sort} `{name}`.", fix, special_effect=Effect.NOT_IN_CATALOG
        )


def _is_certification(sort: str, name: str) -> bool:
    return sort == "tag" and name.casefold().startswith(_CERTIFICATION)


def _names(sort: str, key: str, record: Json) -> list[str]:
    """List all that something answers to: its full name, each end of that, and its display name or address."""
    parts = split(key) if sort in (*ROOTS, "domain") else []
    ends = (".".join(parts[start:]) for start in range(len(parts)))
    return [composed(name) for name in (key, *ends, record.get("displayName"), record.get("email")) if name]


def _matching(sort: str, name: str, records: dict[str, Json]) -> list[str]:
    """List the records that answer to a name. Case decides only between several."""
    names = {key: _names(sort, key, record) for key, record in records.items()}
    matches = [key for key in names if name.casefold() in map(str.casefold, names[key])]
    return [key for key in matches if name in names[key]] or matches


def _entity(sort: str, name: str, record: Json) -> Entity | Problem:
    urn = make_id(ENTITY_TYPES[sort], name)
    if record.get("disabled"):
        return Problem(
            "deleted-reference", f"The {sort} `{name}` is disabled in the catalog.", "Enable it, or use another."
        )
    if record.get("deleted"):
        message = f"The {sort} `{name}` is deactivated in the catalog."
        return Problem("deleted-reference", message, "Restore it there, or name another owner.")
    team_type = record.get("teamType", "Group")
    if team_type != "Group":
        message = f"The team `{name}` is of type {team_type}, and only a team of type Group can be an owner."
        return Problem("invalid-value", message, "Name one of its groups.")
    if sort != "property":
        return Entity(urn)
    if not (value_type := value_type_of(record)):
        message = f"The property `{name}` is of type {type_name(record)}, in a form that a sidecar cannot write."
        return Problem("invalid-value", message, "Set it in the catalog, and take it out of the sidecar.")
    return Entity(urn, value_type=value_type, allowed=allowed_values(record))
