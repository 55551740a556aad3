"""Says what a declared tag, term, domain, group or property is in OpenMetadata, and types a property's values."""

from typing import Any

from catalog_sync.catalog.draft import Draft
from catalog_sync.model.change import Documents, Json, Plan
from catalog_sync.model.ids import entity_type
from catalog_sync.model.problem import Problem
from catalog_sync.model.vocabulary import ENTITY_TYPES, Declared
from catalog_sync.openmetadata.directory import ROOTS
from catalog_sync.openmetadata.entities.documents import DEFINITION
from catalog_sync.openmetadata.names import name_in

HOME = "catalog-sync"  # the classification and the glossary of bare names
_DATE_FORMAT = "yyyy-MM-dd"
_VALUE_TYPES = {
    "string": "string",
    "markdown": "string",
    "email": "string",
    "sqlQuery": "string",
    "enum": "string",
    "integer": "number",
    "number": "number",
}
_SORTS = {kind: sort for sort, kind in ENTITY_TYPES.items()}


def declared_as(urn: str) -> tuple[str, str]:
    """Give the sort and the full name of what an entry of `vocabulary` creates."""
    sort = _SORTS[entity_type(urn)]
    name = name_in(urn)
    if sort in ROOTS and "." not in name:
        name = f"{HOME}.{name}"
    return sort, name


def plan_definition(declared: Declared, stored: Documents) -> Plan:
    reference = declared.reference
    draft = Draft(reference.urn, stored)
    problems = []
    definition: Json = {"description": declared.description}
    if reference.kind == "property":
        definition |= property_type(declared.value_type, declared.allowed)
    if DEFINITION not in stored:
        draft.put(DEFINITION, definition, draft.change(reference.kind, "add", None, declared_as(reference.urn)[1]))
    if declared.allowed and declared.value_type != "string":
        message = f"The catalog has no place for the `values` of a {declared.value_type}, so it allows any."
        problems.append(Problem("not-supported", message, "Declare it as a string to limit them.", level="warning"))
    return Plan(draft.finish().writes, tuple(problems))


def property_type(value_type: str, allowed: tuple[str, ...] = ()) -> Json:
    if value_type == "date":
        return {"propertyType": {"name": "date-cp"}, "customPropertyConfig": {"config": _DATE_FORMAT}}
    if value_type == "string" and allowed:
        config = {"values": list(allowed), "multiSelect": False}
        return {"propertyType": {"name": "enum"}, "customPropertyConfig": {"config": config}}
    return {"propertyType": {"name": value_type}}


def type_name(definition: Json) -> str:
    return str(definition["propertyType"]["name"])


def value_type_of(definition: Json) -> str:
    """Name a property's type as a sidecar does, or return "" if a sidecar cannot write its values."""
    is_date = type_name(definition) == "date-cp" and _config(definition) == _DATE_FORMAT
    return "date" if is_date else _VALUE_TYPES.get(type_name(definition), "")


def allowed_values(definition: Json) -> tuple[str, ...]:
    return tuple(_config(definition)["values"]) if type_name(definition) == "enum" else ()


def _config(definition: Json) -> Any:
    return (definition.get("customPropertyConfig") or {}).get("config")


def typed_value(definition: Json, text: str) -> Any:
    if value_type_of(definition) == "number":
        number = float(text)
        return int(number) if number.is_integer() else number
    return [text] if type_name(definition) == "enum" else text
