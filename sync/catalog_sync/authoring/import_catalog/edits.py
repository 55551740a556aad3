"""`import catalog --edits`: writes into the sidecars only what catch-up calls drift."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from catalog_sync.authoring.import_catalog.conflicts import GitChanged, git_changed
from catalog_sync.authoring.import_catalog.table_import import name_in_sidecar, warn_of_lost_texts
from catalog_sync.authoring.sidecar_edits import HOLDS_SECRET, SidecarEdit, SidecarWriter, is_literal, typed_in
from catalog_sync.catalog.tables import existing_entities, read_tables, require_tables
from catalog_sync.deciding.compare import compare
from catalog_sync.deciding.values import overwrite_command, subject_of
from catalog_sync.model.change import Json
from catalog_sync.model.effects import Effect
from catalog_sync.model.ids import readable
from catalog_sync.model.kinds import DEPRECATED, DESCRIPTION, KINDS, PROPERTIES, Unwritable, Wish, property_fault
from catalog_sync.model.problem import EXPECTED, Difference, Edit, Location, Problem, excerpt, has_errors, problems_of
from catalog_sync.model.progress import Progress
from catalog_sync.model.results.commands import ImportedEdits, TakenEdit
from catalog_sync.model.state import Entries, Slot, TableState
from catalog_sync.model.table import NO_NAME, Table, Text, trimmed
from catalog_sync.model.vocabulary import Reference
from catalog_sync.pipeline.destination import Destination, Destinations
from catalog_sync.pipeline.merging.evidence import Evidence
from catalog_sync.pipeline.validate.datasets import datasets_by_urn
from catalog_sync.project.config.datasets import Dataset
from catalog_sync.project.discovery import Model
from catalog_sync.project.inventory import Inventory
from catalog_sync.yamlio.editor import Extend


def import_edits(
    inventory: Inventory,
    destinations: Destinations,
    progress: Progress,
    paths: tuple[Path, ...],
    dry_run: bool,
    uncommitted: Collection[str] = (),
) -> ImportedEdits:
    """Copy drifted values into the sidecars and datasets.yml. The files among `uncommitted` are left as they are."""
    result = ImportedEdits(dry_run)
    author = SidecarWriter(inventory, dry_run, result)
    described = [model for model in author.select(paths) if model.is_described]
    try:
        for destination, models in destinations.group(described).items():
            _DriftImporter(inventory, destination, author, uncommitted).import_models(models, result.edits, progress)
        project = inventory.project
        config_file = (project.root / project.config.path).resolve()
        is_config_selected = not paths or any(config_file.is_relative_to(path.resolve()) for path in paths)
        if project.config.datasets and is_config_selected:
            with author.attempt(project.config.path):
                sidecar = _DatasetsEdit(project.config.path, config_file.read_bytes())
                datasets = destinations.group(project.config.datasets)
                edits: list[TakenEdit] = []
                for destination in destinations:
                    importer = _DriftImporter(inventory, destination, author, uncommitted)
                    edits += importer.import_datasets(datasets.get(destination, []), sidecar)
                author.save(sidecar)
                result.edits += edits
    except EXPECTED as error:  # the files written so far are still reported
        author.add(*problems_of(error))
    author.finish()
    return result


def _write_value(sidecar: SidecarEdit, difference: Difference, value: object) -> None:
    """Write a drifted value under its key, which may be inside another, as `properties.sla` is."""
    holder = sidecar.column(difference.column) if difference.column else sidecar.block
    key, dot, inner_key = difference.kind.partition(".")
    if dot:
        holder[key] = {**holder.get(key, {}), inner_key: value}
    else:
        holder[key] = value


class _DatasetsEdit(SidecarEdit):
    """The `datasets` of datasets.yml, which are edited one at a time and saved together."""

    def __init__(self, path: str, content: bytes) -> None:
        super().__init__(path, content, Table(NO_NAME, Location(path)), {})
        self._blocks: dict[int, Json] = {}

    def select_dataset(self, index: int, table: Table) -> None:
        self.table = table
        self.block = self._blocks.setdefault(index, {})

    def descriptions(self) -> int:
        return sum(DESCRIPTION.key in block for block in self._blocks.values())

    def patch(self, even_empty: bool) -> Json:
        patched = {index: block for index, block in self._blocks.items() if block}
        return {"datasets": Extend([], patched)} if patched else {}


class _DriftImporter:
    def __init__(
        self, inventory: Inventory, destination: Destination, author: SidecarWriter, uncommitted: Collection[str]
    ) -> None:
        self._inventory = inventory
        self._project = inventory.project
        self._platform = destination.named_platform
        self._catalog = destination.catalog
        self._evidence = Evidence(destination)
        self._author = author
        self._uncommitted = uncommitted

    def import_models(self, models: list[Model], taken: list[TakenEdit], progress: Progress) -> None:
        """Import the models' drift. Edits join `taken` as each file is saved, so that a failure loses none."""
        by_urn: defaultdict[str, list[Model]] = defaultdict(list)
        for model in models:
            with self._author.attempt(model.path):
                entry = self._inventory.entry(model)
                # Without an entry, this raises what is wrong with the sidecar.
                name = entry.name if entry else self._platform.name(self._project.valid_sidecar(model.path))
                by_urn[self._platform.urn(name)].append(model)
        advance = progress("Looking for edits", len(by_urn))
        for state, failure in read_tables(self._catalog, by_urn, KINDS.values()):
            for model in by_urn[state.urn]:
                if failure:
                    self._author.add(replace(failure, location=Location(model.path)))
                elif state.is_live:
                    with self._author.attempt(model.path):
                        sidecar = self._author.open(model, model.node.table if model.node else NO_NAME)
                        edits = self._import_drift(sidecar, state)
                        self._author.save(sidecar)
                        taken += edits
            advance()

    def import_datasets(self, datasets: list[Dataset], sidecar: _DatasetsEdit) -> Iterator[TakenEdit]:
        by_urn = datasets_by_urn(self._project, datasets)
        for state in require_tables(self._catalog, by_urn, KINDS.values()):
            dataset = by_urn[state.urn]
            table, problems = self._project.shared_text.expand(dataset.table)
            self._author.add(*problems)
            if state.is_live and not has_errors(problems):
                sidecar.select_dataset(self._project.config.datasets.index(dataset), table)
                yield from self._import_drift(sidecar, state)

    def _import_drift(self, sidecar: SidecarEdit, state: TableState) -> list[TakenEdit]:
        table = sidecar.table
        name = str(self._platform.dataset(table)[0] if table.is_dataset else self._platform.name(table))

        def report(problem: Problem) -> None:
            self._author.add(replace(problem, subject=name))

        wishes = self._evidence.wishes.of(table)
        ownership = self._evidence.for_reading(table, wishes, state)
        decision = compare(table, wishes, state, ownership)
        importable = _importable_wishes(wishes, state) if ownership.is_current else {}
        drifted = []
        for drift in dict.fromkeys(problem for problem in decision.problems if problem.effect is Effect.DRIFT):
            difference = drift.value
            if difference and (difference.kind, difference.column) in importable:
                wish, slot = importable[difference.kind, difference.column]
                drifted.append((difference, wish, slot))
            else:  # it is not known to be anybody's edit, and already says what to do
                report(replace(drift, location=drift.location or table.location))

        histories = self._catalog.histories(state, [slot for _, _, slot in drifted])
        texts = table.texts()
        edits = []
        replaced = []
        for difference, wish, slot in drifted:
            changed = git_changed(wish, ownership.record.value(wish.record_key), histories[slot])
            if changed is GitChanged.YES:
                report(_conflict(wish, difference))
                continue
            try:
                if sidecar.is_elsewhere(wish.location):
                    self._write_elsewhere(sidecar, wish, decision.entries(slot))
                else:
                    value = self._sidecar_value(table, wish, texts[wish.value_key()], decision.entries(slot))
                    _write_value(sidecar, difference, value)
                    replaced.append(wish)
            except Unwritable as error:
                _, reason = error.args
                report(_not_imported(wish, difference, reason))
                continue
            edits.append(TakenEdit(name, wish.location, difference))
            if changed is GitChanged.UNKNOWN:
                report(_unchecked(wish))
        for problem in warn_of_lost_texts(self._evidence, table, state.urn, replaced):
            report(problem)
        return edits

    def _write_elsewhere(self, sidecar: SidecarEdit, wish: Wish, stored: Entries) -> None:
        """Change a value that dbt or Dataform has, or raise `Unwritable`."""
        text = stored[0].value
        if wish.kind is not DESCRIPTION:
            raise Unwritable(text, f"{typed_in(wish.location)}, where only descriptions are edited")
        if wish.location.path in self._uncommitted:
            raise Unwritable(text, "this job has changed its file, or made it")
        if len(stored) > 1:
            raise Unwritable(text, "the catalog has several values")
        self._author.describe_elsewhere(sidecar, wish.column, trimmed(text))

    def _sidecar_value(self, table: Table, wish: Wish, in_sidecar: Text, stored: Entries) -> object:
        """Turn a stored value into what the sidecar writes for it, or raise `Unwritable`."""
        text = stored[0].value
        if reason := self._why_unwritable(table, wish, in_sidecar, stored):
            raise Unwritable(text, reason)
        if wish.kind is DEPRECATED:
            return text == "true"
        if wish.kind is DESCRIPTION:
            return trimmed(text)
        return wish.kind.item(stored[0], partial(name_in_sidecar, self._catalog, self._platform, table))

    def _why_unwritable(self, table: Table, wish: Wish, in_sidecar: Text, stored: Entries) -> str | None:
        text = stored[0].value
        if table.location.path in self._uncommitted:
            return "this job has changed the sidecar, or made it"
        if in_sidecar.typed:
            return "the sidecar refers to shared text, which other tables may use"
        if self._project.secrets.is_in(text):
            return HOLDS_SECRET
        if len(stored) > 1:
            return "the catalog has several values"
        if wish.kind is DESCRIPTION and not is_literal(text):
            return "a sidecar would not read it as the same text"
        if wish.kind is PROPERTIES:
            reference = Reference("property", wish.name)
            definition = existing_entities(self._catalog.look_up([reference])).get(reference)
            if definition and property_fault(definition, text.strip()):
                return "the property's definition does not allow it"
        return None


