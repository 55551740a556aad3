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

from catalog_sync.datahub import containers, tables
from catalog_sync.datahub.marks import stamps_in
from catalog_sync.datahub.server import Index
from catalog_sync.deciding.decision import Question
from catalog_sync.deciding.moves import DONE
from catalog_sync.model.change import Documents, Refused, Stamp, Stored
from catalog_sync.model.ids import is_dataset_id, short
from catalog_sync.model.kinds import STRANDED
from catalog_sync.model.problem import Edit
from catalog_sync.model.state import Slot, TableState, Traces, ValueHistory, joined

_KEPT_VERSIONS = 20  # by the server, unless it is set up otherwise


class Entity(Protocol):
    """The module that reads a table, or the one that reads a container."""

    RECORD_ASPECT: str

    def aspect_of(self, slot: Slot) -> str: ...

    def read_state(self, urn: str, stored: Documents, actor: str) -> TableState: ...


class Versions:
    def __init__(self, index: Index, actor: str) -> None:
        self._index, self._actor = index, actor
        self._at_version = lru_cache(4 * _KEPT_VERSIONS)(index.at_version)  # a table is asked about several times

    def last_edits(self, state: TableState, questions: Collection[Question]) -> dict[Question, Edit | None]:
        by_aspect: defaultdict[str, list[Question]] = defaultdict(list)
        for question in questions:
            by_aspect[_entity(state).aspect_of(question.slot)].append(question)
        answers: dict[Question, Edit | None] = {}
        for aspect, waiting in by_aspect.items():
            newer, now = state.stored.get(aspect), {one: _answer(state, one) for one in waiting}
            for older in self._older_versions(state, aspect):
                then = self._with_version(state, aspect, older)
                changed = [one for one in now if _answer(then, one) != now[one]]
                if changed and newer and newer.audit:
                    answers |= dict.fromkeys(changed, self._edit(newer, older))
                now, newer = {one: now[one] for one in now.keys() - changed}, older
                if not now:
                    break
            if newer is None:  # the whole history was read
                answers |= dict.fromkeys(now)
        return answers

    def histories(self, state: TableState, slots: Collection[Slot]) -> dict[Slot, ValueHistory]:
        entity, found = _entity(state), {}
        for aspect in set(map(entity.aspect_of, slots)):
            versions = [state.stored.get(aspect), *self._older_versions(state, aspect)]
            states = [self._with_version(state, aspect, version) for version in versions]
            ours = [bool(new and new.audit) and self._edit(new, old) == Edit() for new, old in pairwise(versions)]
            for slot in (slot for slot in slots if entity.aspect_of(slot) == aspect):
                texts = [cast("str | None", _answer(one, Question(slot))) for one in states]
                steps = zip(pairwise(texts), ours, strict=True)
                changes = [(new, is_ours) for (new, old), is_ours in steps if new != old]
                found[slot] = ValueHistory((*changes, (texts[-1], False)), versions[-1] is None)
        return found

    def stamps(self, state: TableState) -> set[Stamp]:
        aspects = [stored.value for name, stored in state.stored.items() if name != "schemaMetadata"]
        return set(stamps_in(aspects, self._actor))

    def traces(self, state: TableState, slots: Collection[Slot]) -> Traces:
        """An edit in the UI can erase a stamp, so the versions of the edited aspects are searched too."""
        entity, stamps = _entity(state), self.stamps(state)
        for aspect in dict.fromkeys([entity.RECORD_ASPECT, *sorted(map(entity.aspect_of, slots))]):
            for older in filter(None, self._older_versions(state, aspect)):
                then = entity.read_state(state.urn, {aspect: older}, self._actor)
                if then.record:
                    return Traces(then.record, then.values.get(DONE, ()))
                stamps.update(stamps_in(older.value, self._actor))
        return Traces(stamps=frozenset(stamps))

    def _with_version(self, state: TableState, aspect: str, version: Stored | None) -> TableState:
        others = {name: one for name, one in state.stored.items() if name != aspect}
        return _entity(state).read_state(state.urn, others | ({aspect: version} if version else {}), self._actor)

    def _older_versions(self, state: TableState, aspect: str) -> Iterator[Stored | None]:
        """Yield the versions before the present one, newest first. After the first version of all comes None."""
        stored = state.stored.get(aspect)
        if not (stored and stored.version and str(stored.version).isdecimal()):
            return
        for version in range(int(stored.version) - 1, max(int(stored.version) - _KEPT_VERSIONS, 0) - 1, -1):
            older = None
            with suppress(Refused):
                older = self._at_version(state.urn, aspect, version) if version else None
            if version and not (older and str(older.version) == str(version)):
                return
            yield older

    def _edit(self, newer: Stored | None, older: Stored | None) -> Edit:
        """Name nobody for this tool's own writes, since its token may be a person's."""
        if not (newer and newer.audit):
            return Edit()
        stamp, before = newer.value.get("lastModified", {}), older.value.get("lastModified") if older else None
        is_ours = newer.audit.actor == self._actor or (stamp != before and stamp.get("actor") == self._actor)
        if not (is_ours or stamp):  # with no stamp, only the token's user can be told from others
            with suppress(Refused):
                is_ours = newer.audit.actor == self._index.user()
        when = datetime.fromtimestamp(newer.audit.time_ms // 1000, timezone.utc).isoformat()
        return Edit() if is_ours else Edit(short(newer.audit.actor), when)


def _entity(state: TableState) -> Entity:
    return containers if is_dataset_id(state.urn) else tables


def _answer(state: TableState, question: Question) -> object:
    """Edits that are stranded under an old path count as the column's, so that moving them is no edit."""
    slot = question.slot
    stranded = (state.stranded[one.value] for one in state.values.get(Slot(STRANDED.key, slot.column), ()))
    entries = state.values.get(slot) or next((one[slot.kind] for one in stranded if slot.kind in one), ())
    return joined(entries) if question.value is None else any(one.value.strip() == question.value for one in entries)
