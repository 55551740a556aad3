"""What a plan must say about a table although it changes nothing."""

from collections.abc import Iterator, Mapping

from catalog_sync.deciding.lineage import upstream_label
from catalog_sync.model.ids import id_parts
from catalog_sync.model.kinds import (
    ALL_KINDS,
    COLUMN_LINEAGE,
    DESCRIPTION,
    RENAME,
    UPSTREAM,
    Kind,
    Wish,
    kind_of,
)
from catalog_sync.model.problem import Problem, count, excerpt, listing
from catalog_sync.model.record import Basis, Published, Record, record_key
from catalog_sync.model.results.view import view
from catalog_sync.model.state import Author, Entry, TableState
from catalog_sync.model.table import Table, Target, column_key, trimmed


def removed_keys(
    target: Target, table: Table, wishes: list[Wish], state: TableState, record: Record, properties: Mapping[str, str]
) -> Iterator[Problem]:
    """Say what stays for each key that the change took out. `properties` has the id for each key of a property."""
    listed = {(wish.slot(state), entry.value) for wish in wishes for entry in wish.entries}
    for key in target.removed_keys:
        column, slash, name = key.partition("/")
        kind, stored = kind_of(name) if slash else DESCRIPTION, state.column(column)
        slots = (slot for slot in state.values if (slot.kind, slot.column) == (kind.key, stored.id if stored else ""))
        slots = (slot for slot in slots if slot.name in ("", properties.get(key)))
        kept = [one for slot in slots for one in state.values[slot] if (slot, one.value) not in listed]
        kept = [one for one in kept if trimmed(one.value) not in ("", kind.same_as_unset)]
        kept = [one for one in kept if _may_be_ours(kind, one, record.entries(record_key(kind.key, column)))]
        if not kept or (column and not stored):
            continue
        place = f"`{stored.name}`" if stored else str(target.name) if table.is_dataset else "the table"
        file = table.location.path if table.is_dataset else "The sidecar"
        of_place = f" of {place}" if stored or table.is_dataset else ""
        if kind is DESCRIPTION:
            rule, message = "description-kept", f"{file} no longer describes {place}."
        else:
            rule, message = "value-kept", f"{file} no longer sets `{name}`{of_place}."
        labels = [upstream_label(one.value, state.urn) if kind is UPSTREAM else kind.label(one) for one in kept]
        message += f" The catalog keeps {listing(labels) if kind.is_list else excerpt(', '.join(labels))}."
        fix = f"To remove it, write `{(name or kind.key).rpartition('.')[2]}: {'[]' if kind.is_list else kind.empty}`"
        yield Problem(rule, message, f"{fix}, or set `on_removed: withdraw`.", table.location, "notice")


def _may_be_ours(kind: Kind, entry: Entry, recorded: tuple[Published, ...]) -> bool:
    if kind is UPSTREAM:
        return entry.may_be_ours and "sidecar" in entry.detail
    added = (published.digest for published in recorded if published.basis is not Basis.FOUND)
    return not kind.is_list or entry.author is Author.US or kind.digest(entry) in added


def hidden_texts(table: Table, state: TableState, sibling: TableState) -> Iterator[Problem]:
    shown = view(state, sibling).descriptions()
    for key, text in table.descriptions().items():
        if key in shown and shown[key].source == "sibling" and shown[key].description.strip() != text.value:
            message = f"Readers see {excerpt(shown[key].description)} instead, from the primary sibling {sibling.urn}."
            fix = "Change or clear that text on the table's page in DataHub."
            yield Problem("hidden-by-sibling", message, fix, text.location, "warning")


def unshown_columns(table: Table, state: TableState) -> Iterator[Problem]:
    for column in table.columns if state.unshown and state.is_live else ():
        if column_key(column.name) in state.unshown and not state.matches(column.name):
            struct = column.name.partition(".")[0]
            message = f"DataHub cannot show `{column.name}`, so nothing about it is published. Its source cannot parse "
            message += f"`{struct}`, which has a NOT NULL or collated field, or a name with a space, `<` or `>`."
            fix = f"Describe it in the text of `{struct}` instead, or change the struct."
            yield Problem("column-not-shown", message, fix, column.location, "warning")


def left_behind(table: Table, old: TableState) -> Iterator[Problem]:
    """Say what stays on a renamed table's old id, since the catalog carries nothing over."""
    if not old.stored:
        return
    described, things, columns = table.descriptions(), ["display name"] if old.display_name else [], list[str]()
    for slot, entries in old.values.items():
        name, kind = old.column_name(slot.column), ALL_KINDS[slot.kind]
        # What this tool added follows through the sidecar.
        is_theirs = any(one.value not in ("", kind.same_as_unset) and one.author is not Author.US for one in entries)
        if (
            is_theirs
            and kind not in (COLUMN_LINEAGE, RENAME)
            and not (kind is DESCRIPTION and column_key(name) in described)
        ):
            (columns if name else things).append(
                name or ("lineage" if kind is UPSTREAM else kind.key.partition(".")[0])
            )
    if columns := list(dict.fromkeys(columns)):
        things.append(f"edits to {count(len(columns), 'column')} ({listing(columns)})")
    message = f"Renamed from {id_parts(old.urn)[1]}, which stays in the catalog. "
    message += f"Left behind with it: {', '.join(dict.fromkeys([*things, 'its edit history']))}."
    fix = f"To bring along what people entered, add `renamed_from: {short_name(old.urn, table)}` under `table`."
    yield Problem("table-renamed", message, fix, table.location, "warning")


def short_name(urn: str, beside: Table) -> str:
    *_, dataset, name = id_parts(urn)[1].split(".")
    return name if dataset == beside.name.dataset else f"{dataset}.{name}"
