"""Creates a declared tag, term, domain, group or property."""

from collections.abc import Iterator, Sequence
from functools import partial

from catalog_sync.catalog.converge import EntityResult, converge
from catalog_sync.catalog.draft import Draft, with_field
from catalog_sync.datahub.entities.mappings import property_value
from catalog_sync.datahub.resolver import INFO_ASPECTS
from catalog_sync.model.change import Documents, Json, Plan, Store
from catalog_sync.model.vocabulary import Declared

_SETTINGS = "structuredPropertySettings"


def create(store: Store, kind: str, declared: Sequence[Declared], with_settings: bool = True) -> Iterator[EntityResult]:
    aspects = [INFO_ASPECTS[kind]]
    if with_settings and kind == "property":
        aspects.append(_SETTINGS)
    by_urn = {declaration.reference.urn: declaration for declaration in declared}
    planners = {urn: partial(_plan, declaration, aspects) for urn, declaration in by_urn.items()}
    for result in converge(store, aspects, planners):
        if result.failure and _SETTINGS in aspects:  # an older DataHub does not know them
            yield from create(store, kind, [by_urn[result.urn]], with_settings=False)
        else:
            yield result


def _plan(declared: Declared, aspects: list[str], stored: Documents) -> Plan:
    reference = declared.reference
    draft = Draft(reference.urn, stored)
    if aspects[0] not in stored:
        draft.put(aspects[0], _definition(declared), draft.change(reference.kind, "add", None, reference.name))
        if _SETTINGS in aspects and _SETTINGS not in stored:  # without them, the sidebar and the search filters hide it
            draft.put(_SETTINGS, {"showInAssetSummary": True, "showInSearchFilters": True})
    return draft.finish()


def _definition(declared: Declared) -> Json:
    name = declared.reference.name
    described = {"description": declared.description} if declared.description else {}
    match declared.reference.kind:
        case "term":
            return {"name": name, "definition": declared.description, "termSource": "INTERNAL"}
        case "group":
            return {"displayName": name, "admins": [], "members": [], "groups": [], **described}
        case "property":
            allowed = [{"value": property_value(declared.value_type, text)} for text in declared.allowed]
            info: Json = {"qualifiedName": name, "displayName": name, "cardinality": "SINGLE", **described}
            info["valueType"] = f"urn:li:dataType:datahub.{declared.value_type}"
            info["entityTypes"] = ["urn:li:entityType:datahub.dataset"]
            return with_field(info, "allowedValues", allowed or None)
    return {"name": name, **described}
