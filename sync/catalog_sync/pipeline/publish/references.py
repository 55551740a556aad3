"""Makes sure that what the sidecars refer to is there."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

from catalog_sync.catalog.converge import Result, converge
from catalog_sync.catalog.draft import value
from catalog_sync.catalog.store import Store
from catalog_sync.datahub.resolver import Resolver
from catalog_sync.datahub.vocabulary import SETTINGS, differences, plan_creation
from catalog_sync.model.problem import Exit, Location, Problem
from catalog_sync.model.table import Table
from catalog_sync.model.vocabulary import KINDS, Declared, Entity, Reference
from catalog_sync.pipeline.run import Run
from catalog_sync.plan import lists, values


def references(table: Table) -> Iterator[tuple[Reference, Location]]:
    for key, members in table.all_lists().items():
        for member in members:
            yield from ((one, member.location) for one in lists.references(key.rpartition("/")[2], member))
    for key, text in table.values.items():
        if reference := values.reference(key, text.value):
            yield reference, text.location


def create_vocabulary(run: Run, catalog: Store, resolver: Resolver, tables: Iterable[Table]) -> None:
    """A declared name that the catalog already has, by id or as a display name, is left as it is."""
    declared = {one.reference: one for one in run.context.config.vocabulary}
    if used := next((table.values["classification"] for table in tables if "classification" in table.values), None):
        reference = Reference("property", "classification")
        declared.setdefault(reference, Declared(reference, used.location, "How sensitive the data is."))
    resolver.prefetch(declared)
    for key, one in declared.items():
        if isinstance(answer := resolver.answer(key), Problem) and answer.exit_code == Exit.SERVICE:
            run.add(replace(answer, location=one.location))
        elif isinstance(answer, Entity) and one in run.context.config.vocabulary:
            run.add(*differences(one, answer))
    missing = [one for key, one in declared.items() if _rule(resolver.answer(key)) == "unknown-reference"]
    for kind in dict.fromkeys(one.reference.kind for one in missing):
        by_urn = {one.reference.urn: one for one in missing if one.reference.kind == kind}
        for result in _create(catalog, KINDS[kind].info_aspect, by_urn, with_settings=kind == "property"):
            run.report.other_changes += run.stamped(result.changes)
            if result.failure:
                run.add(replace(result.failure, location=by_urn[result.urn].location))
            else:
                resolver.learn(kind, Entity(result.urn, value(result.stored, KINDS[kind].info_aspect)))


def _create(catalog: Store, aspect: str, declared: dict[str, Declared], with_settings: bool) -> Iterator[Result]:
    planners = {urn: partial(plan_creation, one, with_settings) for urn, one in declared.items()}
    for result in converge(catalog, [aspect, SETTINGS] if with_settings else [aspect], planners):
        if result.failure and with_settings:  # an older DataHub does not know them
            yield from _create(catalog, aspect, {result.urn: declared[result.urn]}, with_settings=False)
        else:
            yield result


def _rule(answer: Entity | Problem) -> str | None:
    return answer.rule if isinstance(answer, Problem) else None


def check_references(table: Table, resolver: Resolver) -> Iterator[Problem]:
    for reference, location in references(table):
        if isinstance(answer := resolver.answer(reference), Problem):
            yield replace(answer, location=location)
    seen: dict[str, str] = {}
    for key, text in table.values.items():
        wanted = values.reference(key, text.value)
        if wanted and wanted.kind == "property" and (definition := resolver.find(wanted)):
            if fault := values.property_fault(definition, text.value):
                yield Problem("invalid-value", *fault, text.location)
            if (first := seen.setdefault(definition.urn, key)) != key:
                yield Problem(
                    "duplicate-key", f"`{key}` is the same property as `{first}`.", "Keep one.", text.location
                )
