"""The tags, terms, domains, teams, users and custom properties that the server has, and creating them."""

from contextlib import suppress
from functools import cache, cached_property

from catalog_sync.model.change import Conflict, Json, Refused
from catalog_sync.openmetadata.api import Absent, Api, by_name
from catalog_sync.openmetadata.entities.domain_moves import UNKNOWN_USER
from catalog_sync.openmetadata.entities.history import CONNECTORS, Role
from catalog_sync.openmetadata.names import join, split

COLLECTIONS = {
    "tag": "tags",
    "term": "glossaryTerms",
    "domain": "domains",
    "group": "teams",
    "user": "users",
    "classification": "classifications",
    "glossary": "glossaries",
}
ROOTS = {"tag": "classification", "term": "glossary"}  # what holds each of these
OWNER_SORTS = ("group", "user")
_NEW_TEAM = {"teamType": "Group", "isJoinable": False}  # otherwise anybody could join it, and so own its tables
_TYPES = "metadata/types"
_ONE_TEAM = "Multiple Users or Single Team Ownership"


class ServerDirectory:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._listed: dict[str, dict[str, Json]] = {}
        self.role_of = cache(self._role_of)
        self._properties_of = cache(self._read_properties)

    def listed(self, sort: str) -> dict[str, Json]:
        """Return everything of one sort, by its full name. Teams, users and properties go by their plain name.

        Teams and users that have been deactivated are listed too.
        """
        if sort not in self._listed:
            with self._api.expecting_its_answers():
                if sort == "property":
                    records = self._properties_of("table")
                elif sort == "term":
                    records = list(self._api.every(COLLECTIONS[sort], fields="tags"))
                elif sort in OWNER_SORTS:
                    records = list(self._api.every(COLLECTIONS[sort], include="all"))
                else:
                    records = list(self._api.every(COLLECTIONS[sort]))
                key = "name" if sort in (*OWNER_SORTS, "property") else "fullyQualifiedName"
                self._listed[sort] = {record[key]: record for record in records}
        return self._listed[sort]

    def _read_properties(self, entity_type: str) -> list[Json]:
        return self._api.get(by_name(_TYPES, entity_type), fields="customProperties").get("customProperties") or []

    def reference(self, named: Json) -> Json:
        """Turn an owner or a domain, given by its type and name, into the server's form, which is by id."""
        kind, name = named["type"], named["name"]
        sort = "group" if kind == "team" else kind
        if record := self.listed(sort).get(name):
            return {"id": record["id"], "type": kind}
        raise Absent("catalog-refused", f"OpenMetadata has no {kind} `{name}`.", "Restore it there.")

    @cached_property
    def allows_one_team_only(self) -> bool:
        # An admin can switch this rule off. It is on by default, and so where the server does not say.
        with suppress(Refused), self._api.expecting_its_answers():
            rules = self._api.get("system/settings/entityRulesSettings/table")
            return any(rule["name"] == _ONE_TEAM and rule.get("enabled", True) for rule in rules)
        return True

    def _role_of(self, user: str) -> Role:
        if user == UNKNOWN_USER:
            return Role.PERSON
        if user in CONNECTORS:
            return Role.BOT if user == self._api.user else Role.CONNECTOR
        # A person who runs this tool with their own token is still a person, who also edits in the UI.
        record = self._api.find(by_name("users", join(user)), include="all")
        return Role.BOT if record and record.get("isBot") else Role.PERSON

    def create(self, sort: str, name: str, definition: Json) -> None:
        """Create something unless it is there, and before it any classification, glossary or parent that it needs."""
        if name in self.listed(sort):
            return
        if sort == "property":
            self.define_property("table", name, definition)
        else:
            body = {"name": name, **_NEW_TEAM} if sort == "group" else self._create_parents(sort, split(name))
            with suppress(Conflict):  # the next read tells whether it is there, or only deleted
                self._api.call("POST", COLLECTIONS[sort], {"description": "", **body, **definition})
        self._listed.pop(sort, None)

    def _create_parents(self, sort: str, parts: list[str]) -> Json:
        """Create what holds the thing with this full name, and return the fields that place it there."""
        body = {"name": parts[-1]}
        if sort == "domain":
            body["domainType"] = "Aggregate"
        if root := ROOTS.get(sort):
            body[root] = join(parts[0])
            self.create(root, body[root], {})
        if len(parts) > (2 if root else 1):
            body["parent"] = join(*parts[:-1])
            self.create(sort, body["parent"], {})
        return body

    def define_property(self, entity_type: str, name: str, definition: Json) -> None:
        """Give tables or schemas a custom property, unless they have it."""
        if any(existing["name"] == name for existing in self._properties_of(entity_type)):
            return
        entity_type_id = self._type_id(entity_type)
        value_type_id = self._type_id(definition["propertyType"]["name"])
        body = {**definition, "name": name, "propertyType": {"id": value_type_id, "type": "type"}}
        self._api.call("PUT", f"{_TYPES}/{entity_type_id}", body)
        self._properties_of.cache_clear()
        self._listed.pop("property", None)

    def _type_id(self, name: str) -> str:
        return str(self._api.get(by_name(_TYPES, name))["id"])
