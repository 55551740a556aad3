"""Gathers what `renamed_from` brings along, and warns where a change looks like a rename that lacks the key."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial

from catalog_sync.catalog.deciding.caveats import left_behind, short_name
from catalog_sync.catalog.deciding.decision import Fact, Question
from catalog_sync.catalog.deciding.renames import (
    FromGit,
    Move,
    column_ids,
    described,
    latest_name,
    old_names,
    peoples_work,
    records,
    waiting_columns,
    waiting_moves,
)
from catalog_sync.catalog.protocol import Catalog
from catalog_sync.catalog.tables import read_tables
from catalog_sync.model.ids import id_parts, last_name
from catalog_sync.model.kinds import ALL_KINDS, DESCRIPTION, KINDS
from catalog_sync.model.problem import Effect, Problem, nearest
from catalog_sync.model.state import Author, Entries, Entry, Slot, TableState, joined
from catalog_sync.model.table import Column, Table, Text, column_key, trimmed
from catalog_sync.model.warehouse import Platform
from catalog_sync.pipeline.log import Item
from catalog_sync.pipeline.policies import Policies
from catalog_sync.repo.discovery import Model
from catalog_sync.repo.graph import Graph
from catalog_sync.sql.value import NotUnderstood, Value


class Renames:
    def __init__(self, graph: Graph, platform: Platform, catalog: Catalog, policies: Policies) -> None:
        self._graph, self._platform, self._catalog, self._policies = graph, platform, catalog, policies
        self._history = graph.inventory.project.history

    def moves(self, table: Table, state: TableState) -> tuple[list[Move], list[Problem]]:
        text, waiting, problems = table.renamed_from, waiting_columns(table, state), []
        urn = self._policies.table_id(table, text.value) if text else state.urn
        is_done = urn in (state.urn, *records(state))
        if is_done and not waiting:
            return [], []
        olds = list(self._old_tables(table, urn, {state.urn}))
        if text and not is_done:
            problems = [failure for _, _, failure in olds if failure]
            if not (problems or any(old.is_known for _, old, _ in olds)):
                message = f"The catalog has no {id_parts(urn)[1]} to bring anything from."
                fix = "Correct the name, or remove the key."
                problems = [Problem("unknown-rename", message, fix, text.location, "warning")]
        if any(failure for _, _, failure in olds):
            return [], problems
        earlier = self._earlier_names(table, state) if any(map(state.column, waiting)) else {}
        moves = [move for named, old, _ in olds for move in waiting_moves(named, state, old, earlier)]
        moves = moves if olds else waiting_moves(table, state, None, earlier)
        return [self._with_facts(table, state, move) for move in moves], problems

    def _old_tables(self, table: Table, urn: str, seen: set[str]) -> Iterator[tuple[Table, TableState, Problem | None]]:
        """Yield the old table, and any that it was renamed from in turn without that being carried out.

        Each comes with the sidecar as it would be if it had been renamed straight from that table.
        """
        if urn in seen:
            return
        old, failure = next(read_tables(self._catalog, [urn], ALL_KINDS.values()))
        yield table, old, failure
        last = next(self._history.versions(urn, table.location.path), None)
        if not (last and last.renamed_from):
            return
        if (older := self._policies.table_id(last, last.renamed_from.value)) not in records(old):
            names = old_names(table)
            columns = {column_key(one.name): one for one in table.columns}
            for one in (one for one in last.columns if one.renamed_from and table.renamed_from):
                key = column_key(one.name)
                for new in [new for new in names if names[new] == key] or [key]:
                    place = columns[new].location if new in columns else table.location
                    columns[new] = Column(new, place, renamed_from=Text(old_names(last)[key], place))
            yield from self._old_tables(replace(table, columns=list(columns.values())), older, seen | {urn})

    def _earlier_names(self, table: Table, state: TableState) -> dict[str, str]:
        """Find what each column that the sidecar has lost was last renamed from."""
        names = {column_key(one.name): "" for one in table.columns}
        for version in self._history.versions(state.urn, table.location.path):
            names = {column_key(one.name): "" for one in version.columns} | old_names(version) | names
        return names

    def _with_facts(self, table: Table, state: TableState, move: Move) -> Move:
        move = replace(move, from_git=self._from_git(table, move.source))
        if not (move.reverses and move.source is state):
            return move
        # A column that gets its name back finds what it had then. What it has since held and lost is outdated.
        old_ids, outdated = {new: old for old, new in move.columns.items()}, dict[Slot, Entries]()
        for slot, entries in peoples_work(state, old_ids, ()).items():
            other = slot._replace(column=old_ids[slot.column])
            if slot.kind == DESCRIPTION.key:
                now, *before = (text for text, _ in self._catalog.histories(state, [other])[other].texts)
                lost = [one for one in entries if one.value in before and one.value != now]
            else:
                held = {one.value for one in state.values.get(other, ())}
                edits = self._catalog.last_edits(state, [Question(other, one.value) for one in entries])
                lost = [one for one in entries if one.value not in held and edits.get(Question(other, one.value))]
            outdated |= {slot: tuple(lost)} if lost else {}
        return replace(move, outdated=outdated)

    def _from_git(self, table: Table, state: TableState) -> FromGit:
        """List the stored values that have no place for a mark, such as descriptions, and that came from Git."""
        facts: dict[tuple[Slot, Entry | None], Fact] = {}
        for slot, entries in state.values.items():
            if slot.kind in KINDS and (unknown := [one for one in entries if one.author is Author.UNKNOWN]):
                fact = partial(Fact, slot.kind, column_key(state.column_name(slot.column)), slot.name)
                if KINDS[slot.kind].is_list:
                    facts |= {(slot, one): fact(one.value, one.detail) for one in unknown}
                else:
                    facts[slot, None] = fact(trimmed(joined(entries) or ""))
        texts = {fact for fact in facts.values() if fact.kind == DESCRIPTION.key}
        named = replace(table, name=self._platform.name_of(state.urn) or table.name)
        known = self._policies.from_git(named, set(facts.values()), texts)
        return {place for place, fact in facts.items() if fact in known}

    def _work(self, table: Table, state: TableState, columns: Collection[str]) -> str:
        """Describe what people entered there. Git's history is read only if anything at all is stored."""
        has_any = peoples_work(state, columns, ())
        return described(state, peoples_work(state, columns, self._from_git(table, state))) if has_any else ""

    def stranded_columns(self, item: Item, state: TableState) -> Iterator[Problem]:
        """Warn of each column with people's work that the change drops."""
        dropped, added = self._column_changes(item, state)
        names = old_names(item.table)
        claimed = {*names.values(), *(latest_name(state, name) for name in names.values())}
        gone = set(map(column_key, dropped))
        # A `renamed_from` that names none of the dropped columns may be misspelt or outdated.
        added = {name for name in added if names.get(column_key(name)) not in gone}
        gone |= claimed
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
        renamed, guesses = dict[str, Item](), defaultdict[str, list[Item]](list)
        for item in items:
            target, text = item.target, item.table.renamed_from
            if target.renamed_from:
                urn = self._platform.urn(target.renamed_from.over(target.name))
                renamed |= {} if text and self._policies.table_id(item.table, text.value) == urn else {urn: item}
            for name in () if target.renamed_from or text else target.may_replace:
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
