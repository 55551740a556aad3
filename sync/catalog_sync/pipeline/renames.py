"""Gathers what `renamed_from` brings along, and warns where a change looks like a rename that lacks the key."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace

from catalog_sync.catalog.deciding.caveats import left_behind, short_name
from catalog_sync.catalog.deciding.decision import Fact
from catalog_sync.catalog.deciding.renames import DONE, Move, column_ids, described, peoples_work, waiting_moves
from catalog_sync.catalog.protocol import Catalog
from catalog_sync.catalog.tables import read_tables
from catalog_sync.model.ids import id_parts, last_name
from catalog_sync.model.kinds import ALL_KINDS, DESCRIPTION, KINDS
from catalog_sync.model.problem import Effect, Problem, nearest
from catalog_sync.model.state import Author, Slot, TableState, joined
from catalog_sync.model.table import Table, column_key, trimmed
from catalog_sync.model.warehouse import Platform
from catalog_sync.pipeline.log import Item
from catalog_sync.pipeline.policies import Policies
from catalog_sync.repo.discovery import Model
from catalog_sync.repo.graph import Graph
from catalog_sync.sql.value import NotUnderstood, Value


class Renames:
    def __init__(self, graph: Graph, platform: Platform, catalog: Catalog, policies: Policies) -> None:
        self._graph, self._platform, self._catalog, self._policies = graph, platform, catalog, policies

    def moves(self, table: Table, state: TableState) -> tuple[list[Move], list[Problem]]:
        old, problems = None, []
        if text := table.renamed_from:
            urn = self._policies.table_id(table, text.value)
            is_done = any(entry.value == urn for entry in state.values.get(DONE, ()))
            if not is_done or any(column.renamed_from for column in table.columns):
                old, failure = next(read_tables(self._catalog, [urn], ALL_KINDS.values()))
                message, fix = (
                    f"The catalog has no {id_parts(urn)[1]} to bring anything from.",
                    "Correct the name, or remove the key.",
                )
                if not (is_done or old.is_known):
                    problems.append(failure or Problem("unknown-rename", message, fix, text.location, "warning"))
        moves = waiting_moves(table, state, old)
        return [replace(one, from_git=self._from_git(table, one.source)) for one in moves], problems

    def _from_git(self, table: Table, state: TableState) -> set[Slot]:
        """List the stored values that have no place for a mark, such as descriptions, and that came from Git."""
        facts = {
            slot: Fact(slot.kind, column_key(state.column_name(slot.column)), slot.name, trimmed(joined(entries) or ""))
            for slot, entries in state.values.items()
            if slot.kind in KINDS and any(one.author is Author.UNKNOWN for one in entries)
        }
        texts = {fact for fact in facts.values() if fact.kind == DESCRIPTION.key}
        named = replace(table, name=self._platform.name_of(state.urn) or table.name)
        known = self._policies.from_git(named, set(facts.values()), texts)
        return {slot for slot, fact in facts.items() if fact in known}

    def _work(self, table: Table, state: TableState, columns: Collection[str]) -> str:
        """Describe what people entered there. Git's history is read only if anything at all is stored."""
        has_any = peoples_work(state, columns, ())
        return described(state, peoples_work(state, columns, self._from_git(table, state))) if has_any else ""

    def stranded_columns(self, item: Item, state: TableState) -> Iterator[Problem]:
        """Warn of each column with people's work that the change drops."""
        dropped, added = self._column_changes(item, state)
        claimed = {column_key(one.renamed_from.value) for one in item.table.columns if one.renamed_from}
        added -= {column.name for column in item.table.columns if column.renamed_from}
        gone = set(map(column_key, dropped)) | claimed
        for name in sorted(dropped) if added or item.target.sql_changed else ():
            is_own = column_key(name) not in claimed and column_key(name).rpartition(".")[0] not in gone
            if is_own and (work := self._work(item.table, state, column_ids(state, name))):
                new = nearest(name, added) or min(added, key=lambda one: (one.count("."), one), default="")
                message = f"This change drops `{name}`, which would strand what people entered: {work}."
                fix = f"If `{new}` is its new name, add `renamed_from: {name}` to that column in the sidecar."
                fix = fix if new else "If it is still of use, copy it elsewhere before the table is rebuilt."
                yield Problem("stranded-edits", message, fix, item.table.location, "warning", effect=Effect.STRANDED)

    def _column_changes(self, item: Item, state: TableState) -> tuple[set[str], set[str]]:
        """Find the dropped and the added columns. Before the table is rebuilt, only the SQL and the sidecar tell."""
        target, ingested = item.target, [one for one in item.result.changes if one.kind == "column"]
        dropped, added = (
            {one.column or "" for one in ingested if one.action == action} for action in ("remove", "add")
        )
        unbuilt = {name for name in target.listed_columns if not state.matches(name)}
        row: Value | NotUnderstood = Value()
        if (
            target.sql_changed
            and target.sql_path
            and target.reason in ("changed", "touched")
            and any(slot.column for slot in state.values)
        ):
            directory = self._graph.inventory.project.config.directory_of_model(target.yml_path)
            row = self._graph.row(Model(target.sql_path, target.yml_path, directory))
        if isinstance(row, Value) and row.is_closed:
            dropped |= {one.name for one in state.columns.values() if row.at(one.name) is None}
            added |= {name for name, _ in row.walk() if not state.matches(name)}
        elif unbuilt:
            dropped |= set(target.unlisted_columns)
        if gone := {name for name in target.unlisted_columns if not state.matches(name)}:
            dropped, added = dropped | gone, added or set(target.listed_columns)
        return dropped, added | unbuilt

    def stranded_tables(self, items: list[Item]) -> Iterator[tuple[Item, Problem]]:
        """Report what stays on a table whose sidecar now names another, or was deleted while a new one was added."""
        renamed, guesses = {}, defaultdict[str, list[Item]](list)
        for item in (one for one in items if not one.table.renamed_from):
            target = item.target
            if target.renamed_from:
                renamed[self._platform.urn(target.renamed_from.over(target.name))] = item
            for name in () if target.renamed_from else target.may_replace:
                guesses[self._platform.urn(name.over(target.name))].append(item)
        for old, _ in read_tables(self._catalog, {**renamed, **guesses}, ALL_KINDS.values()):
            if item_of_file := renamed.get(old.urn):
                yield from ((item_of_file, problem) for problem in left_behind(item_of_file.table, old))
                continue
            by_name = {one.target.table_name: one for one in guesses[old.urn]}
            item = by_name[nearest(last_name(old.urn), by_name) or min(by_name)]
            is_claimed = any(
                one.table.renamed_from and self._policies.table_id(one.table, one.table.renamed_from.value) == old.urn
                for one in items
            )
            if not is_claimed and (work := self._work(item.table, old, {"", *old.columns})):
                message = f"This change removes the sidecar of {id_parts(old.urn)[1]}, where people entered {work}."
                line = f"renamed_from: {short_name(old.urn, item.table)}"
                fix = f"If this table is its new name, add `{line}` under `table`."
                yield item, Problem("stranded-edits", message, fix, level="warning", effect=Effect.STRANDED)
