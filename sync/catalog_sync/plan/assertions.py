"""A data test as a DataHub assertion."""

import hashlib

from catalog_sync.catalog.draft import Draft, value
from catalog_sync.datahub.fields import Schema
from catalog_sync.model.change import Aspects, Json, Plan
from catalog_sync.model.table import DataTest, Table
from catalog_sync.plan.decision import excerpt, left_in_place
from catalog_sync.plan.lineage import field_parts, field_urn
from catalog_sync.plan.policy import Policy

# Catalogs hold these two, and the form of the id, so they can never change.
PLATFORM = "urn:li:dataPlatform:catalog-sync"
PREFIX = "urn:li:assertion:catalog-sync-"
ASPECTS = ("assertionInfo", "dataPlatformInstance", "status")
RUN_ASPECT = "assertionRunEvent"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def family_of(table_urn: str) -> str:
    """How the URN of each of a table's assertions starts."""
    return PREFIX + _digest(table_urn)


def assertion_urn(table_urn: str, test: DataTest) -> str:
    return f"{family_of(table_urn)}-{_digest(test.key)}"


def definition(table_urn: str, table: Table, test: DataTest, schema: Schema) -> Json | None:
    """None while its column is pending."""
    field = schema.resolve(test.column) if test.column else {}
    if field is None:
        return None
    custom = {"type": test.kind, "entity": table_urn, "logic": _logic(table, test)}
    return {
        "type": "CUSTOM",
        "description": f"{test.column}: {test.title}" if field else test.title,
        "source": {"type": "EXTERNAL"},
        "customAssertion": custom | ({"field": field_urn(table_urn, field["fieldPath"])} if field else {}),
    }


def _logic(table: Table, test: DataTest) -> str:
    return test.title + (f" where {table.test_filter.value}" if table.test_filter else "")


def is_defined(stored: Aspects) -> bool:
    return "assertionInfo" in stored and not value(stored, "status").get("removed")


def logic_of(info: Json) -> str | None:
    return info.get("customAssertion", {}).get("logic")  # type: ignore[no-any-return]


def plan_assertion(urn: str, wanted: Json | None, policy: Policy, stored: Aspects) -> Plan:
    """With nothing `wanted`, it is retired: DataHub hides it, and keeps its results."""
    draft = Draft(urn, stored)
    old, new = draft.get("assertionInfo"), wanted or {}
    custom = old.get("customAssertion", {}) | new.get("customAssertion", {})
    column = field_parts(custom["field"])[1] if "field" in custom else None
    # A description that somebody has reworded stays until the test itself changes.
    is_same = custom == old.get("customAssertion")
    if is_defined(stored) == bool(wanted) and (is_same or not wanted):
        return Plan()
    policy = policy.unless_behind(stored)
    logic = logic_of(old)
    earlier = (_logic(one.table, test) for one in policy.earlier() for test in one.table.tests)
    if old and not policy.git_wins and not any(one == logic for one in earlier):
        draft.problems.append(left_in_place(policy, f"the test {excerpt(logic or urn)}"))
    elif wanted:
        before = logic if is_defined(stored) else None
        change = draft.change("test", "update" if before else "add", before, logic_of(new), column)
        info = old if is_same else {**old, **new, "customAssertion": custom}
        draft.put("assertionInfo", {**info, "lastUpdated": policy.stamp}, *([] if is_same else [change]))
        draft.put("status", {**draft.get("status"), "removed": False}, *([change] if is_same else []))
        draft.put("dataPlatformInstance", {**draft.get("dataPlatformInstance"), "platform": PLATFORM})
    else:
        change = draft.change("test", "remove", logic, None, column, destructive=True)
        draft.put("assertionInfo", {**old, "lastUpdated": policy.stamp})
        draft.put("status", {**draft.get("status"), "removed": True}, change)
    return draft.finish()
