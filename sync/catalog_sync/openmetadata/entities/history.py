"""Finds who last changed each value, from the entity's versions.

People, the connector and this tool share one description, and owners, domains and properties have no place for a mark.
So only the versions tell a person's edit from the warehouse's comment, or from a value that may be ours.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timezone
from enum import Enum, auto

from catalog_sync.deciding.moves import DONE
from catalog_sync.deciding.ownership import Question
from catalog_sync.model.change import Json
from catalog_sync.model.kinds import ALL_KINDS, DESCRIPTION, DOMAIN, SUGGESTION
from catalog_sync.model.problem import Edit
from catalog_sync.model.record import parse_record
from catalog_sync.model.state import Author, Entries, Entry, Slot, Traces, ValueHistory, joined
from catalog_sync.openmetadata.entities.documents import column_names, metadata_of, references
from catalog_sync.openmetadata.entities.domain_moves import UNKNOWN_USER, with_domain_moves
from catalog_sync.openmetadata.entities.mappings import brought_note, record_text

INGESTION_BOT = "ingestion-bot"
CONNECTORS = (INGESTION_BOT, "lineage-bot")


class Role(Enum):
    PERSON = auto()
    CONNECTOR = auto()
    BOT = auto()  # perhaps this tool, since a plan does not have the token that publishes


@dataclass(frozen=True, slots=True)
class VersionStep:
    """One change to a value."""

    text: str | None  # None if it was taken away
    user: str
    time_ms: int
    role: Role
    is_comment: bool = False  # it is a description that came from the warehouse


def state_of(entity: Json) -> str:
    """Tell an entity's state from its others. A move to another domain may leave its version and time as they were."""
    return " ".join([str(entity["updatedAt"]), *(domain["id"] for domain in references(entity, "domains"))])


