"""The things that a sidecar can refer to, such as tags, terms and groups."""

from collections.abc import Mapping
from dataclasses import dataclass

from catalog_sync.model.ids import entity_type, make_id
from catalog_sync.model.problem import Location
from catalog_sync.model.table import composed

# The type in the id of each sort of thing.
ENTITY_TYPES = {
    "tag": "tag",
    "term": "glossaryTerm",
    "domain": "domain",
    "group": "corpGroup",
    "property": "structuredProperty",
    "user": "corpuser",
    "ownership type": "ownershipType",
    "table": "dataset",
}
# Those that `vocabulary` in datasets.yml can declare, each with its key there.
SECTIONS = {"tag": "tags", "term": "terms", "domain": "domains", "group": "groups", "property": "properties"}


@dataclass(frozen=True)
class Reference:
    kind: str
    name: str  # a URN, an id or a display name

    def __post_init__(self) -> None:
        if not entity_type(self.name):
            object.__setattr__(self, "name", composed(self.name))

    @classmethod
    def to_owner(cls, text: str) -> "Reference":
        prefix, _, name = text.partition(":")
        if prefix in ("user", "group"):
            return cls(prefix, name.strip())
        return cls("user" if entity_type(text) == ENTITY_TYPES["user"] else "group", text)

    @property
    def urn(self) -> str:
        """The URN that the name is, or that it gives when it is taken for an id."""
        return self.name if entity_type(self.name) else make_id(ENTITY_TYPES[self.kind], self.name)


@dataclass(frozen=True)
class Entity:
    """Something that the catalog has. The last four fields concern only a property's definition."""

    urn: str
    names: tuple[str, ...] = ()  # for display, the best first
    value_type: str = ""
    allowed: tuple[str, ...] = ()
    is_immutable: bool = False
    fits_tables: bool = True


Names = Mapping[Reference, Entity]


@dataclass(frozen=True)
class Declared:
    """An entry of `vocabulary`."""

    reference: Reference
    location: Location
    description: str = ""
    value_type: str = "string"
    allowed: tuple[str, ...] = ()
