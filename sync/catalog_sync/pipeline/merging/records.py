"""Finds a table's record. Where it has none, one is taken from the catalog's versions, or made from Git."""

from contextlib import suppress
from dataclasses import dataclass, replace

from catalog_sync.deciding.moves import DONE
from catalog_sync.deciding.recording import assumed_record, single_values
from catalog_sync.deciding.values import differs
from catalog_sync.model.change import Stamp
from catalog_sync.model.kinds import DESCRIPTION, KINDS, Wish
from catalog_sync.model.problem import SyncError
from catalog_sync.model.record import Basis, Commit, Published, Record, Updates
from catalog_sync.model.state import Author, Entries, TableState
from catalog_sync.model.table import Table
from catalog_sync.model.warehouse import urn_of
from catalog_sync.pipeline.destination import Destination
from catalog_sync.pipeline.merging.wishes import Wishes


@dataclass(frozen=True)
class FoundRecord:
    record: Record
    wiped_renames: Entries = ()  # the notes of renames that were lost together with the record

    def with_renames(self, state: TableState) -> TableState:
        if state.values.get(DONE) or not self.wiped_renames:
            return state
        return replace(state, values={**state.values, DONE: self.wiped_renames})


class RecordFinder:
    def __init__(self, destination: Destination) -> None:
        self._project = destination.project
        self._template = destination.template
        self._catalog = destination.catalog
        self._platform = destination.platform
        self._working_copy = destination.project.working_copy
        self._wishes = Wishes(destination)

    def find(self, table: Table, state: TableState, persists: bool = False) -> FoundRecord:
        """Return the stored record, or the best one that can be had. `table` must have all of its columns.

        `persists` says that its descriptions are written to the warehouse too, so that the record must cover those.
        """
        if state.record:
            return FoundRecord(state.record)
        if not persists and self._needs_no_history(table, state):
            return FoundRecord(Record(self._last_commit(self._catalog.stamps(state))))
        traces = self._catalog.traces(state, single_values(state))
        if traces.record:
            return FoundRecord(traces.record, traces.renames)
        if not traces.stamps:  # as far as the catalog shows, nothing was ever published here
            record = assumed_record(state, None, [])
            if persists:
                record = record.updated({}, self._imported_comments(table, state))
            return FoundRecord(record)
        commit = self._last_commit(traces.stamps)
        earlier = self.table_at(commit.id, table, state.urn) if commit else None
        earlier_wishes = self._wishes.of(earlier) if earlier else None
        record = assumed_record(state, commit, earlier_wishes)
        if persists:
            record = record.updated({}, self._assumed_comments(table, earlier))
        return FoundRecord(record)

    def _needs_no_history(self, table: Table, state: TableState) -> bool:
        """Tell whether the table's next record would be the same whatever was published before. That saves requests."""
        slots = [slot for slot in state.values if slot.kind in KINDS]
        if table.renamed_from or state.stranded or any(column.renamed_from for column in table.columns):
            return False
        if not slots:
            return True
        if not self._working_copy.is_merged(table):
            return False
        wanted = {wish.slot(state): wish for wish in self._wishes.of(table)}
        return all(slot in wanted and _is_plainly_ours(wanted[slot], state) for slot in slots)

    def _last_commit(self, stamps: set[Stamp] | frozenset[Stamp]) -> Commit | None:
        """Find the commit of our last write. One that makes this checkout older comes first."""
        if not stamps:
            return None
        last = max(stamps, key=lambda stamp: (stamp.time_ms, stamp.commit))
        latest = Commit.parse(last.commit) or self._working_copy.commit_before(last.time_ms // 1000)
        if not latest or self._working_copy.is_older_than(latest):
            return latest
        for text in sorted(stamp.commit for stamp in stamps):
            commit = Commit.parse(text)
            if commit and self._working_copy.is_older_than(commit):
                return commit
        return latest

    def table_at(self, commit: str, table: Table, urn: str) -> Table | None:
        """Read what a commit wanted for a table. Today's recipe names it, whatever project that commit's did."""
        if not self._working_copy.commit:
            return None
        project = self._platform.name(table).project

        def with_project(other: Table) -> Table:
            return replace(other, name=replace(other.name, project=other.name.project or project))

        def is_wanted(other: Table, template: str) -> bool:
            # Another of today's recipes may give the same name another `env`.
            platform = self._project.platform(template if template in self._project.templates else self._template)
            with suppress(SyncError):
                return urn_of(platform, with_project(other)) == urn
            return False

        earlier = self._project.earlier_tables.find(commit, table, is_wanted)
        return with_project(earlier) if earlier else None

    def _imported_comments(self, table: Table, state: TableState) -> Updates:
        """Mark as unknown each text that the catalog has already, since it may have been copied to the warehouse."""
        comments = {}
        for wish in self._wishes.of(table, [DESCRIPTION]):
            slot = wish.slot(state)
            if slot and slot in state.values and not differs(wish, state.values[slot]):
                comments[wish.record_key] = (Published("", basis=Basis.UNKNOWN),)
        return comments

    def _assumed_comments(self, table: Table, earlier: Table | None) -> Updates:
        """Mark the warehouse's descriptions as unknown, since it has no versions to confirm what Git had."""
        comments = dict.fromkeys(table.descriptions(), (Published("", basis=Basis.UNKNOWN),))
        if earlier:
            for wish in self._wishes.of(earlier, [DESCRIPTION]):
                digest = DESCRIPTION.digest(*wish.entries)
                comments[wish.record_key] = (Published(digest, wish.source(), Basis.UNKNOWN),)
        return comments


def _is_plainly_ours(wish: Wish, state: TableState) -> bool:
    """Tell whether a slot holds just what Git wants, with our mark wherever it has a place for one."""
    slot = wish.slot(state)
    stored = state.values[slot] if slot else ()
    if wish.kind is not DESCRIPTION and any(entry.author is not Author.US for entry in stored):
        return False
    if wish.kind.is_list:
        return set(map(wish.kind.digest, stored)) == set(map(wish.kind.digest, wish.entries))
    return not differs(wish, stored)
