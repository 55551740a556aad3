"""Tells whether Git has changed a drifted value too, so that importing the edit would revert that change."""

from enum import Enum, auto

from catalog_sync.deciding.questions import shows_last_write, was_there_before
from catalog_sync.model.kinds import Wish
from catalog_sync.model.record import Published
from catalog_sync.model.state import ValueHistory


class GitChanged(Enum):
    YES = auto()
    NO = auto()
    UNKNOWN = auto()  # neither the record nor the catalog's versions show what the edit replaced


def git_changed(wish: Wish, published: Published | None, history: ValueHistory) -> GitChanged:
    if published and published.digest == wish.kind.digest(*wish.entries):
        return GitChanged.NO
    if was_there_before(wish, history, published):
        return GitChanged.NO
    is_known = not published or published.digest or shows_last_write(history)
    return GitChanged.YES if is_known else GitChanged.UNKNOWN