class Versions:
    def __init__(
        self,
        versions: Sequence[Json] = (),
        read: Callable[[Json], dict[Slot, Entries]] = lambda metadata: {},
        role_of: Callable[[str], Role] = lambda user: Role.PERSON,
        folds_our_writes: bool = False,
    ) -> None:
        """Replay the versions, which are oldest first."""
        self.last_state = state_of(versions[-1]) if versions else ""
        self._steps: defaultdict[Question, list[VersionStep]] = defaultdict(list)
        self.dropped: dict[Slot, Entries] = {}  # the last values of columns that are gone
        self._records: list[tuple[str, Entries]] = []  # each with the renames that were done by then
        values: dict[Slot, Entries] = {}
        texts: dict[Question, str] = {}
        columns: set[str] = set()
        known_notes: set[Entry] = set()  # about renames
        for version in with_domain_moves(versions):
            old_columns = columns
            columns = column_names(version)
            last_values = self.dropped | values
            self.dropped = {slot: entries for slot, entries in last_values.items() if slot.column not in columns}
            marked = _with_our_mark(values)
            values = read(metadata_of(version))
            # Somebody who removes a label and adds it again within minutes makes one version, and erases our mark.
            added_again = marked - _with_our_mark(values)

            notes = values.get(DONE, ())
            record = record_text(version.get("extension") or {})
            if record:
                self._records.append((record, notes))
            new_notes = set(notes) - known_notes
            if record or not self._records:  # notes that were wiped with the record are not new later
                known_notes = set(notes)

            old_texts = texts
            texts = dict(_texts(values))
            # A version that adds a column may also hold what was published just after. The first one never does.
            is_ingestion = not (old_columns and (folds_our_writes or new_notes))
            user = version.get("updatedBy", UNKNOWN_USER)
            for question in old_texts.keys() | texts.keys():
                column = question.slot.column
                is_same = old_texts.get(question) == texts.get(question) and question not in added_again
                if is_same or column not in columns:
                    continue
                step = VersionStep(texts.get(question), user, version.get("updatedAt", 0), role_of(user))
                if step.text and brought_note(question.slot, step.text) in new_notes:
                    step = replace(step, role=Role.PERSON)
                self._add(question, step, is_new_column=is_ingestion and column not in old_columns)

    def __repr__(self) -> str:
        """Be the same for the same versions, in any run, since a document may be known by its `repr`."""
        return f"Versions(until {self.last_state})"

    def _add(self, question: Question, step: VersionStep, is_new_column: bool) -> None:
        if question.slot.kind == DESCRIPTION.key and step.text and step.role is not Role.PERSON:
            is_comment = step.role is Role.CONNECTOR or is_new_column or step.text == self.comment(question.slot)
            step = replace(step, is_comment=is_comment)
        steps = self._steps[question]
        # The connector turns an emptied text into none, and that must not hide who emptied it.
        if not (steps and steps[-1].text == "" and step.text is None and step.role is Role.CONNECTOR):
            steps.append(step)

    def _newest_first(self, question: Question) -> list[VersionStep]:
        return self._steps.get(question, [])[::-1]

    def comment(self, slot: Slot) -> str | None:
        """Give the last text that came from the warehouse, whether or not it still shows."""
        return next((step.text for step in self._newest_first(Question(slot)) if step.is_comment), None)

    def attributed(self, stored: dict[Slot, Entries]) -> tuple[dict[Slot, Entries], dict[str, str]]:
        """Return the values with what is known of their authors, and apart from them, the comments by column."""
        values: dict[Slot, Entries] = {}
        comments = {}
        for slot, entries in stored.items():
            if slot.kind != DESCRIPTION.key:
                values[slot] = tuple(self._with_author(slot, entry, entries) for entry in entries)
                continue
            step = self._step_that_set(Question(slot), joined(entries))
            if step and step.is_comment:
                comments[slot.column] = entries[0].value
            else:
                values[slot] = entries
        for (slot, _), steps in self._steps.items():
            if slot not in stored and _is_cleared_by_person(steps) and slot.kind in (DESCRIPTION.key, DOMAIN.key):
                values[slot] = (Entry(""),)
            elif ALL_KINDS[slot.kind].is_list:
                values.setdefault(slot, ())
        return values, comments

    def _with_author(self, slot: Slot, entry: Entry, entries: Entries) -> Entry:
        member = entry.value if ALL_KINDS[slot.kind].is_list else None
        step = self._step_that_set(Question(slot, member), member or joined(entries))
        is_theirs = entry.author is Author.UNKNOWN and step and step.role is not Role.BOT
        return replace(entry, author=Author.SOMEBODY_ELSE) if is_theirs else entry

    def _step_that_set(self, question: Question, text: str | None) -> VersionStep | None:
        """Find the change that set this text. After a write in a plan, that need not be the last one."""
        steps = self._newest_first(question)
        return next((step for step in steps if step.text == text and (step is steps[0] or step.is_comment)), None)

    def last_edit(self, question: Question) -> Edit | None:
        steps = self._newest_first(question)
        return _edit_of(steps[0]) if steps else None

    def entered_by(self, question: Question, text: str | None) -> Edit | None:
        steps = (step for step in self._newest_first(question) if step.text == text and step.role is not Role.BOT)
        return next(map(_edit_of, steps), None)

    def last_record(self) -> Traces | None:
        for text, renames in reversed(self._records):
            if record := parse_record(text):
                return Traces(record, renames)
        return None

    def published_at(self) -> int:
        """Give the time in milliseconds at which a bot last wrote anything but a comment, or 0."""
        latest = 0
        for steps in self._steps.values():
            for step in steps:
                if step.role is Role.BOT and not step.is_comment:
                    latest = max(latest, step.time_ms)
        return latest

    def of_value(self, slot: Slot) -> ValueHistory:
        steps = [step for step in self._newest_first(Question(slot)) if not step.is_comment]
        texts = [(step.text, step.role is Role.BOT) for step in steps]
        before_the_first = (None, False)
        return ValueHistory((*texts, before_the_first), True)


def _edit_of(step: VersionStep) -> Edit | None:
    if step.user == UNKNOWN_USER:
        return None
    when = datetime.fromtimestamp(step.time_ms // 1000, timezone.utc).isoformat()
    return Edit() if step.role is Role.BOT else Edit(step.user, when)


def _is_cleared_by_person(steps: list[VersionStep]) -> bool:
    # An `undo` can only take our value away again, so what was there before that value counts.
    is_taken_back = len(steps) > 2 and all(step.role is Role.BOT for step in steps[-2:])
    last = steps[-3] if is_taken_back and not steps[-1].text else steps[-1]
    return not last.text and last.role is Role.PERSON


def _with_our_mark(values: dict[Slot, Entries]) -> set[Question]:
    marked: set[Question] = set()
    for slot, entries in values.items():
        marked.update(Question(slot, entry.value) for entry in entries if entry.author is Author.US)
    return marked


def _texts(values: dict[Slot, Entries]) -> Iterator[tuple[Question, str]]:
    for slot, entries in values.items():
        if slot.kind == SUGGESTION.key:  # or the bot that guesses would pass for this tool
            continue
        if ALL_KINDS[slot.kind].is_list:
            yield from ((Question(slot, entry.value), entry.value) for entry in entries)
        else:
            yield Question(slot), joined(entries) or ""
