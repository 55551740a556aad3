"""Reads and changes the tables of any `TableStore`, as states and decisions."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import partial

from catalog_sync.catalog.converge import EntityResult, converge, read_in_batches
from catalog_sync.catalog.protocol import TableStore
from catalog_sync.deciding.decision import Decision
from catalog_sync.model.change import Documents, Plan, Stamp
from catalog_sync.model.kinds import Kind
from catalog_sync.model.problem import Problem, ServiceError
from catalog_sync.model.state import TableState
from catalog_sync.model.vocabulary import Entity, Reference

Decider = Callable[[TableState], Decision]


def read_tables(
    store: TableStore, urns: Iterable[str], kinds: Collection[Kind] = ()
) -> Iterator[tuple[TableState, Problem | None]]:
    """Yield each table with the reason why it could not be read, if there is one."""
    for result in read_in_batches(store.store, store.documents(kinds), list(urns)):
        yield store.state(result.urn, result.stored), result.failure


def require_tables(store: TableStore, urns: Iterable[str], kinds: Collection[Kind] = ()) -> Iterator[TableState]:
    """Like `read_tables`, but raise if one cannot be read."""
    for state, failure in read_tables(store, urns, kinds):
        if failure:
            raise ServiceError.of([failure])
        yield state


def read_table(store: TableStore, urn: str, kinds: Collection[Kind] = ()) -> TableState:
    return next(require_tables(store, [urn], kinds))


def change_tables(
    store: TableStore, deciders: Mapping[str, Decider], kinds: Collection[Kind], stamp: Stamp
) -> Iterator[tuple[TableState, EntityResult]]:
    """Write until no decider wants more. Yield each table as it then is, with what was done to it."""
    latest: dict[str, TableState] = {}

    def plan(urn: str, stored: Documents) -> Plan:
        latest[urn] = store.state(urn, stored)
        decision = deciders[urn](latest[urn])
        return Plan(tuple(store.writes(decision, stamp)), tuple(dict.fromkeys(decision.problems)))

    planners = {urn: partial(plan, urn) for urn in deciders}
    for result in converge(store.store, store.documents(kinds), planners):
        yield latest.pop(result.urn, TableState(result.urn)), result


def existing_entities(answers: Mapping[Reference, Entity | Problem]) -> dict[Reference, Entity]:
    """Keep the references that exist, each under its name as it was typed and under its id."""
    entities = {reference: answer for reference, answer in answers.items() if isinstance(answer, Entity)}
    return entities | {Reference(reference.kind, entity.urn): entity for reference, entity in entities.items()}
