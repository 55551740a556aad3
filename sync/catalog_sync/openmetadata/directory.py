"""The tags, terms, domains, teams, users and custom properties that the server has, and creating them."""

from contextlib import suppress
from functools import cache, cached_property

from catalog_sync.model.change import Conflict, Json, Refused
from catalog_sync.openmetadata.api import Absent, Api, by_name
from catalog_sync.openmetadata.entities.history import INGESTION_BOT, Role
from catalog_sync.openmetadata.names import join, split

COLLECTIONS = {"tag": "tags", "term": "glossaryTerms", "domain": "domains", "group": "teams", "user": "users"}
COLLECTIONS |= {"classification": "classifications", "glossary": "glossaries"}
ROOTS = {"tag": "classification", "term": "glossary"}  # what holds each of these
_TYPES = "metadata/types"
_ONE_TEAM = "Multiple Users or Single Team Ownership"


class Directory:
    def __init__(self, api: Api) -> None:
        self._api, self._listed = api, dict[str, dict[str, Json]]()
        self.role_of, self._properties_of = cache(self._role_of), cache(self._read_properties)

    def listed(self, sort: str) -> dict[str, Json]:
        """Return everything of one sort, by its full name. Teams, users and properties go by their plain name."""
        if sort not in self._listed:
            with self._api.expecting_its_answers():
                if sort == "property":
                    records = self._properties_of("table")
                else:
                    records = list(self._api.every(COLLECTIONS[sort], **({"fields": "tags"} if sort == "term" else {})))
                key = "name" if sort in ("group", "user", "property") else "fullyQualifiedName"
                self._listed[sort] = {one[key]: one for one in records}
        return self._listed[sort]

    def _read_properties(self, entity_type: str) -> list[Json]:
        return self._api.get(by_name(_TYPES, entity_type), fields="customProperties").get("customProperties") or []

    def reference(self, item: Json) -> Json:
        """Give the server's form of an owner or a domain, which is by id."""
        if record := self.listed("group" if item["type"] == "team" else item["type"]).get(item["name"]):
            return {"id": record["id"], "type": item["type"]}
        raise Absent("catalog-refused", f"OpenMetadata has no {item['type']} `{item['name']}`.", "Restore it there.")

    @cached_property
    def allows_one_team_only(self) -> bool:
        """An admin can switch this rule off. It is on by default, and so where the server does not say."""
        with suppress(Refused), self._api.expecting_its_answers():
            rules = self._api.get("system/settings/entityRulesSettings/table")
            return any(rule["name"] == _ONE_TEAM and rule.get("enabled", True) for rule in rules)
        return True

    def _role_of(self, user: str) -> Role:
        """A person who runs this tool with their own token is still a person, who also edits in the UI."""
        if user == INGESTION_BOT:
            return Role.BOT if user == self._api.user else Role.CONNECTOR
        record = self._api.find(by_name("users", join(user)), include="all")
        return Role.BOT if record and record.get("isBot") else Role.PERSON

    def create(self, sort: str, name: str, definition: Json) -> None:
        """Create something unless it is there, and before it any classification, glossary or parent that it needs."""
        if name in self.listed(sort):
            return
        if sort == "property":
            self.define("table", name, definition)
        else:
            body = {"name": name, "teamType": "Group"} if sort == "group" else self._placed(sort, split(name))
            with suppress(Conflict):  # the next read tells whether it is there, or only deleted
                self._api.call("POST", COLLECTIONS[sort], {"description": "", **body, **definition})
        self._listed.pop(sort, None)

    def _placed(self, sort: str, parts: list[str]) -> Json:
        body = {"name": parts[-1]} | ({"domainType": "Aggregate"} if sort == "domain" else {})
        if root := ROOTS.get(sort):
            body[root] = join(parts[0])
            self.create(root, body[root], {})
        if len(parts) > (2 if root else 1):
            body["parent"] = join(*parts[:-1])
            self.create(sort, body["parent"], {})
        return body

    def define(self, entity_type: str, name: str, definition: Json) -> None:
        """Give tables or schemas a custom property, unless they have it."""
        if any(one["name"] == name for one in self._properties_of(entity_type)):
            return
        holder, kind = (
            self._api.get(by_name(_TYPES, one))["id"] for one in (entity_type, definition["propertyType"]["name"])
        )
        body = {**definition, "name": name, "propertyType": {"id": kind, "type": "type"}}
        self._api.call("PUT", f"{_TYPES}/{holder}", body)
        self._properties_of.cache_clear()
        self._listed.pop("property", None)
