"""Domain, deprecation, classification and properties: single values, which behave like a description."""

import math
from contextlib import suppress
from dataclasses import replace
from datetime import date

from catalog_sync.catalog.draft import Draft
from catalog_sync.model.change import Change, Json
from catalog_sync.model.problem import Problem, listing, nearest
from catalog_sync.model.table import Table, Text
from catalog_sync.model.vocabulary import MARK, Entity, Reference, short
from catalog_sync.plan.decision import drift, excerpt, may_change, provenance
from catalog_sync.plan.descriptions import TABLE_ASPECT
from catalog_sync.plan.policy import Policy


def reference(key: str, typed: str) -> Reference | None:
    """What a single value refers to: for a property its definition, and otherwise the value itself."""
    if key == "classification" or key.startswith("properties."):
        return Reference("property", key.removeprefix("properties."))
    kind = {"domain": "domain", "deprecated.replacement": "table"}.get(key)
    return Reference(kind, typed) if kind and typed else None


def as_stored(typed: str, entity: Entity | None) -> str:
    """The text that `typed` is compared as."""
    if entity is None or not typed:
        return typed
    if "valueType" in entity.info:
        return _text(_primitive(entity.info, typed) or {"string": typed})
    return entity.urn


def domain(draft: Draft, table: Table, policy: Policy) -> None:
    aspect = draft.get("domains")
    stored = ", ".join(aspect["domains"]) if "domains" in aspect else None
    if "domain" not in table.values or stored == as_stored(*_typed(table.values["domain"], policy)):
        return
    is_ours = _is_our_domain(draft)
    if "domain" in table.inherited and stored is not None:
        if not _gives_way(draft, table, policy, stored, is_ours):
            return
        policy = replace(policy, git_wins=True)
    elif not is_ours:  # it may be a person's choice, or be from a release that set no mark
        was_in_git = policy.was_in_git
        policy = replace(policy, was_in_git=lambda key, text: False if was_in_git(key, text) is False else None)
    if change := _decide(draft, table, policy, "domain", stored):
        urns = [urn for urn in (*aspect.get("domains", []), change.new) if urn]
        names = [f"{short(urn)} is {name}" for urn in urns if (name := policy.name_of("domain", urn))]
        change = replace(change, note="; ".join(filter(None, [change.note, *names])))
        marked = [{"domain": change.new, **policy.mark}] if change.new else []
        draft.put(
            "domains", {**aspect, "domains": [one["domain"] for one in marked], "domainAssociations": marked}, change
        )


def _typed(text: Text, policy: Policy) -> tuple[str, Entity | None]:
    return text.value, policy.find(Reference("domain", text.value)) if text.value else None


def _is_our_domain(draft: Draft) -> bool:
    """Without a mark, only a table's first domain cannot be somebody's change of mind."""
    aspect = draft.get("domains")
    if not aspect or str(draft.stored["domains"].version) == "1":
        return True
    if "domainAssociations" not in aspect:  # this server has no place for a mark
        return False
    return all(one.get("attribution", {}).get("source") == MARK for one in aspect["domainAssociations"])


def _gives_way(draft: Draft, table: Table, policy: Policy, stored: str, is_ours: bool) -> bool:
    """Tell whether the stored domain is an earlier default. Any other stays, and is no drift."""
    texts = ((version, version.texts.get("/domain")) for version in policy.earlier())
    if not next(
        (one.is_default(text) for one, text in texts if text and as_stored(*_typed(text, policy)) == stored), False
    ):
        return False
    outgoing = defaults.values.get("domain") if (defaults := policy.base_defaults()) else None
    if is_ours or (outgoing and as_stored(*_typed(outgoing, policy)) == stored):
        return True
    message = f"The catalog has the domain {excerpt(short(stored))}, an earlier default that somebody may have chosen."
    fix = "Give the right `domain` in the sidecar."
    draft.problems.append(drift(policy, f"{message} It was left.", fix, table.location))
    return False


def deprecation(draft: Draft, table: Table, policy: Policy) -> None:
    aspect = draft.get("deprecation")
    if not aspect and ("deprecated" not in table.values or table.values["deprecated"].value == "false"):
        return
    is_ours = aspect.get("actor") == MARK
    policy = policy.unless_stamped(is_ours)
    flag = str(aspect["deprecated"]).lower() if aspect else None
    changes = [change] if (change := _decide(draft, table, policy, "deprecated", flag)) else []
    if not changes and "deprecated" in table.values and table.values["deprecated"].value != flag:
        return  # the note and the replacement belong to a decision that somebody reversed
    # A note is required, so ours is empty when the sidecar gave none. Somebody else's empty note is their edit.
    details = {"note": (aspect.get("note") or None) if is_ours else aspect.get("note")}
    for key, text in {**details, "replacement": aspect.get("replacement")}.items():
        changes += filter(None, [_decide(draft, table, policy, f"deprecated.{key}", text)])
    if changes:
        fields = {change.kind.rpartition(".")[2]: change.new for change in changes}
        merged = {"note": "", **aspect, **fields, "actor": MARK}
        merged["deprecated"] = merged["deprecated"] in (True, "true")
        draft.put("deprecation", {key: item for key, item in merged.items() if item or key != "replacement"}, *changes)
        if policy.commit and not policy.is_behind:
            # A deprecation has no field for the commit. The description's stamp takes it, keeping its author.
            edited = draft.get(TABLE_ASPECT)
            stamp = {**edited.get("lastModified", policy.stamp), "message": policy.stamp["message"]}
            draft.put(TABLE_ASPECT, {**edited, "lastModified": stamp})


