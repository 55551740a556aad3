"""`undo`: puts back the old values of a run's journal. It is a run itself, with a journal of its own."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from catalog_sync.catalog.comments import texts_of
from catalog_sync.catalog.converge import Result
from catalog_sync.catalog.journal import Attempt, read_journal
from catalog_sync.catalog.protocol import Catalog, HasHealth, TableStore
from catalog_sync.catalog.tables import change_tables
from catalog_sync.commands.masks import real_texts, with_texts
from catalog_sync.deciding.decision import Decision
from catalog_sync.deciding.moves import DONE
from catalog_sync.deciding.recording import single_values
from catalog_sync.deciding.reversal import restored_record, reverse, with_guessed_digests
from catalog_sync.deciding.table import decide_table
from catalog_sync.model.change import Json, Stamp, Stored
from catalog_sync.model.ids import id_parts, is_dataset_id, is_table_id
from catalog_sync.model.kinds import ALL_KINDS, DESCRIPTION, KINDS
from catalog_sync.model.problem import ConfigError, Location, Problem, listing
from catalog_sync.model.record import Record, version_problem
from catalog_sync.model.results.report import Report, Scope, TableResult
from catalog_sync.model.secrets import masked_texts
from catalog_sync.model.state import TableState
from catalog_sync.model.table import Table, column_key
from catalog_sync.model.warehouse import COMMENTS
from catalog_sync.pipeline.datasets import datasets_by_urn
from catalog_sync.pipeline.policies import Policies
from catalog_sync.pipeline.run import Run
from catalog_sync.pipeline.services import EMBEDDED, Services
from catalog_sync.project.config.datasets import Dataset

Attempts = dict[str, list[Attempt]]  # by id
_SINGLE = {key for key, kind in KINDS.items() if not kind.is_list}


def undo(run: Run, journal: Path) -> Report:
    with run.log.stage("undo"):
        by_address: defaultdict[str, Attempts] = defaultdict(lambda: defaultdict(list))
        for attempt in read_journal(journal):
            by_address[attempt.catalog][attempt.urn].append(attempt)
        if not by_address:
            raise ConfigError("journal", f"{journal} is empty.", "That run wrote nothing.")
        templates = {one: _template_for(run.services, one, next(iter(own))) for one, own in by_address.items()}
        undoing = _Undoing(run)
        warehouses = [address for address in by_address if address == run.project.platform(templates[address]).id]
        # The warehouse goes first, since the catalog holds the record of what is restored there.
        for address in warehouses:
            undoing.in_warehouse(templates[address], by_address.pop(address))
        for address, attempts in by_address.items():
            undoing.in_catalog(templates[address], attempts)
        if not run.report.scopes:  # the journal names no table, as when only tests changed
            platforms = map(run.project.platform, templates.values())
            run.report.scopes = sorted({one.scope(project) for one in platforms for project in one.projects})
    return run.report


def _template_for(services: Services, address: str, urn: str) -> str:
    """Find the template that leads to a journal's warehouse or catalog."""
    if address == EMBEDDED and not services.local:
        raise ConfigError("journal", "That run wrote to the embedded catalog.", "Add --local.")
    for template in services.project.templates:
        if address == (platform := services.project.named_platform(template)).id and platform.name_of(urn):
            return template
    reached = {services.catalog(template).address: template for template in services.project.templates}
    if address not in reached:
        message = f"That run wrote to {address}, and the recipe now leads to {listing(reached)}."
        raise ConfigError("journal", message, "Set the catalog's address and the recipe as they were for that run.")
    return reached[address]


def _with_document(destination: TableStore, state: TableState, name: str, content: Json | None) -> TableState:
    others = {other: one for other, one in state.stored.items() if other != name}
    return destination.state(state.urn, others | ({} if content is None else {name: Stored(content, None)}))


def _sides(destination: TableStore, state: TableState, attempt: Attempt) -> tuple[TableState, TableState]:
    """Read the table with one document as it was before a write, and as it was after it."""
    before = _with_document(destination, state, attempt.document, attempt.old)
    return before, _with_document(destination, state, attempt.document, attempt.new)


