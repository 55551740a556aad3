"""What a reader of the catalog sees, by the rules of DataHub's UI."""

from dataclasses import dataclass, replace
from typing import Literal

from catalog_sync.catalog.draft import value
from catalog_sync.datahub.fields import Schema, field_name, is_live
from catalog_sync.model.change import Aspects, Json
from catalog_sync.model.table import column_key, is_blank
from catalog_sync.model.vocabulary import short
from catalog_sync.plan.entries import ASPECT, Entries
from catalog_sync.plan.lists import LISTS, label
from catalog_sync.plan.publishing import ASPECTS as PUBLISHED_ASPECTS
from catalog_sync.plan.publishing import GOVERNANCE_ASPECTS
from catalog_sync.plan.values import assigned_values

ASPECTS = (*PUBLISHED_ASPECTS, *GOVERNANCE_ASPECTS, "subTypes")


@dataclass(frozen=True)
class Shown:
    name: str
    type: str
    description: str
    source: Literal["edited", "ingested", "sibling"] | None
    tags: tuple[str, ...] = ()
    terms: tuple[str, ...] = ()


@dataclass(frozen=True)
class View:
    urn: str
    removed: bool
    table: Shown
    columns: tuple[Shown, ...]
    details: dict[str, list[str]]  # owners, links, domain, deprecated and properties, where it has them

    def descriptions(self) -> dict[str, Shown]:
        """Keyed like `Table.descriptions`."""
        return {"": self.table} | {column_key(column.name): column for column in self.columns}


def primary_sibling(stored: Aspects) -> str | None:
    """The entity, usually dbt's, whose values win when DataHub shows the two as one."""
    siblings = value(stored, "siblings")
    return None if siblings.get("primary") else next(iter(siblings.get("siblings", [])), None)


def view(urn: str, stored: Aspects, sibling: Aspects | None = None) -> View:
    ingested, edited = value(stored, "datasetProperties"), value(stored, "editableDatasetProperties")
    table = _shown(
        edited.get("name") or ingested.get("name", ""),
        ", ".join(value(stored, "subTypes").get("typeNames", [])),
        edited.get("description") or None,  # unlike a column's, a table's cleared text falls back
        ingested.get("description"),
        [{name: value(stored, name) for name in ("globalTags", "glossaryTerms")}],
    )
    schema = Schema(value(stored, "schemaMetadata"))
    entries = Entries(value(stored, ASPECT), schema).by_path
    columns = []
    for path, field in schema.by_path.items():
        entry = entries.get(path, {})
        kind = field.get("nativeDataType", "")
        columns.append(
            _shown(field_name(path), kind, entry.get("description"), field.get("description"), [field, entry])
        )

    if sibling and not value(sibling, "status").get("removed"):
        winners = view(urn, sibling).descriptions()
        table = _outranked(table, winners[""])
        columns = [_outranked(column, winners.get(column_key(column.name))) for column in columns]
    return View(urn, not is_live(stored), table, tuple(columns), _details(stored))


def _details(stored: Aspects) -> dict[str, list[str]]:
    deprecation = value(stored, "deprecation")
    why = [deprecation.get("note") or "yes", *([deprecation["replacement"]] if "replacement" in deprecation else [])]
    details = {
        name: [label(kind, entry) for entry in value(stored, kind.aspect).get(kind.field, [])]
        for name, kind in LISTS.items()
        if name in ("owners", "links")
    }
    details["domain"] = list(map(short, value(stored, "domains").get("domains", [])))
    details["deprecated"] = why if deprecation.get("deprecated") else []
    details["properties"] = [f"{k} = {v}" for k, v in assigned_values(value(stored, "structuredProperties")).items()]
    return {name: texts for name, texts in details.items() if texts}


def _shown(name: str, kind: str, edited: str | None, ingested: str | None, holders: list[Json]) -> Shown:
    tags = tuple(dict.fromkeys(tag["tag"] for h in holders for tag in h.get("globalTags", {}).get("tags", [])))
    terms = tuple(dict.fromkeys(term["urn"] for h in holders for term in h.get("glossaryTerms", {}).get("terms", [])))
    if edited is not None:
        return Shown(name, kind, "" if is_blank(edited) else edited, "edited", tags, terms)
    return Shown(name, kind, ingested or "", "ingested" if ingested else None, tags, terms)


def _outranked(own: Shown, winner: Shown | None) -> Shown:
    """DataHub merges edited text with edited text and ingested with ingested, and then shows the edited one."""
    if winner and winner.description.strip() and (winner.source == "edited" or own.source != "edited"):
        return replace(own, description=winner.description, source="sibling")
    return own
