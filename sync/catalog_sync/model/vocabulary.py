"""The things that a sidecar can refer to."""

from dataclasses import dataclass

from catalog_sync.model.change import Json
from catalog_sync.model.problem import Location
from catalog_sync.model.table import composed

# Marks a value as added by this tool. Catalogs hold it, so it can never change.
MARK = "urn:li:corpuser:catalog-sync"


@dataclass(frozen=True)
class Kind:
    entity_type: str
    info_aspect: str
    section: str = ""  # of `vocabulary`, if it can be declared there


KINDS = {
    "tag": Kind("tag", "tagProperties", "tags"),
    "term": Kind("glossaryTerm", "glossaryTermInfo", "terms"),
    "domain": Kind("domain", "domainProperties", "domains"),
    "group": Kind("corpGroup", "corpGroupInfo", "groups"),
    "property": Kind("structuredProperty", "propertyDefinition", "properties"),
    "user": Kind("corpuser", "corpUserInfo"),
    "ownership type": Kind("ownershipType", "ownershipTypeInfo"),
    "table": Kind("dataset", "schemaMetadata"),
}


@dataclass(frozen=True)
class Reference:
    kind: str
    name: str  # a URN, an id or a display name

    def __post_init__(self) -> None:
        if not self.name.startswith("urn:li:"):
            object.__setattr__(self, "name", composed(self.name))

    @classmethod
    def to_owner(cls, text: str) -> "Reference":
        prefix, _, name = text.partition(":")
        if prefix in ("user", "group"):
            return cls(prefix, name.strip())
        return cls("user" if text.startswith("urn:li:corpuser:") else "group", text)

    @property
    def urn(self) -> str:
        """The URN that it is, or has as an id."""
        if self.name.startswith("urn:li:"):
            return self.name
        return f"urn:li:{KINDS[self.kind].entity_type}:{escaped(self.name)}"


@dataclass(frozen=True)
class Entity:
    urn: str
    info: Json


@dataclass(frozen=True)
class Declared:
    """An entry of `vocabulary`."""

    reference: Reference
    location: Location
    description: str = ""
    value_type: str = "string"
    allowed: tuple[str, ...] = ()


def escaped(name: str) -> str:
    """As a part of a URN."""
    return name.replace("(", "%28").replace(")", "%29").replace(",", "%2C")


def short(urn: str) -> str:
    """`urn:li:tag:pii` is `pii`."""
    return urn.split(":", 3)[-1]