def _importable_wishes(wishes: list[Wish], state: TableState) -> dict[tuple[str, str | None], tuple[Wish, Slot]]:
    """List the single values that the sidecar itself gives, with their slots, by key and column."""
    importable = {}
    for wish in wishes:
        slot = wish.slot(state)
        if slot and not (wish.kind.is_list or wish.is_default):
            importable[wish.key, wish.column or None] = wish, slot
    return importable


def _describe_edit(value: Difference) -> str:
    description = f"the catalog has {excerpt(readable(value.catalog or ''))}"
    if value.who or value.when:
        description += f", edited{Edit(value.who, value.when)}"
    return description


def _conflict(wish: Wish, value: Difference) -> Problem:
    wanted = excerpt(readable(value.git or ""))
    message = f"For {subject_of(wish)}, {_describe_edit(value)}, but Git has changed it too, to {wanted}."
    fix = f"Write the right value in this file, or keep Git's with `{overwrite_command(wish)}`."
    return Problem("edit-conflict", message, fix, wish.location, "warning", value=value)


def _not_imported(wish: Wish, value: Difference, reason: str) -> Problem:
    message = f"For {subject_of(wish)}, {_describe_edit(value)}. It could not be imported: {reason}."
    fix = f"Make the two agree by hand, or overwrite the edit with `{overwrite_command(wish)}`."
    return Problem("not-imported", message, fix, wish.location, "warning", value=value, special_effect=Effect.DRIFT)


def _unchecked(wish: Wish) -> Problem:
    message = f"The edit to {subject_of(wish)} was taken, but the catalog no longer shows what it replaced."
    return Problem("edit-unchecked", message, "Check that it reverts no change in Git.", wish.location, "notice")