def properties(draft: Draft, table: Table, policy: Policy) -> None:
    for key, text in table.values.items():
        wanted = reference(key, text.value)
        if not (wanted and wanted.kind == "property" and (definition := policy.find(wanted))):
            continue
        aspect = draft.get("structuredProperties")
        assigned = {one["propertyUrn"]: one for one in aspect.get("properties", [])}
        old = assigned.get(definition.urn)
        stored = ", ".join(map(_text, old["values"])) if old else None
        change = _decide(draft, table, policy.unless_stamped(not old or _set_by_us(old, policy)), key, stored)
        if change and old and definition.info.get("immutable"):
            message = f"`{short(definition.urn)}` is immutable in DataHub, and already has the value `{stored}`."
            draft.problems.append(Problem("immutable-property", message, "Write that value, or no key.", text.location))
        elif change:
            assigned[definition.urn] = {
                **(old or {"propertyUrn": definition.urn, "created": policy.stamp}),
                **{"values": [_primitive(definition.info, text.value)], "lastModified": policy.stamp, **policy.mark},
            }
            kept = [one for urn, one in assigned.items() if change.new or urn != definition.urn]
            draft.put("structuredProperties", {**aspect, "properties": kept}, change)


def _set_by_us(assignment: Json, policy: Policy) -> bool:
    """An edit in the UI may leave our mark in place, but it stamps its own user."""
    actors = {policy.actor, assignment.get("attribution", {}).get("actor", policy.actor)}
    return assignment.get("lastModified", {}).get("actor") in actors


def _decide(draft: Draft, table: Table, policy: Policy, key: str, stored: str | None) -> Change | None:
    if (text := table.values.get(key)) is None:
        return None
    target = reference(key, text.value)
    new, old = as_stored(text.value, policy.find(target) if target else None), (stored or "").strip()
    if new == old:
        return None
    loses = bool(old) and not (key == "deprecated" and old == "false")
    if not may_change(draft, policy, f"/{key}", f"`{key}`", Text(new, text.location), stored, old if loses else ""):
        return None
    note = provenance(policy, f"/{key}", old) if loses else ""
    return draft.change(
        key, ("replace" if old else "add") if new else "clear", stored, new, destructive=loses, note=note
    )


def _primitive(definition: Json, typed: str) -> Json | None:
    """None if the text is not of the property's type."""
    value_type = definition["valueType"].rpartition(".")[2]
    with suppress(ValueError):
        if value_type == "number":
            return {"double": float(typed)} if math.isfinite(float(typed)) else None
        if value_type == "date":
            return {"string": date.fromisoformat(typed).isoformat()}
        return None if value_type == "urn" and not typed.startswith("urn:li:") else {"string": typed}
    return None


def _text(primitive: Json) -> str:
    return repr(float(primitive["double"])).removesuffix(".0") if "double" in primitive else str(primitive["string"])


def property_fault(definition: Entity, typed: str) -> tuple[str, str] | None:
    """Why DataHub would refuse the value, and the fix."""
    name, info = short(definition.urn), definition.info
    if "valueType" not in info or not any(kind.endswith(".dataset") for kind in info["entityTypes"]):
        return f"The property `{name}` is not defined for datasets.", "Allow it for datasets in DataHub."
    if not typed:
        return None
    primitive = _primitive(info, typed)
    if primitive is None:
        return f"`{name}` takes a {info['valueType'].rpartition('.')[2]}, not `{typed}`.", "Correct the value."
    allowed = [_text(one["value"]) for one in info.get("allowedValues", [])]
    if allowed and _text(primitive) not in allowed:
        similar = nearest(typed, allowed)
        return (
            f"`{name}` does not allow `{typed}`.",
            f"Did you mean `{similar}`?" if similar else f"Use {listing(allowed, 10)}.",
        )
    return None


def texts_of(assignment: Json) -> list[str]:
    return list(map(_text, assignment["values"]))


def assigned_values(aspect: Json) -> dict[str, str]:
    return {short(one["propertyUrn"]): ", ".join(map(_text, one["values"])) for one in aspect.get("properties", [])}
