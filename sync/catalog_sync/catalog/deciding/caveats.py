"""What a plan must say about a table although it changes nothing."""

from collections.abc import Iterator
from typing import Literal

from catalog_sync.model.change import Change
from catalog_sync.model.ids import id_parts
from catalog_sync.model.kinds import ALL_KINDS, COLUMN_LINEAGE, DESCRIPTION, KINDS, UPSTREAM, kind_of
from catalog_sync.model.problem import Effect, Hints, Location, Problem, count, excerpt, listing
from catalog_sync.model.state import Author, TableState
from catalog_sync.model.table import Table, Target, column_key
from catalog_sync.model.view import view
from catalog_sync.model.warehouse import Found, Missing


def removed_keys(target: Target, table: Table, state: TableState) -> Iterator[Problem]:
    shown = view(state).descriptions() if target.removed_keys else {}
    for key in target.removed_keys:
        if "/" in key:
            column, _, name = key.partition("/")
            subject, kind = f"`{name}` of `{column}`" if column else f"`{name}`", kind_of(name)
            message = f"The sidecar no longer sets {subject}, so the catalog keeps what it has."
            fix = f"To clear it, write `{'[]' if kind.is_list else kind.empty}`."
            yield Problem("value-kept", message, fix, table.location, "notice")
        elif key in shown and shown[key].source == "edited" and shown[key].description.strip():
            subject = f"`{shown[key].name}`" if key else "the table"
            message = f"The sidecar no longer describes {subject}. The catalog keeps {excerpt(shown[key].description)}."
            fix = 'To clear it, write `description: ""`.'
            yield Problem("description-kept", message, fix, table.location, "notice")


def dropped_marks(state: TableState, changes: list[Change]) -> Iterator[Problem]:
    """Warn if items were just added to a list, and no item of that kind came back with our mark."""
    added = {change.kind for change in changes if change.action == "add"}
    kinds = {kind.key for kind in KINDS.values() if kind.noun in added}
    marked = (slot.kind for slot, entries in state.values.items() for entry in entries if entry.author is Author.US)
    if kinds and kinds - set(marked):
        message = "This DataHub does not keep the mark on what this tool adds, so lists can only add."
        fix = "Take a value off its list in a change that runs with --base, or upgrade DataHub."
        yield Problem("mark-dropped", message, fix, level="warning")


def hidden_texts(table: Table, state: TableState, sibling: TableState) -> Iterator[Problem]:
    shown = view(state, sibling).descriptions()
    for key, text in table.descriptions().items():
        if key in shown and shown[key].source == "sibling" and shown[key].description.strip() != text.value:
            message = f"Readers see {excerpt(shown[key].description)} instead, from the primary sibling {sibling.urn}."
            fix = "Change or clear that text on the table's page in DataHub."
            yield Problem("hidden-by-sibling", message, fix, text.location, "warning", effect=Effect.HIDDEN)


def left_behind(table: Table, old: TableState) -> Iterator[Problem]:
    """Say what stays on a renamed table's old id, since the catalog carries nothing over."""
    if not old.stored:
        return
    described, things, columns = table.descriptions(), ["display name"] if old.display_name else [], list[str]()
    for slot, entries in old.values.items():
        name, kind = old.column_name(slot.column), ALL_KINDS[slot.kind]
        # What this tool added follows through the sidecar.
        is_theirs = any(one.value not in ("", kind.same_as_unset) and one.author is not Author.US for one in entries)
        if is_theirs and kind is not COLUMN_LINEAGE and not (kind is DESCRIPTION and column_key(name) in described):
            (columns if name else things).append(
                name or ("lineage" if kind is UPSTREAM else kind.key.partition(".")[0])
            )
    if columns := list(dict.fromkeys(columns)):
        things.append(f"edits to {count(len(columns), 'column')} ({listing(columns)})")
    message = f"Renamed from {id_parts(old.urn)[1]}, which stays in the catalog. "
    message += f"Left behind with it: {', '.join(dict.fromkeys([*things, 'its edit history']))}."
    fix = "Add what matters to the new table, and deprecate the old one."
    yield Problem("table-renamed", message, fix, table.location, "warning")


def unresolved(target: Target, table: Table, state: TableState, answer: Found | Missing) -> Iterator[Problem]:
    """Explain the names that the catalog lacks. They are pending only if the warehouse lacks them too."""
    again = f"Run `catalog-sync run {target.yml_path}`, which ingests it first."
    if not state.is_live:
        if isinstance(answer, Found):
            message = "The table is in the warehouse, but the catalog lacks it or has it as deleted."
            yield Problem("not-ingested", message, again, table.location)
        else:
            message = f"{target.name} is not in the warehouse yet."
            yield pending("table", message, _hint(target, answer.nearest), table.location)
        return
    fields = answer.fields if isinstance(answer, Found) else state.columns.values()
    real = {column_key(one.name): one.name for one in fields}
    hints = Hints()
    for column in state.unknown_columns(table):
        if column_key(column.name) in real:
            message = f"`{column.name}` is in the warehouse, but not in the catalog's schema."
            yield Problem("not-ingested", message, again, column.location)
        else:
            message = f"The table in the warehouse has no `{column.name}`, or not yet."
            yield pending("column", message, _hint(target, hints.nearest(column.name, real.values())), column.location)


def not_in_warehouse(table: Table, comments: TableState) -> Iterator[Problem]:
    """Report described names that the catalog still has and BigQuery does not. An external table may be retired."""
    fix = "If it was dropped, take it out of the sidecar. Otherwise the next catch-up after it is built describes it."
    if not comments.is_live and not table.external:
        yield pending("table", "BigQuery has no such table to describe.", fix, table.location)
    for key, text in table.descriptions().items():
        if comments.is_live and key and not comments.matches(key):
            yield pending("column", f"BigQuery has no `{key}` to describe.", fix, text.location)


def pending(what: Literal["table", "column"], message: str, fix: str, location: Location) -> Problem:
    return Problem(f"pending-{what}", message, fix, location, "warning", effect=Effect.PENDING)


def _hint(target: Target, similar: str | None) -> str:
    later = "the next catch-up after it is built publishes it."
    if target.reason == "changed" and not target.sql_changed:
        guess = f"did you mean `{similar}`?" if similar else "check the spelling."
        return f"The SQL did not change, so this is likely a typo: {guess} If not, {later}"
    hint = f"The nearest name there is `{similar}`. " if similar else ""
    return f"{hint}If it was dropped, take it out of the sidecar. If it is new, {later}"
