"""Works out how far Git may go for a task, from how it was selected and from the settings."""

from collections.abc import Hashable

from catalog_sync.deciding.policy import Policy
from catalog_sync.model.kinds import KINDS
from catalog_sync.pipeline.destination import Destination
from catalog_sync.pipeline.merging.wishes import Wishes
from catalog_sync.pipeline.publish.guards import Guards
from catalog_sync.pipeline.task import Task


def policy_of(task: Task, destination: Destination, guards: Guards, holds_clears: bool) -> Policy:
    project, target = destination.project, task.target
    directory = task.model.directory if task.model else None
    withdraws = project.config.withdraws_from(task.table)
    if guards.is_status:
        return Policy(withdraws=withdraws, is_gone=task.is_gone)
    typed = target.altered if target.reason == "changed" else ()
    limits = destination.platform.comment_limits
    return Policy(
        overwrites=guards.overwrite_edits or project.config.on_drift == "overwrite",
        ignores_age=guards.overwrite_edits,
        cannot_know_age=target.reason == "catch-up" and not (project.working_copy.commit or guards.overwrite_edits),
        is_named=target.reason == "named",
        typed=None if typed is None else frozenset(typed),
        withdrawn=_withdrawn(task, destination),
        holds_clears=holds_clears,
        persists=bool(directory and directory.persist_docs and limits),
        longest_comment=limits[1] if limits else 0,
        withdraws=withdraws,
        is_gone=task.is_gone,
    )


def _withdrawn(task: Task, destination: Destination) -> frozenset[Hashable]:
    """Identify each entry that the change took off a list, as the catalog knows it."""
    entries = set()
    for withdrawn in task.target.withdrawn:
        column, _, key = withdrawn.list_key.rpartition("/")
        kind = KINDS[key]
        names = Wishes(destination).names(kind.references(key, withdrawn.member))
        entries.add((key, column, kind.identity(kind.entry(key, withdrawn.member, names))))
    return frozenset(entries)
