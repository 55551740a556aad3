"""Tells whether Git has changed a drifted value too, so that importing the edit would revert that change."""

from collections.abc import Collection, Iterator
from enum import Enum, auto
from functools import cache

from catalog_sync.catalog.deciding.decision import Fact
from catalog_sync.catalog.deciding.values import differs
from catalog_sync.model.kinds import DESCRIPTION, Wish
from catalog_sync.model.markdown import is_respelling
from catalog_sync.model.state import Entry, ValueHistory
from catalog_sync.model.table import Table, Text
from catalog_sync.pipeline.policies import Policies
from catalog_sync.repo.git import Git
from catalog_sync.repo.project import Project


class GitChanged(Enum):
    YES = auto()
    NO = auto()
    NOT_LATELY = auto()  # not for as long as the catalog remembers, which is not back to before the edit
    NEVER_HELD = auto()  # the value is no edit: this tool wrote it, though no commit has it


def git_changes(
    project: Project, policies: Policies, table: Table, drifted: list[tuple[Wish, ValueHistory]]
) -> Iterator[GitChanged]:
    """Answer for each of a table's drifted values. Git's history is read once for all of them."""
    earlier = ((wish, text) for wish, history in drifted for text, _ in history.texts[1:] if text is not None)
    facts = {Fact.of(wish, Entry(text)) for wish, text in earlier}
    from_git = policies.from_git(table, facts, {fact for fact in facts if fact.kind == DESCRIPTION.key})

    @cache
    def texts_at(seconds: int | None) -> dict[str, Text]:
        then, _ = project.sidecar(table.location.path, Git(project.root).file_at(table.location.path, seconds))
        return then.texts() if then else {}

    now = table.texts()
    for wish, history in drifted:
        answer = _from_history(wish, history, from_git, project.history.is_whole)
        if answer is GitChanged.NOT_LATELY and project.history.head:
            then = texts_at(history.since).get(key := wish.value_key())
            answer = answer if then and then.value == now[key].value else GitChanged.YES
        yield answer


def _from_history(wish: Wish, history: ValueHistory, from_git: Collection[Fact], is_whole: bool) -> GitChanged:
    """Go back past people's edits to the value that they started from, and compare it with the sidecar's."""
    for index, (text, is_ours) in enumerate(history.texts):
        if not differs(wish, () if text is None else (Entry(text),)):
            return GitChanged.NO
        # Our own write in another spelling is an earlier version of the sidecar.
        if wish.kind is DESCRIPTION and text and not is_ours and is_respelling(text, wish.entries[0].value):
            return GitChanged.NO
        if index and text is not None and Fact.of(wish, Entry(text)) in from_git:
            return GitChanged.YES
        # Only Git's whole history shows that a text of ours was never committed, and so is no change in Git.
        if is_ours and not (is_whole and text is not None):
            return GitChanged.YES
        if is_ours and not index:
            return GitChanged.NEVER_HELD
    # With the whole history known, the sidecar's value never reached the catalog.
    return GitChanged.YES if history.is_complete else GitChanged.NOT_LATELY
