"""Creates a declared tag, term, domain, group or property."""

from catalog_sync.core.change import Aspects, Json, Plan
from catalog_sync.core.vocabulary import KINDS, Declared
from catalog_sync.plan.draft import Draft


def plan_creation(declared: Declared, stored: Aspects) -> Plan:
    reference = declared.reference
    draft, aspect = Draft(reference.urn, stored), KINDS[reference.kind].info_aspect
    if aspect not in stored:
        draft.put(aspect, _definition(declared), draft.change(reference.kind, "add", None, reference.name))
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
