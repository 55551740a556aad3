"""Creates a declared tag, term, domain, group or property."""

from collections.abc import Iterator

from catalog_sync.catalog.draft import Draft
from catalog_sync.model.change import Aspects, Json, Plan
from catalog_sync.model.problem import Problem
from catalog_sync.model.vocabulary import KINDS, Declared, Entity

SETTINGS = "structuredPropertySettings"


def plan_creation(declared: Declared, with_settings: bool, stored: Aspects) -> Plan:
    reference = declared.reference
    draft, aspect = Draft(reference.urn, stored), KINDS[reference.kind].info_aspect
    if aspect not in stored:
        draft.put(aspect, _definition(declared), draft.change(reference.kind, "add", None, reference.name))
        if with_settings and SETTINGS not in stored:  # without them, the sidebar and the search filters hide it
            draft.put(SETTINGS, {"showInAssetSummary": True, "showInSearchFilters": True})
    return draft.finish()


def differences(declared: Declared, existing: Entity) -> Iterator[Problem]:
    """What exists is never changed, so a new allowed value would otherwise seem to have shipped."""
    wanted, stored = _definition(declared), existing.info
    allowed = [one["value"] for one in stored.get("allowedValues", [])]
    lacks_values = bool(allowed) and any(one["value"] not in allowed for one in wanted.get("allowedValues", []))
    if lacks_values or (declared.value_type != "string" and stored.get("valueType") != wanted["valueType"]):
        message = f"The catalog defines `{declared.reference.name}` with another type or other values, and keeps that."
        yield Problem("value-kept", message, "Change it in DataHub.", declared.location, "warning")


def _definition(declared: Declared) -> Json:
    name = declared.reference.name
    described = {"description": declared.description} if declared.description else {}
    match declared.reference.kind:
        case "term":
            return {"name": name, "definition": declared.description, "termSource": "INTERNAL"}
        case "group":
            return {"displayName": name, "admins": [], "members": [], "groups": [], **described}
        case "property":
            is_number = declared.value_type == "number"
            allowed = [{"value": {"double": float(one)} if is_number else {"string": one}} for one in declared.allowed]
            return {
                "qualifiedName": name,
                "displayName": name,
                "valueType": f"urn:li:dataType:datahub.{declared.value_type}",
                "cardinality": "SINGLE",
                "entityTypes": ["urn:li:entityType:datahub.dataset"],
                **({"allowedValues": allowed} if allowed else {}),
                **described,
            }
    return {"name": name, **described}
