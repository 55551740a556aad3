"""Makes sure that what the sidecars refer to is in the catalog."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from catalog_sync.catalog.protocol import Catalog, HasLimits
from catalog_sync.catalog.tables import found
from catalog_sync.model.kinds import PROPERTIES, canonical, property_fault, references_of, wishes_of
from catalog_sync.model.problem import Effect, Exit, Location, Problem, count
from catalog_sync.model.table import Table
from catalog_sync.model.vocabulary import Declared, Entity, Reference
from catalog_sync.pipeline.log import Log


def create_vocabulary(catalog: Catalog, vocabulary: Sequence[Declared], tables: Iterable[Table], log: Log) -> None:
    """Create what datasets.yml declares. A name that the catalog has, by id or as a display name, is left as it is."""
    declared = {one.reference: one for one in vocabulary}
    if used := next((table.values["classification"] for table in tables if "classification" in table.values), None):
        reference = Reference("property", "classification")
        declared.setdefault(reference, Declared(reference, used.location, "How sensitive the data is."))
    missing = {}
    for reference, answer in catalog.look_up(declared).items():
        one = declared[reference]
        if isinstance(answer, Entity):
            log.add(*_differences(one, answer) if one in vocabulary else ())
        elif answer.exit_code == Exit.SERVICE:
            log.add(replace(answer, location=one.location))
        elif answer.effect is Effect.NOT_IN_CATALOG:
            missing[reference.urn] = one
    for result in catalog.create(list(missing.values())):
        log.add_changes(result.changes)
        log.add(*(replace(problem, location=missing[result.urn].location) for problem in result.all_problems))


def _differences(declared: Declared, existing: Entity) -> Iterator[Problem]:
    """Warn if the catalog defines a property differently, since an existing definition is never changed."""
    wanted = {canonical(declared.value_type, one) for one in declared.allowed}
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
    names, seen = found(answers), dict[str, str]()
    for wish in wishes_of(table, names, [PROPERTIES]):
        if definition := names.get(Reference("property", wish.name)):
            if fault := property_fault(definition, wish.members[0].value):
                yield Problem("invalid-value", *fault, wish.location)
            if (first := seen.setdefault(wish.name, wish.key)) != wish.key:
                message = f"`{wish.key}` is the same property as `{first}`."
                yield Problem("duplicate-key", message, "Keep one.", wish.location)
    if isinstance(catalog, HasLimits):
        yield from catalog.refusals(wishes_of(table, names))


def unsupported_keys(tables: Iterable[tuple[Catalog, Table]]) -> Iterator[Problem]:
    """Report each key that a catalog has no place for, once for all the tables."""
    places: defaultdict[tuple[str, str], list[Location]] = defaultdict(list)
    for catalog, table in tables:
        for key, fix in catalog.unsupported(table) if isinstance(catalog, HasLimits) else ():
            places[key, fix].append(table.location)
    for (key, fix), own in places.items():
        message = f"The catalog has no place for `{key}`, so it was not published ({count(len(own), 'table')})."
        yield Problem("not-supported", message, fix, min(own), "warning")
