"""What a plan must say about a table although it changes nothing."""

from collections.abc import Iterator, Mapping

from catalog_sync.deciding.lineage import upstream_label
from catalog_sync.deciding.moves import Work
from catalog_sync.model.ids import id_parts
from catalog_sync.model.kinds import (
    ALL_KINDS,
    COLUMN_LINEAGE,
    DESCRIPTION,
    DOMAIN,
    KINDS,
    RENAME,
    SUGGESTION,
    UPSTREAM,
    Kind,
    Wish,
    kind_of,
)
from catalog_sync.model.problem import Problem, count, excerpt, listing
from catalog_sync.model.record import Basis, Published, Record, record_key
from catalog_sync.model.results.view import view
from catalog_sync.model.state import Author, ColumnState, Entry, Slot, TableState
from catalog_sync.model.table import Table, Target, column_key, trimmed


def removed_keys(
    target: Target, table: Table, wishes: list[Wish], state: TableState, record: Record, properties: Mapping[str, str]
) -> Iterator[Problem]:
    """Say what stays for each key that the change took out. `properties` has the id for each key of a property."""
    listed: set[tuple[Slot | None, str]] = set()
    for wish in wishes:
        listed.update((wish.slot(state), entry.value) for entry in wish.entries)
    for key in target.removed_keys:
        column_name, slash, name = key.partition("/")
        kind = kind_of(name) if slash else DESCRIPTION
        column = state.column(column_name)
        if column_name and not column:
            continue
        column_id = column.id if column else ""
        kept = []
        for slot, entries in state.values.items():
            if slot.kind == kind.key and slot.column == column_id and slot.name in ("", properties.get(key)):
                kept += [entry for entry in entries if (slot, entry.value) not in listed]
        kept = [entry for entry in kept if trimmed(entry.value) not in ("", kind.same_as_unset)]
        kept = [entry for entry in kept if _may_be_ours(kind, entry, record.entries(record_key(kind.key, column_name)))]
        if kept:
            labels = [
                upstream_label(entry.value, state.urn) if kind is UPSTREAM else kind.label(entry) for entry in kept
            ]
            yield _kept_notice(table, _place(target, table, column), kind, name, labels)


def _place(target: Target, table: Table, column: ColumnState | None) -> str:
    """Name the column or the dataset that holds a value. The result is empty for a table."""
    if column:
        return f"`{column.name}`"
    return str(target.name) if table.is_dataset else ""


def _kept_notice(table: Table, place: str, kind: Kind, key: str, labels: list[str]) -> Problem:
    file = table.location.path if table.is_dataset else "The sidecar"
    if kind is DESCRIPTION:
        rule = "description-kept"
        message = f"{file} no longer describes {place or 'the table'}."
    else:
        rule = "value-kept"
        of_place = f" of {place}" if place else ""
        message = f"{file} no longer sets `{key}`{of_place}."
    shown = listing(labels) if kind.is_list else excerpt(", ".join(labels))
    last_key = (key or kind.key).rpartition(".")[2]
    empty = "[]" if kind.is_list else kind.empty
    fix = f"To remove it, write `{last_key}: {empty}`, or set `on_removed: withdraw`."
    return Problem(rule, f"{message} The catalog keeps {shown}.", fix, table.location, "notice")


def _may_be_ours(kind: Kind, entry: Entry, recorded: tuple[Published, ...]) -> bool:
    if kind is UPSTREAM:
        return entry.may_be_ours and "sidecar" in entry.detail
    added = (published.digest for published in recorded if published.basis is not Basis.FOUND)
    return not kind.is_list or entry.author is Author.US or kind.digest(entry) in added


def hidden_texts(table: Table, state: TableState, sibling: TableState) -> Iterator[Problem]:
    shown = view(state, sibling).descriptions()
    for key, text in table.descriptions().items():
        if key in shown and shown[key].source == "sibling" and shown[key].description.strip() != text.value:
            message = f"Readers see {excerpt(shown[key].description)} instead, from the linked model {sibling.urn}."
            fix = "Change or clear that text on the table's page in DataHub."
            yield Problem("hidden-by-sibling", message, fix, text.location, "warning")


def unshown_columns(table: Table, state: TableState) -> Iterator[Problem]:
    if not (state.unshown and state.is_live):
        return
    for column in table.columns:
        if column_key(column.name) in state.unshown and not state.matches(column.name):
            struct = column.name.partition(".")[0]
            message = f"DataHub cannot show `{column.name}`, so nothing about it is published. Its source cannot parse "
            message += f"`{struct}`, which has a NOT NULL or collated field, or a name with a space, `<` or `>`."
            fix = f"Describe it in the text of `{struct}` instead, or change the struct."
            yield Problem("column-not-shown", message, fix, column.location, "warning")


def left_behind(table: Table, old: TableState, work: Work) -> Iterator[Problem]:
    """Say what stays on a renamed table's old id, since the catalog carries nothing over."""
    if not old.stored:
        return
    described = table.descriptions()
    things = ["display name"] if old.display_name else []
    columns = []
    for slot, entries in old.values.items():
        kind = ALL_KINDS[slot.kind]
        column = old.column_name(slot.column)
        # What this tool added follows through the sidecar.
        if all(entry.value in ("", kind.same_as_unset) or entry.author is Author.US for entry in entries):
            continue
        # The same goes for a value whose mark the server dropped.
        if (kind is DOMAIN or (kind.is_list and kind.key in KINDS)) and slot not in work.get(slot.column, {}):
            continue
        if kind in (COLUMN_LINEAGE, RENAME, SUGGESTION) or (kind is DESCRIPTION and column_key(column) in described):
            continue
        if column:
            columns.append(column)
        elif kind is UPSTREAM:
            things.append("lineage")
        else:
            things.append(kind.key.partition(".")[0])
    columns = list(dict.fromkeys(columns))
    if columns:
        things.append(f"edits to {count(len(columns), 'column')} ({listing(columns)})")
    message = f"Renamed from {id_parts(old.urn)[1]}, which stays in the catalog. "
    message += f"Left behind with it: {', '.join(dict.fromkeys([*things, 'its edit history']))}."
    fix = f"To bring along what people entered, add `renamed_from: {short_name(old.urn, table)}` {table.own_block}."
    yield Problem("table-renamed", message, fix, table.location, "warning")


def short_name(urn: str, beside: Table) -> str:
    """Name a table as the sidecar of `beside` would: with its dataset only if that is another."""
    *_, dataset, name = id_parts(urn)[1].split(".")
    return name if dataset == beside.name.dataset else f"{dataset}.{name}"
