"""Leaves out of a catch-up the tables that needed nothing in an earlier one, and of which nothing has changed since."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace

from catalog_sync.catalog.protocol import HasHealth, HasLimits
from catalog_sync.deciding.moves import waiting_columns
from catalog_sync.deciding.ownership import Age
from catalog_sync.lineage.graph import Graph
from catalog_sync.model.kinds import references_of
from catalog_sync.model.problem import SyncError, has_errors
from catalog_sync.model.results.report import Report, TableResult
from catalog_sync.model.table import Target
from catalog_sync.pipeline.destination import Destination, Destinations
from catalog_sync.pipeline.merging.lineage import declared_upstreams
from catalog_sync.pipeline.merging.merge import Merged
from catalog_sync.pipeline.merging.wishes import Wishes
from catalog_sync.pipeline.publish.guards import Guards
from catalog_sync.pipeline.publish.waiting import incomplete_tables
from catalog_sync.pipeline.settled.fingerprints import Fingerprints, Reading
from catalog_sync.pipeline.task import Stage, Task
from catalog_sync.pipeline.validate.stage import Checked
from catalog_sync.project.inventory import ModelTable
from catalog_sync.project.selection.selector import Pick


@dataclass(frozen=True)
class _Memo:
    """What the cache has of a table that needed no write. It holds nothing that only the catalog says."""

    target: Target
    reading: Reading
    fingerprint: str = ""
    is_silent: bool = True  # otherwise it is decided again for its messages, but is known to change no other table


class Settled:
    def __init__(self, checked: Checked, destinations: Destinations, guards: Guards) -> None:
        self._checked, self._destinations, self._guards = checked, destinations, guards
        self._graph: Graph = checked.comparison.now
        self._inventory, self._project = self._graph.inventory, self._graph.inventory.project
        self._fingerprints: dict[Destination, Fingerprints] = {}
        self._candidates: defaultdict[Destination, dict[str, tuple[ModelTable, _Memo]]] = defaultdict(dict)

    def leave_out(self, picks: list[Pick]) -> Stage[tuple[list[Task], list[Pick]]]:
        """Report the settled tables among a catch-up's. Return their tasks, and the sidecars that are left."""
        tasks: list[Task] = []
        if writes := self._destinations.writes:
            writes.expects_few_writes = True
        if self._project.cache.is_on:
            entries = list(filter(None, (self._inventory.entry(pick.model) for pick in picks)))
            with suppress(SyncError):  # the usual work meets it again, and reports it
                tasks = self._find(entries)
        for task in tasks:
            yield TableResult(task.target.yml_path, "catch-up", str(task.target.name), task.urn)
        paths = {task.target.yml_path for task in tasks}
        return tasks, [pick for pick in picks if pick.model.path not in paths]

    def _find(self, entries: list[ModelTable]) -> list[Task]:
        groups, digests = self._destinations.group(entries), self._checked.digests
        self._fingerprints = {
            destination: Fingerprints(self._graph, digests, destination, self._guards, group)
            for destination, group in groups.items()
        }
        same: dict[str, _Memo] = {}  # by path
        for destination, group in groups.items():
            same |= self._unchanged(self._fingerprints[destination], group)
        # A table must also be decided if this run may yet change one that it reads.
        others = [entry for entry in entries if entry.model.path not in same]
        may_get_texts = {entry.urn for entry in others} | self._written_anyway()
        tasks = []
        for destination, group in groups.items():
            fingerprints = self._fingerprints[destination]
            memos = [(entry, memo) for entry in group if (memo := same.get(entry.model.path)) and memo.is_silent]
            inputs = {entry.urn: fingerprints.inputs(entry, memo.reading) for entry, memo in memos}
            all_inputs = set().union(*inputs.values())
            changed_inputs = {entry.urn: entry.model.path for entry in others if entry.urn in all_inputs}
            to_ingest = incomplete_tables(destination, changed_inputs)
            heirs = fingerprints.heirs_of(may_get_texts) if memos else set()
            for entry, memo in memos:
                if entry.table and entry.urn not in heirs and to_ingest.isdisjoint(inputs[entry.urn]):
                    tasks.append(Task(memo.target, entry.table, entry.model, has_columns=False))
        return tasks

    def _written_anyway(self) -> set[str]:
        """List the tables outside the catch-up's sidecars whose texts this run may change."""
        checked = self._checked
        bare = filter(None, map(self._graph.entry, checked.models_without_sidecar))
        targets = [*(task.target for task in checked.tasks), *checked.removed_sidecars]
        return {entry.urn for entry in bare} | {target.urn for target in targets}

    def _unchanged(self, fingerprints: Fingerprints, entries: list[ModelTable]) -> dict[str, _Memo]:
        """Find the memos whose fingerprint is still true, by their sidecars' paths."""
        memos = {}
        for entry in filter(self._is_plain, entries):
            key = fingerprints.key(entry)
            if memo := self._project.cache.get(key, _Memo) if key else None:
                memos[entry.model.path] = entry, memo
        now = fingerprints.of([(entry, memo.reading) for entry, memo in memos.values()])
        return {path: memo for path, (entry, memo) in memos.items() if now.get(entry.urn) == memo.fingerprint}

    def _is_plain(self, entry: ModelTable) -> bool:
        """Rule out a table that has several sidecars, or whose sidecar takes the place of one that the change moves."""
        is_alone = len(self._inventory.describing_in_any_case(entry.urn)) == 1
        return is_alone and not self._checked.sidecars.changes.concerns(entry)

    def note(self, destination: Destination, merged: Merged) -> None:
        """Note a table that has been decided, unless that needed more than a fingerprint covers."""
        task, state, ownership = merged.task, merged.state, merged.merge.ownership
        entry = task.model_table
        if not (entry and destination in self._fingerprints and task.target.reason == "catch-up") or task.is_gone:
            return
        catalog, table = destination.catalog, merged.merge.table
        asks_warehouse = ownership.policy.persists or not state.has_all_of(table)
        has_lost_record = not state.record and catalog.stamps(state)
        asks_history = has_lost_record or table.renamed_from or waiting_columns(table, state)
        # A checkout that is older, or has changes of its own, leaves undone what another would do.
        is_unmerged = self._project.working_copy.is_on_default_branch and not ownership.adopts
        if asks_warehouse or asks_history or ownership.age is Age.OLDER or is_unmerged or not self._is_plain(entry):
            return
        references = tuple(dict.fromkeys(reference for reference, _ in references_of(table)))
        tests = [catalog.tests.id_of(task.urn, test) for test in table.tests] if isinstance(catalog, HasHealth) else []
        upstreams = declared_upstreams(Wishes(destination), task.target, table)
        reading = Reading((), tuple(upstreams), references, tuple(tests), task.target.is_untested)
        has_unsupported_keys = isinstance(catalog, HasLimits) and any(catalog.unsupported(task.table))
        is_silent = not (has_unsupported_keys or ownership.has_asked_versions)  # they may tell more another time
        self._candidates[destination][entry.model.path] = entry, _Memo(task.target, reading, is_silent=is_silent)

    def give_up(self) -> None:
        """Remember nothing of this run."""
        self._fingerprints.clear()
        self._candidates.clear()

    def remember(self, report: Report) -> None:
        """Save a memo for each noted table to which the run, now that it has ended, has written nothing."""
        if report.stages.get("publish") not in ("done", "partial"):
            return
        problems = report.problems_by_path()
        finished = {row.yml_path for row in report.tables if row.published and not has_errors(problems[row.key])}
        for destination, candidates in self._candidates.items():
            fingerprints, tables = self._fingerprints[destination], []
            for path, (entry, memo) in candidates.items():
                if path in finished:
                    reading = replace(memo.reading, documents=fingerprints.documents_read(entry))
                    is_silent = memo.is_silent and not problems[path]
                    tables.append((entry, replace(memo, reading=reading, is_silent=is_silent)))
            with suppress(SyncError):
                self._save(fingerprints, tables)

    def _save(self, fingerprints: Fingerprints, tables: list[tuple[ModelTable, _Memo]]) -> None:
        now = fingerprints.of([(entry, memo.reading) for entry, memo in tables])
        for entry, memo in tables:
            if entry.urn in now and (key := fingerprints.key(entry)):
                self._project.cache.put(key, replace(memo, fingerprint=now[entry.urn]))