def _undoable(destination: TableStore, attempts: Sequence[Attempt]) -> list[Attempt]:
    """List a table's writes, newest first. Ingestion only recorded what the warehouse has, so it is never undone."""
    return [attempt for attempt in reversed(attempts) if attempt.document not in destination.documents(())]


def _decide(destination: TableStore, attempts: Sequence[Attempt], state: TableState) -> Decision:
    """Take back writes, which are given newest first. One that was refused or overtaken finds nothing to take back."""
    decision, left = Decision(state), dict[str, list[Problem]]()
    for attempt in attempts:
        before, after = _sides(destination, state, attempt)
        problems = reverse(decision, before, after, attempt.document == COMMENTS, attempt.masked)
        # A write of only the record says nothing of the values.
        if before.values != after.values:
            left.setdefault(attempt.document, problems)
    decision.problems += [problem for problems in left.values() for problem in problems]
    return decision


def _unmasked(attempt: Attempt, candidates: Iterable[str]) -> Attempt:
    if not (real := real_texts(attempt.masked, candidates)):
        return attempt
    old, new = with_texts(attempt.old, real), with_texts(attempt.new, real)
    return replace(attempt, old=old, new=new, masked=attempt.masked - real.keys())


def _decide_in_warehouse(comments: TableStore, attempts: Sequence[Attempt], state: TableState) -> Decision:
    present = texts_of(state).values()
    return _decide(comments, [_unmasked(attempt, present) for attempt in _undoable(comments, attempts)], state)


class _CatalogUndo:
    """Takes back one table's writes to the catalog, with the record's digests of the values that are restored."""

    def __init__(self, catalog: Catalog, attempts: Sequence[Attempt], restored_comments: Collection[str]) -> None:
        self._catalog, self._attempts, self._comments = catalog, _undoable(catalog, attempts), restored_comments

    def decide(self, state: TableState) -> Decision:
        if problem := version_problem(state.record):
            (refusal := Decision(state)).problems.append(problem)
            return refusal
        # The real texts are kept, since a dry run's own writes have no versions to find them in.
        self._attempts = [self._with_real_texts(attempt, state) for attempt in self._attempts]
        decision = _decide(self._catalog, self._attempts, state)
        self._restore_record(decision, state)
        return decision

    def _restore_record(self, decision: Decision, state: TableState) -> None:
        sides = [_sides(self._catalog, state, attempt) for attempt in self._attempts]
        last_written = next((after.record for _, after in sides if after.record), None)
        now = state.record
        if not now and decision.edits:  # or the next run would find the record from before this undo
            traces = self._catalog.traces(state, single_values(state))
            now = traces.record or last_written
            if traces.renames and not decision.entries(DONE):
                decision.put(DONE, traces.renames)
        if not now or version_problem(now):
            return
        if last_written:
            record = restored_record(decision, now, self._comments, sides)
        else:
            restored = [slot for slot in decision.edits if slot.kind in _SINGLE]
            record = with_guessed_digests(decision, now, self._catalog.histories(state, restored))
        decision.record = record if record != state.record else None

    def _with_real_texts(self, attempt: Attempt, state: TableState) -> Attempt:
        if not attempt.masked:
            return attempt
        values = (pair for side in _sides(self._catalog, state, attempt) for pair in side.values.items())
        slots = {slot for slot, entries in values if slot.kind in _SINGLE and masked_texts(entries) & attempt.masked}
        histories = self._catalog.histories(state, slots).values()
        return _unmasked(attempt, (text for history in histories for text, _ in history.texts if text))


