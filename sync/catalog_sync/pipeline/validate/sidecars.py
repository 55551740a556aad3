"""Reads sidecars and applies the rules to them. Each valid one becomes a task."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache, partial

from catalog_sync.lineage.comparison import Comparison
from catalog_sync.model.problem import Location, Problem, SyncError, has_errors
from catalog_sync.model.progress import Progress
from catalog_sync.model.results.report import TableResult
from catalog_sync.model.table import NO_NAME, Table, Target, column_key
from catalog_sync.pipeline.saved_tasks import file_digest
from catalog_sync.pipeline.task import Stage, Task
from catalog_sync.pipeline.validate.changes import SidecarChanges
from catalog_sync.pipeline.validate.packing import MOST_UNPACKED, ColumnPacker
from catalog_sync.pipeline.validate.remembered import Verdict, Verdicts
from catalog_sync.project.discovery import Model, stem
from catalog_sync.project.inventory import ModelTable
from catalog_sync.project.selection.selector import Pick
from catalog_sync.rules import structure
from catalog_sync.rules.facts import Facts
from catalog_sync.rules.ratchet import Ratchet


@dataclass
class _Sidecar:
    """As much of a sidecar as could be read."""

    pick: Pick
    sha256: str = ""
    table: Table | None = None
    entry: ModelTable | None = None  # once it is known which table it describes
    problems: list[Problem] = field(default_factory=list)
    verdict: Verdict | None = None  # from the cache, in which case nothing else is read


class SidecarCheck:
    def __init__(
        self,
        comparison: Comparison,
        ratchet: Ratchet,
        changes: SidecarChanges,
        progress: Progress,
        verdicts: Verdicts | None,
    ) -> None:
        self._verdicts = verdicts
        self._comparison, graph = comparison, comparison.now
        self._graph, self._inventory, self._project = graph, graph.inventory, graph.inventory.project
        self._ratchet, self._progress = ratchet, progress
        self._packer = ColumnPacker()
        self.changes = changes

    def check(self, picks: list[Pick]) -> Stage[list[Task]]:
        advance = self._progress("Checking sidecars", len(picks))
        sidecars = {pick.model.path: _Sidecar(pick) for pick in picks}
        for sidecar in sidecars.values():
            try:
                sidecar.verdict = self._verdicts.recall(sidecar.pick) if self._verdicts else None
                if not sidecar.verdict:
                    self._read(sidecar, packs=len(picks) > MOST_UNPACKED)
            except SyncError as error:
                sidecar.problems.append(error.problem)
            advance()
        # Only now is every table's name known, which the SQL of the others needs.
        for sidecar in sidecars.values():
            if sidecar.table and not has_errors(sidecar.problems):  # the rules would misjudge what could not be read
                sidecar.problems += self._apply_rules(sidecar.pick, sidecar.table)
        for problem in self._duplicates({sidecar.entry.urn for sidecar in sidecars.values() if sidecar.entry}):
            if problem.location and problem.location.path in sidecars:
                sidecars[problem.location.path].problems.append(problem)
        tasks = []
        for sidecar in sidecars.values():
            report = self._repeat(sidecar.pick, sidecar.verdict) if sidecar.verdict else self._report(sidecar)
            if task := (yield from report):
                tasks.append(task)
        return tasks

    def check_models_without(self, picks: list[Pick]) -> Stage[list[Model]]:
        """Apply the rules to models that have no sidecar, and return those that build a table or export data."""
        models = []
        for pick in picks:
            if not self._graph.why_no_table(pick.model):
                yield from self._apply_rules(pick, Table(NO_NAME, Location(pick.model.path)))
                models.append(pick.model)
            elif self._graph.exporter(pick.model):
                models.append(pick.model)
        return models

    def _read(self, sidecar: _Sidecar, packs: bool) -> None:
        model = sidecar.pick.model
        content = self._inventory.read(model)
        sidecar.sha256 = file_digest(content)
        sidecar.table, sidecar.problems = self._project.sidecar(model.path, content)
        if not (table := sidecar.table):
            return
        if packs:
            sidecar.table = table = self._packer.packed(table)
        if not model.node:
            has_sql_file = f"{stem(model.path)}.sql" in self._inventory.files
            owner = self._project.frameworks.owner(model.path)
            tool = owner.framework.name if owner else ""
            sidecar.problems += structure.missing_sql(table, model.sql_path, has_sql_file, tool)
        if table.name.dataset and table.name.table:
            sidecar.entry = self._inventory.enter(model, table)
        platform = self._project.platform(model.directory.template)
        if model.directory.persist_docs and platform.comment_limits:
            sidecar.problems += structure.too_long(table, *platform.comment_limits)
        if table.tests and not has_errors(sidecar.problems):
            from catalog_sync.sql.data_tests import faulty_conditions  # sqlglot takes long to import

            sidecar.problems += faulty_conditions(table, platform.dialect)

    def _apply_rules(self, pick: Pick, table: Table) -> Iterator[Problem]:
        model = pick.model
        platform = self._project.platform(model.directory.template)
        facts = Facts(
            table,
            has_sidecar=model.is_described,
            model_name=model.name,
            vocabulary=self._project.config.vocabulary,
            sql_path=model.file if model.sql_path else "",
            is_node=bool(model.node),
            dialect=platform.dialect,
            instance=platform.instance,
            is_for_datahub=not self._project.config.openmetadata_service,
            output=cache(partial(self._graph.row, model)) if pick.has_sql_to_check else None,
            dropped=self._dropped(pick, table),
        )
        return self._ratchet.check(facts, model.directory.rules)

    def _dropped(self, pick: Pick, table: Table) -> tuple[str, ...]:
        """Give the keys of the listed columns that the change takes out of the SQL."""
        columns = table.columns if pick.reason != "catch-up" else ()
        return tuple(column_key(column.name) for column in columns if self._comparison.drops(pick.model, column.name))

    def _duplicates(self, urns: set[str]) -> Iterator[Problem]:
        entries = (entry for urn in urns for entry in self._inventory.describing(urn))
        return structure.duplicate_table((entry.urn, entry.table) for entry in entries if entry.table)

    def _repeat(self, pick: Pick, verdict: Verdict) -> Stage[Task | None]:
        target, entry = verdict.target, self._inventory.entry(pick.model)
        yield TableResult(pick.model.path, target.reason, str(target.name), target.urn)
        yield from verdict.problems
        return Task(target, entry.table, pick.model, has_columns=False) if entry and entry.table else None

    def _report(self, sidecar: _Sidecar) -> Stage[Task | None]:
        pick, entry, problems = sidecar.pick, sidecar.entry, sidecar.problems
        if pick.reason == "catch-up":
            problems = structure.downgraded_for_catch_up(problems, pick.model.path)
        task = None
        if entry and sidecar.table and not has_errors(problems):
            target = self.changes.annotate(_target(pick, sidecar.sha256, entry), sidecar.table)
            target = replace(target, dropped_columns=self._dropped(pick, sidecar.table))
            task = Task(target, sidecar.table, pick.model)
        name, urn = (str(entry.name), entry.urn) if entry else ("", "")
        yield TableResult(pick.model.path, task.target.reason if task else pick.reason, name, urn)
        problems = [replace(problem, subject=name) for problem in problems]
        problems.sort(key=lambda problem: problem.location or Location(""))
        if task and self._verdicts:
            self._verdicts.keep(pick, Verdict(task.target, problems))
        yield from problems
        return task


def _target(pick: Pick, sha256: str, entry: ModelTable) -> Target:
    return Target(
        yml_path=pick.model.path,
        yml_sha256=sha256,
        sql_path=pick.model.sql_path,
        template=entry.template,
        project_id=entry.name.project,
        dataset_id=entry.name.dataset,
        table_name=entry.name.table,
        urn=entry.urn,
        reason=pick.reason,
        sql_changed=pick.sql_changed,
    )
