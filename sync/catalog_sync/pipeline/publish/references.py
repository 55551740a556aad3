"""Makes sure that what the sidecars refer to is in the catalog."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from catalog_sync.catalog.protocol import Catalog, HasLimits
from catalog_sync.catalog.tables import existing_entities
from catalog_sync.model.change import Change
from catalog_sync.model.effects import Effect
from catalog_sync.model.kinds import PROPERTIES, canonical, property_fault, references_of, wishes_of
from catalog_sync.model.problem import Exit, Location, Problem, count
from catalog_sync.model.table import Table
from catalog_sync.model.vocabulary import Declared, Entity, Reference
from catalog_sync.pipeline.destination import Destinations
from catalog_sync.pipeline.task import Task


def create_vocabulary(
    catalog: Catalog, vocabulary: Sequence[Declared], tables: Iterable[Table]
) -> Iterator[Change | Problem]:
    """Create what datasets.yml declares. A name that the catalog has, by id or as a display name, is left as it is."""
    needed = {declared.reference: declared for declared in vocabulary}
    for table in tables:
        if used := table.values.get("classification"):
            reference = Reference("property", "classification")
            needed.setdefault(reference, Declared(reference, used.location, "How sensitive the data is."))
            break
    missing = {}
    for reference, answer in catalog.look_up(needed).items():
        declared = needed[reference]
        if isinstance(answer, Entity):
            if declared in vocabulary:
                yield from _differences(declared, answer)
        elif answer.exit_code == Exit.SERVICE:
            yield replace(answer, location=declared.location)
        elif answer.effect is Effect.NOT_IN_CATALOG:
            missing[reference.urn] = declared
    for result in catalog.create(list(missing.values())):
        yield from result.changes
        yield from (replace(problem, location=missing[result.urn].location) for problem in result.all_problems)


def _differences(declared: Declared, existing: Entity) -> Iterator[Problem]:
    """Warn if the catalog defines a property differently, since an existing definition is never changed."""
    wanted = {canonical(declared.value_type, value) for value in declared.allowed}
    has_other_type = declared.value_type not in ("string", existing.value_type)
    if has_other_type or (existing.allowed and wanted - set(existing.allowed)):
        message = f"The catalog defines `{declared.reference.name}` with another type or other values, and keeps that."
        yield Problem("value-kept", message, "Change it in the catalog.", declared.location, "warning")


def check_references(table: Table, catalog: Catalog) -> Iterator[Problem]:
    references = list(references_of(table))
    answers = catalog.look_up(reference for reference, _ in references)
    for reference, location in references:
        if isinstance(answer := answers[reference], Problem):
            yield replace(answer, location=location)
    names = existing_entities(answers)
    first_keys: dict[str, str] = {}  # by the property's id
    for wish in wishes_of(table, names, [PROPERTIES]):
        if definition := names.get(Reference("property", wish.name)):
            if fault := property_fault(definition, wish.members[0].value):
                yield Problem("invalid-value", *fault, wish.location)
            if (first := first_keys.setdefault(wish.name, wish.key)) != wish.key:
                message = f"`{wish.key}` is the same property as `{first}`."
                yield Problem("duplicate-key", message, "Keep one.", wish.location)
    if isinstance(catalog, HasLimits):
        yield from catalog.refusals(wishes_of(table, names))


class UnsupportedKeys:
    """Gathers the keys that a catalog has no place for, so that each is reported once for the whole run."""

    def __init__(self) -> None:
        self._places: defaultdict[tuple[str, str], list[Location]] = defaultdict(list)

    def note(self, destinations: Destinations, tasks: Iterable[Task]) -> None:
        for destination, group in destinations.group(tasks).items():
            if isinstance(catalog := destination.catalog, HasLimits):
                for task in group:
                    for key, fix in catalog.unsupported(task.table):
                        self._places[key, fix].append(task.table.location)

    def problems(self) -> Iterator[Problem]:
        for (key, fix), places in self._places.items():
            message = f"The catalog has no place for `{key}`, so it was not published ({count(len(places), 'table')})."
            yield Problem("not-supported", message, fix, min(places), "warning")
