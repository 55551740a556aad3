"""`import catalog --edits`: writes into the sidecars only what catch-up calls drift."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from catalog_sync.authoring.import_catalog.conflicts import GitChanged, git_changed
from catalog_sync.authoring.import_catalog.transcript import lost_texts, spell
from catalog_sync.authoring.sidecar_edits import HOLDS_SECRET, Author, SidecarEdit, is_literal
from catalog_sync.catalog.protocol import Progress
from catalog_sync.catalog.tables import found, read_tables, require_tables
from catalog_sync.deciding.compare import compare
from catalog_sync.deciding.values import overwrite_command, subject_of
from catalog_sync.model.change import Json
from catalog_sync.model.effects import Effect
from catalog_sync.model.ids import readable
from catalog_sync.model.kinds import DEPRECATED, DESCRIPTION, KINDS, PROPERTIES, Unwritable, Wish, property_fault
from catalog_sync.model.problem import EXPECTED, Difference, Edit, Location, Problem, excerpt, has_errors, problems_of
from catalog_sync.model.results.commands import ImportedEdits, TakenEdit
from catalog_sync.model.state import Entries, TableState
from catalog_sync.model.table import NO_NAME, Table, Text, trimmed
from catalog_sync.model.vocabulary import Reference
from catalog_sync.pipeline.destination import Destination, Destinations
from catalog_sync.pipeline.merging.evidence import Evidence
from catalog_sync.pipeline.validate.datasets import datasets_by_urn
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
    """The sidecars among `uncommitted` are left as they are."""
    result = ImportedEdits(dry_run)
    author = Author(inventory, dry_run, result)
    described = [model for model in author.select(paths) if model.yml_path]
    try:
        for destination, models in destinations.group(described).items():
            _Importer(inventory, destination, author, uncommitted).take(models, result.edits, progress)
        project = inventory.project
        config = (project.root / project.config.path).resolve()
        if project.config.datasets and (not paths or any(config.is_relative_to(path.resolve()) for path in paths)):
            with author.attempt(project.config.path):
                sidecar, edits = _DatasetsEdit(project.config.path, config.read_bytes()), list[TakenEdit]()
                for destination in destinations:
                    edits += _Importer(inventory, destination, author, uncommitted).take_datasets(sidecar)
                author.save(sidecar)
                result.edits += edits
    except EXPECTED as error:  # the files written so far are still reported
        author.add(*problems_of(error))
    author.finish()
    return result


def put(sidecar: SidecarEdit, value: Difference, item: object) -> None:
    """Write a drifted value under its key, which may be inside another, as `properties.sla` is."""
    holder = sidecar.column(value.column) if value.column else sidecar.block
    key, dot, inner = value.kind.partition(".")
    holder[key] = {**holder.get(key, {}), inner: item} if dot else item


class _DatasetsEdit(SidecarEdit):
    """The `datasets` of datasets.yml, which are edited one at a time and saved together."""

    def __init__(self, path: str, content: bytes) -> None:
        super().__init__(path, content, Table(NO_NAME, Location(path)), {})
        self._blocks: dict[int, Json] = {}

    def turn_to(self, index: int, table: Table) -> None:
        self.table, self.block = table, self._blocks.setdefault(index, {})

    def descriptions(self) -> int:
        return sum(DESCRIPTION.key in block for block in self._blocks.values())

    def patch(self, even_empty: bool) -> Json:
        patched = {index: block for index, block in self._blocks.items() if block}
        return {"datasets": Extend([], patched)} if patched else {}


class _Importer:
    def __init__(
        self, inventory: Inventory, destination: Destination, author: Author, uncommitted: Collection[str]
    ) -> None:
        self._inventory, self._project, self._template = inventory, inventory.project, destination.template
        self._platform, self._catalog = destination.named_platform, destination.catalog
        self._evidence, self._author, self._uncommitted = Evidence(destination), author, uncommitted

    def take(self, models: list[Model], taken: list[TakenEdit], progress: Progress) -> None:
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
                        sidecar = self._author.open(model, NO_NAME)
                        edits = self._take_drift(sidecar, state)
                        self._author.save(sidecar)
                        taken += edits
            advance()

    def take_datasets(self, sidecar: _DatasetsEdit) -> Iterator[TakenEdit]:
        datasets = self._project.config.datasets
        by_urn = datasets_by_urn(self._project, (one for one in datasets if one.template == self._template))
        for state in require_tables(self._catalog, by_urn, KINDS.values()):
            table, problems = self._project.shared_text.expand(by_urn[state.urn].table)
            self._author.add(*problems)
            if state.is_live and not has_errors(problems):
                sidecar.turn_to(datasets.index(by_urn[state.urn]), table)
                yield from self._take_drift(sidecar, state)

    def _take_drift(self, sidecar: SidecarEdit, state: TableState) -> list[TakenEdit]:
        table, evidence = sidecar.table, self._evidence
        name = str(self._platform.dataset(table)[0] if table.is_dataset else self._platform.name(table))
        wishes = evidence.wishes.of(table)
        ownership = evidence.for_reading(table, wishes, state)
        decision = compare(table, wishes, state, ownership)
        by_key = {(wish.key, wish.column or None): (wish, slot) for wish in wishes if (slot := wish.slot(state))}
        values, edits, replaced = [], [], []
        for drift in dict.fromkeys(one for one in decision.problems if one.effect is Effect.DRIFT):
            own = drift.value and ownership.is_current and by_key.get((drift.value.kind, drift.value.column))
            if drift.value and own and not (own[0].kind.is_list or own[0].is_default):
                values.append((drift.value, *own))
            else:  # it is not known to be anybody's edit, and already says what to do
                self._author.add(replace(drift, subject=name, location=drift.location or table.location))
        histories = self._catalog.histories(state, [slot for _, _, slot in values])
        texts = table.texts()
        for value, wish, slot in values:
            changed = git_changed(wish, ownership.record.value(wish.record_key), histories[slot])
            if changed is GitChanged.YES:
                problems = [_conflict(wish, value)]
            else:
                try:
                    put(sidecar, value, self._item(table, wish, texts[wish.value_key()], decision.entries(slot)))
                    edits.append(TakenEdit(name, wish.location, value))
                    replaced.append(wish)
                    problems = [_unchecked(wish)] * (changed is GitChanged.UNKNOWN)
                except Unwritable as error:
                    problems = [_not_imported(wish, value, error.args[1])]
            self._author.add(*(replace(one, subject=name) for one in problems))
        self._author.add(*(replace(one, subject=name) for one in lost_texts(evidence, table, state.urn, replaced)))
        return edits

    def _item(self, table: Table, wish: Wish, own: Text, stored: Entries) -> object:
        """Turn a stored value into what the sidecar writes for it, or raise `Unwritable`."""
        text = stored[0].value
        reference = Reference("property", wish.name)
        definition = found(self._catalog.look_up([reference])).get(reference) if wish.kind is PROPERTIES else None
        reasons = {
            "this job has changed the sidecar, or made it": table.location.path in self._uncommitted,
            "the sidecar refers to shared text, which other tables may use": own.typed,
            HOLDS_SECRET: self._project.secrets.is_in(text),
            "the catalog has several values": stored[1:],
            "a sidecar would not read it as the same text": wish.kind is DESCRIPTION and not is_literal(text),
            "the property's definition does not allow it": definition and property_fault(definition, text.strip()),
        }
        if reason := next((reason for reason, applies in reasons.items() if applies), None):
            raise Unwritable(text, reason)
        if wish.kind is DEPRECATED:
            return text == "true"
        if wish.kind is DESCRIPTION:
            return trimmed(text)
        return wish.kind.item(stored[0], partial(spell, self._catalog, self._platform, table))


def _stored(value: Difference) -> str:
    edit = Edit(value.who, value.when)
    return f"the catalog has {excerpt(readable(value.catalog or ''))}" + f", edited{edit}" * bool(str(edit))


def _conflict(wish: Wish, value: Difference) -> Problem:
    wanted = excerpt(readable(value.git or ""))
    message = f"For {subject_of(wish)}, {_stored(value)}, but Git has changed it too, to {wanted}."
    fix = f"Write the right value in the sidecar, or keep Git's with `{overwrite_command(wish)}`."
    return Problem("edit-conflict", message, fix, wish.location, "warning", value=value)


def _not_imported(wish: Wish, value: Difference, reason: str) -> Problem:
    message = f"For {subject_of(wish)}, {_stored(value)}. It could not be imported: {reason}."
    fix = f"Make the two agree by hand, or overwrite the edit with `{overwrite_command(wish)}`."
    return Problem("not-imported", message, fix, wish.location, "warning", value=value, special_effect=Effect.DRIFT)


def _unchecked(wish: Wish) -> Problem:
    message = f"The edit to {subject_of(wish)} was taken, but the catalog no longer shows what it replaced."
    return Problem("edit-unchecked", message, "Check that it reverts no change in Git.", wish.location, "notice")
