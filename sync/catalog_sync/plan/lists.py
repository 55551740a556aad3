"""Owners, tags, terms and links. A list adds its values and removes ours. Everybody else's stay."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

from catalog_sync.catalog.draft import Draft
from catalog_sync.datahub.fields import Schema
from catalog_sync.model.change import Change, Json
from catalog_sync.model.problem import Problem
from catalog_sync.model.table import Member, Table, column_key
from catalog_sync.model.vocabulary import MARK, Reference, short
from catalog_sync.plan import entries
from catalog_sync.plan.decision import excerpt, left_in_place
from catalog_sync.plan.policy import Policy

OWNER_TYPES = ("technical_owner", "business_owner", "data_steward", "none")
_LEGACY_TYPES = ("dataowner", "developer", "delegate", "producer", "consumer", "stakeholder")  # they have no URN
_BUILT_IN = "urn:li:ownershipType:__system__"


@dataclass(frozen=True)
class ListKind:
    noun: str
    aspect: str
    field: str  # of the aspect, holding the entries
    value: str  # of an entry, holding the URN or URL


LISTS = {
    "owners": ListKind("owner", "ownership", "owners", "owner"),
    "tags": ListKind("tag", "globalTags", "tags", "tag"),
    "terms": ListKind("term", "glossaryTerms", "terms", "urn"),
    "links": ListKind("link", "institutionalMemory", "elements", "url"),
}


def table_lists(draft: Draft, table: Table, policy: Policy) -> None:
    for name, members in table.lists.items():
        aspect = LISTS[name].aspect
        merged, changes = _merge(draft, policy, name, draft.get(aspect), members, None, name in table.inherited)
        if changes:
            draft.put(aspect, merged, *changes)
    labels = {link["url"]: link["description"] for link in draft.get("institutionalMemory").get("elements", [])}
    for link in table.lists.get("links", ()):
        if labels.get(link.value, link.detail) != link.detail:
            message = f"The link keeps the label {excerpt(labels[link.value])}, which somebody else gave it."
            draft.problems.append(Problem("value-kept", message, "Change it in DataHub.", link.location, "notice"))


def column_lists(draft: Draft, table: Table, policy: Policy) -> None:
    if not any(column.lists for column in table.columns):
        return
    schema = Schema(draft.get("schemaMetadata"))
    edits = entries.Entries(draft.get(entries.ASPECT), schema)
    changes: list[Change] = []
    for column in table.columns:
        if not (field := schema.resolve(column.name)):
            continue
        for name, members in column.lists.items():
            path, aspect = field["fieldPath"], LISTS[name].aspect
            merged, made = _merge(
                draft, policy, name, edits.by_path.get(path, {}).get(aspect, {}), members, column.name
            )
            if made:
                edits.update(path, **{aspect: merged})
                changes += made
    if changes:
        edits.save(draft, policy, changes)


def references(name: str, member: Member) -> list[Reference]:
    if name == "owners":
        custom = (
            []
            if _owner_type(member) in (*OWNER_TYPES, *_LEGACY_TYPES)
            else [Reference("ownership type", member.detail)]
        )
        return [Reference.to_owner(member.value), *custom]
    return [] if name == "links" else [Reference(LISTS[name].noun, member.value)]


def is_ours(entry: Json) -> bool:
    """The UI keeps a link's creator when somebody corrects it, and stamps the correction."""
    if entry.get("updateStamp", {}).get("actor", MARK) != MARK:
        return False
    return MARK in (entry.get("attribution", {}).get("source"), entry.get("createStamp", {}).get("actor"))


def label(kind: ListKind, entry: Json) -> str:
    if kind.noun == "link":
        return f"{entry['description']} ({entry['url']})"
    if kind.noun == "owner":
        who = "user" if entry["owner"].startswith("urn:li:corpuser:") else "group"
        return f"{who}:{short(entry['owner'])} ({short(_type_urn(entry).replace('__system__', ''))})"
    return short(entry[kind.value])


def _named(kind: ListKind, entry: Json, policy: Policy) -> str:
    if kind.noun == "link":
        return label(kind, entry)
    urn = entry[kind.value]
    name = policy.name_of(Reference.to_owner(urn).kind if kind.noun == "owner" else kind.noun, urn)
    return f"{label(kind, entry)}, named {name}" if name else label(kind, entry)


