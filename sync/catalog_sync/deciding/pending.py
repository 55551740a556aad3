"""Names that the catalog does not have yet: why, and what they will get."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Literal

from catalog_sync.model.change import Change
from catalog_sync.model.kinds import DESCRIPTION, RENAME, TEST, Wish
from catalog_sync.model.problem import Difference, Hints, Location, Problem, how_to_prune
from catalog_sync.model.record import record_key
from catalog_sync.model.state import TableState
from catalog_sync.model.table import Column, Table, Target, column_key
from catalog_sync.model.warehouse import Found, Missing

_LATER = "next catch-up after it is built publishes it."
_LACKS_COLUMN = "describe a column that their table in the warehouse does not have, or not yet"


def upcoming(table: Table, wishes: list[Wish], state: TableState) -> Iterator[Change]:
    """Yield what the sidecar gives to the table, or to the columns, that are not built yet."""

    def is_unbuilt(column: str) -> bool:
        return not state.is_live or bool(column and not state.matches(column))

    def added(kind: str, column: str, new: str) -> Change:
        return Change(state.urn, kind, "add", column or None, None, new)

    listed = {column_key(column.name) for column in table.columns}
    for wish in wishes:
        is_for_any_table = wish.column and wish.is_default and column_key(wish.column) not in listed
        if is_for_any_table or not is_unbuilt(wish.column):
            continue
        kind = wish.kind.noun if wish.kind.is_list else wish.key
        for entry in wish.entries:
            if entry.value not in ("", wish.kind.same_as_unset):
                yield added(kind, wish.column, wish.kind.label(entry))
    renames = [("", table.renamed_from)]
    renames += [(column.name, column.renamed_from) for column in table.columns]
    for name, old_name in renames:
        if old_name and is_unbuilt(name):
            yield added(RENAME.noun, name, f"what people entered on {old_name.value}")
    for test in table.tests:
        if is_unbuilt(test.column):
            yield added(TEST.key, test.column, test.title)


def unresolved(
    target: Target, table: Table, state: TableState, answer: Found | Missing, new: Collection[str]
) -> Iterator[Problem]:
    """Explain the names that the catalog lacks. They are pending only if the warehouse lacks them too.

    `new` has the keys of the columns, and "" for the table, that are known to be no typos.
    """
    ingest_fix = f"Run `catalog-sync run {target.yml_path}`, which ingests it first."
    if not state.is_live:
        if isinstance(answer, Found):
            message = "The table is in the warehouse, but the catalog lacks it or has it as deleted."
            yield Problem("not-ingested", message, ingest_fix, table.location)
        elif table.is_from_framework(table.location) and "" not in new:  # the tool gave the name, so it is no typo
            problem = pending("table", f"{target.name} is not in the warehouse yet.", f"The {_LATER}", table.location)
            yield replace(problem, cause="have no table in the warehouse yet")
        else:
            message = f"{target.name} is not in the warehouse yet."
            hint = None if "" in new else _hint(target, answer.nearest)
            yield pending("table", message, hint, table.location)
        return
    fields = answer.fields if isinstance(answer, Found) else state.columns.values()
    real_names = {column_key(field.name): field.name for field in fields}
    hints = Hints()
    for column in state.unknown_columns(table):
        is_theirs = table.is_from_framework(column.location)
        holder = column.location.path if is_theirs else "the sidecar"
        if column_key(column.name) in real_names:
            message = f"`{column.name}` is in the warehouse, but not in the catalog's schema."
            yield Problem("not-ingested", message, ingest_fix, column.location)
        elif column_key(column.name) in new:
            yield pending("column", f"`{column.name}` is not in the warehouse yet.", None, column.location)
        elif column_key(column.name) in target.dropped_columns:
            message = f"This change drops `{column.name}`, and {holder} still lists it."
            fix = "Remove its entry." if is_theirs else how_to_prune(target.yml_path)
            yield replace(pending("column", message, fix, column.location), is_dropped=True)
        elif state.record and state.record.value(record_key(DESCRIPTION.key, column.name, "")):
            message = f"The table in the warehouse no longer has `{column.name}`."
            fix = f"If it is gone for good, take it out of {holder}."
            yield replace(pending("column", message, fix, column.location), is_dropped=True)
        elif is_theirs:  # a project that has just begun to publish may have many, which are summed up as one
            message = f"The table in the warehouse has no `{column.name}`, or not yet."
            if similar := hints.nearest(column.name, real_names.values()):
                message += f" The nearest name there is `{similar}`."
            fix = f"If it was dropped, remove its description. If it is new, the {_LATER}"
            yield replace(pending("column", message, fix, column.location), cause=_LACKS_COLUMN)
        else:
            message = f"The table in the warehouse has no `{column.name}`, or not yet."
            hint = _hint(target, hints.nearest(column.name, real_names.values()))
            yield pending("column", message, hint, column.location)


def not_in_catalog(table: Table, state: TableState) -> Iterator[Problem]:
    """Report the names that the catalog lacks, without asking the warehouse why."""
    fix = "If it is built, `catalog-sync run --catch-up` ingests it."

    def missing(what: Literal["table", "column"], message: str, holder: Table | Column, column: str | None) -> Problem:
        text = holder.description.value if holder.description else None
        value = Difference(DESCRIPTION.key, column, text, None)
        return replace(pending(what, message, fix, holder.location), value=value)

    if not state.is_live:
        yield missing("table", "The catalog does not have this table.", table, None)
        return
    for column in state.unknown_columns(table):
        yield missing("column", f"The catalog has no column `{column.name}`.", column, column.name)


def not_in_warehouse(table: Table, comments: TableState) -> Iterator[Problem]:
    """Report described names that the catalog still has and BigQuery does not. An external table may be retired."""
    fix = "If it was dropped, take it out of the sidecar. Otherwise the next catch-up after it is built describes it."
    if not comments.is_live and not table.external:
        yield pending("table", "BigQuery has no such table to describe.", fix, table.location)
    for key, text in table.descriptions().items():
        if comments.is_live and key and not comments.matches(key):
            yield pending("column", f"BigQuery has no `{key}` to describe.", fix, text.location)


def pending_dataset(target: Target, table: Table) -> Problem:
    message = f"The dataset {target.name} is not in the catalog yet, or is deleted there."
    fix = "Check its spelling and case. If it is new, the next catch-up after it is ingested publishes it."
    return pending("dataset", message, fix, table.location)


def pending(what: Literal["table", "column", "dataset"], message: str, fix: str | None, location: Location) -> Problem:
    """Report a name that is not there yet. With no `fix`, it is known to be new, and only has to be built."""
    problem = Problem(f"pending-{what}", message, fix or f"The {_LATER}", location, "warning")
    return replace(problem, is_expected=fix is None)


def _hint(target: Target, similar: str | None) -> str:
    if target.reason == "changed" and not target.sql_changed:
        guess = f"did you mean `{similar}`?" if similar else "check the spelling."
        return f"The SQL did not change, so this is likely a typo: {guess} If not, the {_LATER}"
    hint = f"The nearest name there is `{similar}`. " if similar else ""
    return f"{hint}If it was dropped, take it out of the sidecar. If it is new, the {_LATER}"
