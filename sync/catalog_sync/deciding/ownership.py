"""Tells who wrote each stored value, and whether Git may replace it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from catalog_sync.deciding.policy import Policy
from catalog_sync.model.ids import short
from catalog_sync.model.kinds import DEPRECATED, DESCRIPTION, Kind, Wish
from catalog_sync.model.problem import Edit
from catalog_sync.model.record import Basis, Commit, Published, Record, Source
from catalog_sync.model.state import Author, Entries, Entry, Slot
from catalog_sync.model.vocabulary import Names


class Age(Enum):
    """How the checkout stands to the commit that last published to a table."""

    CURRENT = auto()
    OLDER = auto()
    UNKNOWN = auto()  # a catch-up in a copy with no Git


class Question(NamedTuple):
    """Asks about the last change to a slot or, with a `value`, about when the slot last gained or lost that value."""

    slot: Slot
    value: str | None = None


@dataclass(frozen=True)
class Ownership:
    """What is known of who wrote a table's stored values, and so whether Git may replace them."""

    policy: Policy = field(default_factory=Policy)
    record: Record = field(default_factory=Record)
    # A server may store our record and drop the value, so the record from before our write counts too.
    record_at_start: Record = field(default_factory=Record)
    commit: Commit | None = None  # that is checked out
    project: str = ""  # names this project among those that describe the table
    only_reads: bool = False  # the table is one of its sources, so the record's commit is another project's
    age: Age = Age.CURRENT
    adopts: bool = False  # a value that is already as Git wants it may be recorded as ours
    authors: Mapping[Slot, Edit] = field(default_factory=dict)  # of edited values that we restored or carried along
    in_warehouse: bool = False  # no editor spells a text again there, so every difference counts
    not_new: frozenset[str] = frozenset()  # values that the catalog's versions do not let replace an edit
    names: Names = field(default_factory=dict)
    edits: Mapping[Question, Edit | None] = field(default_factory=dict)  # the answers from the catalog's versions
    has_asked_versions: bool = False  # whether or not they had an answer

    @property
    def is_current(self) -> bool:
        """Tell whether this checkout may replace and remove values. Any other only fills in what is missing."""
        return self.age is Age.CURRENT

    def _is_purpose_of_run(self, wish: Wish, published: Published | None) -> bool:
        """Tell whether the run was started to publish this very value. `published` is what the record has for it."""
        if wish.source() is not Source.SIDECAR or wish.value_key() in self.not_new:
            return False
        if published and wish.kind.digest(*wish.entries) in (published.digest, published.declined):
            return False
        if self.policy.is_typed(wish):
            return True
        is_unknown = published is not None and published.basis is Basis.UNKNOWN
        return self.policy.is_named and not is_unknown

    def wins(self, wish: Wish, published: Published | None) -> bool:
        """Tell whether Git's value is written even over somebody's edit."""
        return self.is_current and (self.policy.overwrites or self._is_purpose_of_run(wish, published))

    def recorded_as(self, kind: Kind, key: str, stored: Entries) -> Published | None:
        """Return what the record has for a stored single value. None means that the value is somebody's edit."""
        if not stored:
            return None
        may_be_respelt = kind is DESCRIPTION and not self.in_warehouse
        for record in (self.record, self.record_at_start):
            published = record.value(key)
            if not published:
                continue
            # Whoever saves our deprecation again, with a note of their own, has made it theirs.
            if kind is DEPRECATED and published.basis is Basis.WRITTEN and stored[0].author is Author.SOMEBODY_ELSE:
                continue
            if published.digest == kind.digest(*stored) or (may_be_respelt and published.reads_as(kind.text(stored))):
                return published
        return None

    def is_as_recorded(self, wish: Wish, stored: Entries) -> bool:
        return self.recorded_as(wish.kind, wish.record_key, stored) is not None

    def may_replace(self, wish: Wish, stored: Entries) -> bool:
        """Tell whether Git's value may replace the stored one: either nobody has edited that, or Git wins."""
        if self.is_current and self.is_as_recorded(wish, stored):
            return True
        return self.wins(wish, self.record.value(wish.record_key))

    def recorded_entry(self, kind: Kind, key: str, entry: Entry) -> Published | None:
        """Return what the record has for a list's entry."""
        wanted = kind.digest(entry)
        recorded = (*self.record.entries(key), *self.record_at_start.entries(key))
        return next((published for published in recorded if published.digest == wanted), None)

    def owns(self, kind: Kind, key: str, slot: Slot, entry: Entry) -> bool:
        """Tell whether this tool added a list's entry."""
        if entry.author is Author.US:
            return True
        published = self.recorded_entry(kind, key, entry)
        if not published or published.basis is Basis.FOUND:
            return False
        # Either the server dropped our mark, or somebody removed the entry and added it again.
        return entry.author is not Author.SOMEBODY_ELSE or self.edits.get(Question(slot, entry.value)) == Edit()

    def is_another_projects(self, kind: Kind, key: str, entry: Entry) -> bool:
        """Tell whether another project listed an entry, where one of the two has the table only as a source."""
        published = self.recorded_entry(kind, key, entry)
        if not published:
            return self.only_reads and entry.author is Author.US
        if published.source is Source.DECLARED:
            return self.project not in published.declared_by
        return self.only_reads

    def display_name(self, kind: Kind, entry: Entry) -> str:
        """Give the name of what an entry refers to, where its id does not tell it."""
        reference = kind.reference_to(entry)
        entity = self.names.get(reference) if reference else None
        name = entity.names[0] if entity and entity.names else ""
        return "" if name.casefold() == short(entry.value).casefold() else name