def _merge(
    draft: Draft,
    policy: Policy,
    name: str,
    aspect: Json,
    members: tuple[Member, ...],
    column: str | None,
    is_default: bool = False,
) -> tuple[Json, list[Change]]:
    kind, list_key = LISTS[name], f"{column_key(column or '')}/{name}"
    wanted = _entries(name, members, policy)
    withdrawn = _entries(name, (one.member for one in policy.withdrawn if one.list_key == list_key), policy)

    earlier = partial(_earlier, name, list_key, policy)

    def is_outdated(entry: Json) -> bool:
        if not is_ours(entry):
            return False
        if is_default:  # with no key in the sidecar, what it once listed is kept
            return next((by_default for by_default, _ in earlier(entry)), False)
        if policy.git_wins or any(earlier(entry)):
            return True
        draft.problems.append(left_in_place(policy, f"the {kind.noun} {excerpt(label(kind, entry))}"))
        return False

    kept, changes = [], []
    for entry in aspect.get(kind.field, []):
        identity = _identity(kind, entry)
        if identity not in wanted and (is_outdated(entry) or identity in withdrawn):
            note = "" if is_ours(entry) else "somebody else added it, and this change takes it off the list"
            changes.append(
                draft.change(
                    kind.noun, "remove", _named(kind, entry, policy), None, column, destructive=True, note=note
                )
            )
            continue
        is_relabelled = (
            name == "links" and identity in wanted and entry["description"] != wanted[identity]["description"]
        )
        labels = (old["description"] for _, old in earlier(entry))
        if is_relabelled and is_ours(entry) and (policy.git_wins or entry["description"] in labels):
            old, entry = entry, {**entry, **wanted[identity]}
            changes.append(draft.change(kind.noun, "update", label(kind, old), label(kind, entry), column))
        kept.append(entry)
    present = {_identity(kind, entry) for entry in kept}
    added = [entry for identity, entry in wanted.items() if identity not in present]
    if added and aspect and policy.is_behind:  # the later commit may have taken them off the list
        draft.problems.append(left_in_place(policy, f"other {name}"))
        added = []
    changes += [draft.change(kind.noun, "add", None, _named(kind, entry, policy), column) for entry in added]

    stamps = {"terms": {"auditStamp": policy.stamp}, "owners": {"lastModified": policy.stamp}}
    return {**aspect, kind.field: kept + added, **stamps.get(name, {})}, changes


def _earlier(name: str, list_key: str, policy: Policy, entry: Json) -> Iterator[tuple[bool, Json]]:
    """Yield an entry as each earlier commit listed it, and whether only the defaults did."""
    identity = _identity(LISTS[name], entry)
    for version in policy.earlier():
        listed = version.lists.get(list_key, ())
        if same := [one for one in listed if _identity(LISTS[name], _entry(name, one, policy)) == identity]:
            yield all(map(version.is_default, same)), _entry(name, same[0], policy)


def _entries(name: str, members: Iterable[Member], policy: Policy) -> dict[Hashable, Json]:
    return {_identity(LISTS[name], entry): entry for entry in (_entry(name, member, policy) for member in members)}


def _entry(name: str, member: Member, policy: Policy) -> Json:
    if name == "links":
        return {"url": member.value, "description": member.detail, "createStamp": policy.stamp | {"actor": MARK}}
    # Only a value that is no longer listed can be unknown here, such as a group that has been deleted since.
    urns = [(policy.find(reference) or reference).urn for reference in references(name, member)]
    entry = {LISTS[name].value: urns[0], **policy.mark}
    if name == "owners":
        kind = _owner_type(member)
        built_in = {"type": kind.upper()} | ({} if kind in _LEGACY_TYPES else {"typeUrn": _BUILT_IN + kind})
        entry |= {"type": "CUSTOM", "typeUrn": urns[1]} if urns[1:] else built_in
    return entry


def _owner_type(member: Member) -> str:
    return member.detail.removeprefix(_BUILT_IN).lower().replace(" ", "_") or OWNER_TYPES[0]


def _type_urn(owner: Json) -> str:
    return str(owner.get("typeUrn") or _BUILT_IN + owner["type"].lower())


def as_member(name: str, entry: Json) -> tuple[str, str]:
    """A stored entry's value and detail, as a sidecar could give them."""
    if name == "owners":
        return entry["owner"], _type_urn(entry).removeprefix(_BUILT_IN)
    return entry[LISTS[name].value], entry.get("description", "").strip() if name == "links" else ""


def unlisted(name: str, aspect: Json, members: Iterable[Member], policy: Policy) -> list[Json]:
    kind, listed = LISTS[name], _entries(name, members, policy)
    stored = {_identity(kind, entry): entry for entry in aspect.get(kind.field, [])}
    return [entry for identity, entry in stored.items() if identity not in listed]


def _identity(kind: ListKind, entry: Json) -> Hashable:
    return entry[kind.value], kind.noun == "owner" and _type_urn(entry)


def lost_marks(stored: list[Json], changes: list[Change]) -> bool:
    """Whether a kind of value was just added, and none of it came back marked. `stored` are aspects and entries."""
    added = {change.kind for change in changes if change.action == "add"}
    return any(
        not any(is_ours(entry) for holder in stored for entry in holder.get(kind.aspect, {}).get(kind.field, []))
        for kind in LISTS.values()
        if kind.noun in added
    )