class _Undoing:
    def __init__(self, run: Run) -> None:
        self._run, self._log, self._report = run, run.log, run.report
        self._entries = {entry.urn: entry for entry in run.services.inventory.described}
        self._datasets = datasets_by_urn(run.project, run.project.config.datasets)
        self._tables: dict[str, TableResult] = {}
        self._restored_comments: dict[str, set[str]] = {}  # the column keys, by table

    def in_catalog(self, template: str, attempts: Attempts) -> None:
        catalog = self._run.catalog(template)
        policies = Policies(self._run.project, template, catalog)
        described = (urn for urn in attempts if is_table_id(urn) or is_dataset_id(urn))
        deciders = {
            urn: _CatalogUndo(catalog, attempts[urn], self._restored_comments.get(urn, ())).decide for urn in described
        }
        for state, result in change_tables(catalog, deciders, ALL_KINDS.values(), policies.stamp):
            record = partial(self._record_dataset, state.name) if is_dataset_id(state.urn) else self._record
            record(result, *self._would_republish(state) if result.changes else ())
        for result in catalog.tests.undo(attempts) if isinstance(catalog, HasHealth) else ():
            self._log.add_result(result)
        ingested = catalog.documents(())
        every = (attempt for own in attempts.values() for attempt in own)
        created = (one for one in every if one.document in ingested or one.urn not in deciders)
        if urns := {one.urn for one in created if one.old is None}:
            message = f"The tables, containers and vocabulary that the run created stay ({len(urns):,})."
            fix = "This tool deletes nothing. Do that in the catalog."
            self._log.add(Problem("not-undone", message, fix, level="notice"))

    def in_warehouse(self, template: str, attempts: Attempts) -> None:
        comments, texts = self._run.comments(template), {}
        deciders = {urn: partial(_decide_in_warehouse, comments, own) for urn, own in attempts.items()}
        for state, result in change_tables(comments, deciders, [DESCRIPTION], Stamp("", 0)):
            self._record(result)
            self._restored_comments[state.urn] = {column_key(change.column or "") for change in result.changes}
            # Only the texts that the run wrote are copied to the catalog.
            sides = (side for one in attempts[state.urn] for side in (one.old or {}, one.new))
            first, *rest = (texts_of(comments.state(state.urn, {COMMENTS: Stored(one, None)})) for one in sides)
            written = {key for other in rest for key, _ in other.items() - first.items()}
            texts[state.urn] = {key: text for key, text in texts_of(state).items() if key in written}
        for result in self._run.catalog(template).mirror(texts):
            self._record(result)

    def _record(self, result: Result, *more: Problem) -> None:
        _, name, env = id_parts(result.urn)
        place = Location(self._entries[result.urn].model.path if result.urn in self._entries else name)
        self._report.scopes = sorted({*self._report.scopes, Scope(name.rsplit(".", 2)[0], env)})
        if result.urn not in self._tables:
            self._tables[result.urn] = TableResult(place.path, "named", name, result.urn, published=True)
            self._report.tables.append(self._tables[result.urn])
        self._log.add_changes(result.changes, self._tables[result.urn])
        self._log.add(*(replace(problem, location=place, subject=name) for problem in (*result.all_problems, *more)))

    def _record_dataset(self, stored_name: str, result: Result, *more: Problem) -> None:
        if not (result.changes or result.all_problems):  # the run only ingested it
            return
        project, name = self._run.project, stored_name
        place = Location(project.config.path)
        if dataset := self._datasets.get(result.urn):
            whole, _ = (platform := project.platform(dataset.template)).dataset(dataset.table)
            name, place = str(whole), dataset.table.location
            self._report.scopes = sorted({*self._report.scopes, platform.scope(whole.project)})
        self._report.tables.append(TableResult(place.path, "named", name, result.urn, published=True, kind="dataset"))
        self._log.add_changes(result.changes, self._report.tables[-1])
        self._log.add(*(replace(problem, location=place, subject=name) for problem in (*result.all_problems, *more)))

    def _would_republish(self, state: TableState) -> list[Problem]:
        project, entry = self._run.project, self._entries.get(state.urn) or self._datasets.get(state.urn)
        if isinstance(entry, Dataset):
            table: Table | None = project.shared_text.expand(entry.table)[0]
        else:
            table = project.sidecar(entry.model.path)[0] if entry else None
        if not (entry and table):
            return []
        policies = Policies(project, entry.template, self._run.catalog(entry.template))
        # The next run may have no selector, and so be for the values whose digests were restored.
        policy = replace(policies.basic(table), is_named=True, record=state.record or Record())
        if not decide_table(table, policies.wishes.of(table), state, policy).edits:
            return []
        fix = "Revert the change to them before the next run. `import catalog` restores text, but removes nothing."
        message = f"These {'entries' if table.is_dataset else 'sidecars'} would publish what was undone again."
        return [Problem("would-republish", message, fix, level="warning")]
