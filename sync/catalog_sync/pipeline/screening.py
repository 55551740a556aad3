"""Finds, on every core, the tables for which a large catch-up has nothing to write and nothing to say.

Workers plan the catch-up with the run's own code, and write nothing. The run then deals only with the other tables.
"""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NoReturn

from catalog_sync.model.change import Json
from catalog_sync.model.problem import SyncError
from catalog_sync.model.results.report import TableResult
from catalog_sync.pipeline.guards import Guards
from catalog_sync.pipeline.log import Item
from catalog_sync.pipeline.past import Past
from catalog_sync.pipeline.publish import publish
from catalog_sync.pipeline.run import Run
from catalog_sync.pipeline.services import Services
from catalog_sync.pipeline.validate import add_targets
from catalog_sync.pipeline.workers import answer, cores_for, worker
from catalog_sync.project.discovery import Model
from catalog_sync.project.history.working_copy import Tip
from catalog_sync.selection.selector import Pick, Selection

_AT_ONCE = 500  # tables that a worker holds in memory


@dataclass(frozen=True)
class _Context:
    """What a worker must know of the run to decide as it would."""

    tip: Tip | None
    overwrite_edits: bool
    lower_case_urns: dict[str, bool]
    selection: Selection


def screen(run: Run, selection: Selection) -> Callable[[], list[Item]]:
    """Start the workers. The result waits for them, and lists the tables that are settled."""
    services = run.services
    models = [pick.model for pick in selection.picks if pick.model.yml_path]
    others = (pick for pick in selection.picks if pick.model.yml_path and pick.reason == "catch-up")
    picks = [pick for pick in others if not pick.model.directory.persist_docs]  # those need the warehouse
    # The embedded catalog is open to one process, and with OpenMetadata the time goes into waiting for requests.
    if (cores := cores_for(len(picks))) < 2 or services.local or not services.uses_datahub:
        return list
    found: list[Item] = []
    shares = (picks[len(picks) * part // cores : len(picks) * (part + 1) // cores] for part in range(cores))
    context = _Context(
        run.project.working_copy.tip,
        run.report.overwrite_edits,
        services.settled_casing(),
        replace(selection, picks=[]),
    )
    requests = ((run.project.root, services.inventory.models, context, one) for one in shares)
    collectors = [services.enter_context(worker(__name__, request, found.extend)) for request in requests]

    def settled() -> list[Item]:
        for collector in collectors:
            collector.join()
        if not any(item.upstreams for item in found):
            return found
        # This run may ingest any other table, and new columns there can mean new lineage for its readers.
        paths = {item.target.yml_path for item in found}
        entries = (services.inventory.entry(model) for model in models if model.path not in paths)
        unsettled = {entry.urn for entry in entries if entry}
        return [item for item in found if unsettled.isdisjoint(item.upstreams)]

    return settled


def serve() -> None:
    if hasattr(os, "nice"):
        os.nice(10)  # the change itself goes first
    answer(_settled)


class _CatalogOnly(Services):
    def warehouse(self, path: str, config: Json | None = None) -> NoReturn:
        raise SyncError("setup", "Only the run itself asks the warehouse.")


def _settled(root: Path, models: list[Model], context: _Context, share: list[Pick]) -> Iterator[list[Item]]:
    with _CatalogOnly(root) as services:
        services.workspace.is_read_only, services.inventory.models = True, models
        services.project.working_copy.tip, services.lower_case_urns = context.tip, context.lower_case_urns
        past = Past(services.inventory, context.selection, catches_up=True)
        for picks in (share[start : start + _AT_ONCE] for start in range(0, len(share), _AT_ONCE)):
            run = Run.start(services, "plan")
            run.report.base, run.report.overwrite_edits = context.selection.base, context.overwrite_edits
            add_targets(run, picks, past)
            publish(run, Guards(force=True))
            yield (items := _with_nothing_to_do(run))
            if 2 * len(items) < len(picks):  # as in a first sync, where this would only do the work twice
                return


def _with_nothing_to_do(run: Run) -> list[Item]:
    report = run.report
    told = {path for path, problems in report.problems_by_path().items() if problems}
    if report.other_changes or told - {table.key for table in report.tables}:  # any table may be concerned
        return []
    written = {urn for urn, _, _ in run.planned_writes()}  # a write of only the record is no change in the report
    return [
        replace(item, table=replace(item.table, columns=()), result=_before_ingestion(item.result), is_settled=True)
        for item in run.items or ()
        if item.result.outcome == "unchanged" and item.result.key not in told and item.target.urn not in written
    ]


def _before_ingestion(result: TableResult) -> TableResult:
    return TableResult(result.yml_path, result.reason, result.name, result.urn)
