"""Does `persist_docs`: copies descriptions into the warehouse, and records them in the catalog."""

from collections.abc import Sequence
from functools import partial

from catalog_sync.catalog.comments import texts_of
from catalog_sync.catalog.tables import Decider, change_tables
from catalog_sync.model.change import Change, Stamp
from catalog_sync.model.kinds import DESCRIPTION
from catalog_sync.model.problem import SyncError
from catalog_sync.model.state import TableState
from catalog_sync.model.table import Table, column_key
from catalog_sync.pipeline.destination import Destination
from catalog_sync.pipeline.merging.merge import Merged
from catalog_sync.pipeline.task import Stage, TableOutcome


def copy_to_warehouse(destination: Destination, group: list[Merged], stamp: Stamp) -> Stage[dict[str, TableState]]:
    """Return the descriptions that the warehouse then has, by the table's id."""
    tables = {merged.task.urn: merged for merged in group if merged.merge.has_comments}
    if not tables:
        return {}
    deciders: dict[str, Decider] = {urn: merged.merge.decide_comments for urn, merged in tables.items()}
    recorders: dict[str, Decider] = {}
    comments, our_texts, unanswered = {}, {}, dict(tables)
    try:
        for state, result in change_tables(destination.comments(), deciders, [DESCRIPTION], stamp):
            merged = unanswered.pop(state.urn)
            yield TableOutcome.of(merged.task, result)
            if result.failure:
                continue
            comments[state.urn] = state
            our_texts[state.urn] = _our_texts(merged.task.table, state, result.changes)
            if merged.state.is_live and (updates := merged.merge.comment_updates(state, result.changes)):
                recorders[state.urn] = partial(merged.merge.record_comments, updates)
    except SyncError as error:  # the catalog's other tables are still published
        for merged in unanswered.values():
            yield TableOutcome(merged.task, problems=[error.problem])
    results = [result for _, result in change_tables(destination.catalog, recorders, [DESCRIPTION], stamp)]
    for result in (*results, *destination.catalog.mirror(our_texts)):
        yield TableOutcome(tables[result.urn].task, problems=result.all_problems)
    return comments


def _our_texts(table: Table, comments: TableState, changes: Sequence[Change]) -> dict[str, str]:
    """Pick the warehouse's descriptions that are as Git wants them, or that this run has withdrawn."""
    wanted = {(key, text.value) for key, text in table.descriptions().items()}
    wanted |= {(column_key(change.column or ""), "") for change in changes}
    return dict(texts_of(comments).items() & wanted)
