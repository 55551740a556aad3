"""Goes back through the versions of a table's aspects, to find who changed a value, or a record that was wiped.

The server records only who wrote each version of a whole aspect, so the last writer may have edited another column.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import datetime, timezone
from functools import lru_cache
from itertools import pairwise
from typing import Protocol, cast

from catalog_sync.datahub.entities import containers, tables
from catalog_sync.datahub.entities.marks import MARK, stamps_in
from catalog_sync.datahub.server import Index
from catalog_sync.deciding.moves import DONE
from catalog_sync.deciding.ownership import Question
from catalog_sync.model.change import Documents, Refused, Stamp, Stored
from catalog_sync.model.ids import is_dataset_id, short
from catalog_sync.model.kinds import STRANDED
from catalog_sync.model.problem import Edit
from catalog_sync.model.state import Entries, Slot, TableState, Traces, ValueHistory, joined

_KEPT_VERSIONS = 20  # by the server, unless it is set up otherwise


class EntityReader(Protocol):
    """The module that reads a table, or the one that reads a container."""

    RECORD_ASPECT: str

    def aspect_of(self, slot: Slot) -> str: ...

    def read_state(self, urn: str, stored: Documents, actor: str) -> TableState: ...


class Versions:
    """Answers a catalog's questions about the past from the versions that the server keeps."""

    def __init__(self, index: Index, actor: str) -> None:
        self._index = index
        self._actor = actor
        self._at_version = lru_cache(4 * _KEPT_VERSIONS)(index.at_version)  # a table is asked about several times

    def last_edits(self, state: TableState, questions: Collection[Question]) -> dict[Question, Edit | None]:
        by_aspect: defaultdict[str, list[Question]] = defaultdict(list)
        for question in questions:
            by_aspect[_reader_of(state).aspect_of(question.slot)].append(question)
        answers: dict[Question, Edit | None] = {}
        for aspect, asked in by_aspect.items():
            newer = state.stored.get(aspect)
            unchanged = {question: _answer(state, question) for question in asked}  # in every version read so far
            for older in self._older_versions(state, aspect):
                then = self._with_version(state, aspect, older)
                changed = [question for question, now in unchanged.items() if _answer(then, question) != now]
                if changed and newer and newer.audit:
                    answers |= dict.fromkeys(changed, self._edit(state, newer, older))
                for question in changed:
                    del unchanged[question]
                newer = older
                if not unchanged:
                    break
            if newer is None:  # the whole history was read
                answers |= dict.fromkeys(unchanged)
        return answers

    def entered_by(self, state: TableState, question: Question, text: str | None) -> Edit | None:
        aspect = _reader_of(state).aspect_of(question.slot)
        wanted = text if question.value is None else True
        newer, has_it = state.stored.get(aspect), _answer(state, question) == wanted
        for older in self._older_versions(state, aspect):
            had_it = _answer(self._with_version(state, aspect, older), question) == wanted
            if has_it and not had_it and (edit := self._edit(state, newer, older)).who:
                return edit
            newer, has_it = older, had_it
        return None

    def histories(self, state: TableState, slots: Collection[Slot]) -> dict[Slot, ValueHistory]:
        reader = _reader_of(state)
        histories = {}
        for aspect in set(map(reader.aspect_of, slots)):
            versions = [state.stored.get(aspect), *self._older_versions(state, aspect)]
            states = [self._with_version(state, aspect, version) for version in versions]
            ours = [
                bool(new and new.audit) and self._edit(state, new, old) == Edit() for new, old in pairwise(versions)
            ]
            for slot in slots:
                if reader.aspect_of(slot) != aspect:
                    continue
                texts = [cast("str | None", _answer(then, Question(slot))) for then in states]
                steps = zip(pairwise(texts), ours, strict=True)
                changes = [(new, is_ours) for (new, old), is_ours in steps if new != old]
                histories[slot] = ValueHistory((*changes, (texts[-1], False)), versions[-1] is None)
        return histories

    def stamps(self, state: TableState) -> set[Stamp]:
        aspects = [stored.value for name, stored in state.stored.items() if name != "schemaMetadata"]
        return set(stamps_in(aspects, self._actor))

    def traces(self, state: TableState, slots: Collection[Slot]) -> Traces:
        reader = _reader_of(state)
        stamps = self.stamps(state)
        # An edit in the UI can erase a stamp, so the versions of the edited aspects are searched too.
        for aspect in dict.fromkeys([reader.RECORD_ASPECT, *sorted(map(reader.aspect_of, slots))]):
            for older in filter(None, self._older_versions(state, aspect)):
                then = reader.read_state(state.urn, {aspect: older}, self._actor)
                if then.record:
                    return Traces(then.record, then.values.get(DONE, ()))
                stamps.update(stamps_in(older.value, self._actor))
        return Traces(stamps=frozenset(stamps or self._stamps_of_domain(state)))

    def _stamps_of_domain(self, state: TableState) -> list[Stamp]:
        """Up to DataHub 1.6 a domain holds no stamp, so only the server's own shows that we may have set it."""
        stored = state.stored.get("domains")
        if not stored or "domainAssociations" in stored.value or not stored.audit:
            return []
        return [Stamp(MARK, stored.audit.time_ms)] if self._is_by_tokens_user(stored.audit) else []

    def _with_version(self, state: TableState, aspect: str, version: Stored | None) -> TableState:
        aspects = {name: stored for name, stored in state.stored.items() if name != aspect}
        if version:
            aspects[aspect] = version
        return _reader_of(state).read_state(state.urn, aspects, self._actor)

    def _older_versions(self, state: TableState, aspect: str) -> Iterator[Stored | None]:
        """Yield the versions before the present one, newest first. After the first version of all comes None."""
        stored = state.stored.get(aspect)
        if not (stored and stored.version and str(stored.version).isdecimal()):
            return
        present = int(stored.version)
        oldest = max(present - _KEPT_VERSIONS, 0)
        for version in reversed(range(oldest, present)):
            if version == 0:
                yield None
                return
            try:
                older = self._at_version(state.urn, aspect, version)
            except Refused:
                return
            if older is None or str(older.version) != str(version):
                return
            yield older

    def _edit(self, state: TableState, newer: Stored | None, older: Stored | None) -> Edit:
        """Say who wrote the newer version, and when. Our own writes name nobody, since our token may be a person's."""
        if not (newer and newer.audit):
            return Edit()
        is_ours = newer.audit.actor == self._actor or self._has_our_stamp(newer, older)
        if not (is_ours or newer.value.get("lastModified")):
            is_ours = self._is_by_tokens_user(newer.audit) or self._came_with_record(state, newer.audit)
        when = datetime.fromtimestamp(newer.audit.time_ms // 1000, timezone.utc).isoformat()
        return Edit() if is_ours else Edit(short(newer.audit.actor), when)

    def _has_our_stamp(self, newer: Stored, older: Stored | None) -> bool:
        field = "lastModified" if "lastModified" in newer.value else "auditStamp"  # terms have the second
        stamp = newer.value.get(field, {})
        before = older.value.get(field) if older else None
        return bool(stamp != before and stamp.get("actor") == self._actor)

    def _is_by_tokens_user(self, audit: Stamp) -> bool:
        with suppress(Refused):
            return audit.actor == self._index.user()
        return False

    def _came_with_record(self, state: TableState, audit: Stamp) -> bool:
        """Tell whether we wrote the record in the same request. That shows a plan the writes of the other token."""
        aspect = _reader_of(state).RECORD_ASPECT
        older_versions = self._older_versions(state, aspect)
        version = state.stored.get(aspect)
        while version and version.audit and version.audit.time_ms >= audit.time_ms:
            older = next(older_versions, None)
            if version.audit == audit and self._has_our_stamp(version, older):
                return True
            version = older
        return False


def _reader_of(state: TableState) -> EntityReader:
    return containers if is_dataset_id(state.urn) else tables


def _answer(state: TableState, question: Question) -> object:
    """Return the slot's text, or for a question about one value, whether the slot holds it."""
    entries = state.values.get(question.slot) or _stranded_entries(state, question.slot)
    if question.value is None:
        return joined(entries)
    return any(entry.value.strip() == question.value for entry in entries)


def _stranded_entries(state: TableState, slot: Slot) -> Entries:
    """Find a column's edits under an old path. They count as the column's, so that moving them is no edit."""
    for old_path in state.values.get(Slot(STRANDED.key, slot.column), ()):
        by_kind = state.stranded[old_path.value]
        if slot.kind in by_kind:
            return by_kind[slot.kind]
    return ()
