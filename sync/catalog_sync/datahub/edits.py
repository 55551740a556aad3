"""Finds who last changed a value, by going back through the versions of its aspect.

The server records only who wrote each version of a whole aspect, so the last writer may have edited another column.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import datetime, timezone
from itertools import pairwise
from typing import cast

from catalog_sync.catalog.deciding.decision import Question
from catalog_sync.datahub import containers, tables
from catalog_sync.datahub.server import Index
from catalog_sync.model.change import Refused, Stored
from catalog_sync.model.ids import is_dataset_id, short
from catalog_sync.model.kinds import STRANDED
from catalog_sync.model.problem import Edit
from catalog_sync.model.state import Slot, TableState, ValueHistory, joined

_KEPT_VERSIONS = 20  # by the server, unless it is set up otherwise


def last_edits(
    index: Index, actor: str, state: TableState, questions: Collection[Question]
) -> dict[Question, Edit | None]:
    entity = containers if is_dataset_id(state.urn) else tables
    by_aspect: defaultdict[str, list[Question]] = defaultdict(list)
    for question in questions:
        by_aspect[entity.aspect_of(question.slot)].append(question)
    answers: dict[Question, Edit | None] = {}
    for aspect, waiting in by_aspect.items():
        newer, now = state.stored.get(aspect), {one: _answer(state, one) for one in waiting}
        for older in _older_versions(index, state.urn, aspect, newer):
            others = {name: one for name, one in state.stored.items() if name != aspect}
            then = entity.read_state(state.urn, others | ({aspect: older} if older else {}), actor)
            changed = [one for one in now if _answer(then, one) != now[one]]
            if changed and newer and newer.audit:
                answers |= dict.fromkeys(changed, _edit(newer, older, actor, index))
            now, newer = {one: now[one] for one in now.keys() - changed}, older
            if not now:
                break
        if newer is None:  # the whole history was read
            answers |= dict.fromkeys(now)
    return answers


def histories(index: Index, actor: str, state: TableState, slots: Collection[Slot]) -> dict[Slot, ValueHistory]:
    entity, found = containers if is_dataset_id(state.urn) else tables, {}
    for aspect in set(map(entity.aspect_of, slots)):
        versions = [latest := state.stored.get(aspect), *_older_versions(index, state.urn, aspect, latest)]
        others = {name: one for name, one in state.stored.items() if name != aspect}
        states = [entity.read_state(state.urn, others | ({aspect: one} if one else {}), actor) for one in versions]
        ours = [bool(new and new.audit) and _edit(new, old, actor, index) == Edit() for new, old in pairwise(versions)]
        since = oldest.audit.time_ms // 1000 if (oldest := versions[-1]) and oldest.audit else None
        for slot in (slot for slot in slots if entity.aspect_of(slot) == aspect):
            texts = [cast("str | None", _answer(one, Question(slot))) for one in states]
            changes = [(new, is_ours) for (new, old), is_ours in zip(pairwise(texts), ours, strict=True) if new != old]
            found[slot] = ValueHistory((*changes, (texts[-1], False)), oldest is None, since)
    return found


def _older_versions(index: Index, urn: str, aspect: str, stored: Stored | None) -> Iterator[Stored | None]:
    """Yield the versions before this one, newest first. After the first version of all comes None."""
    if not (stored and stored.version and str(stored.version).isdecimal()):
        return
    for version in range(int(stored.version) - 1, max(int(stored.version) - _KEPT_VERSIONS, 0) - 1, -1):
        older = None
        with suppress(Refused):
            older = index.at_version(urn, aspect, version) if version else None
        if version and not (older and str(older.version) == str(version)):
            return
        yield older


def _answer(state: TableState, question: Question) -> object:
    """Edits that are stranded under an old path count as the column's, so that moving them is no edit."""
    slot = question.slot
    stranded = (state.stranded[one.value] for one in state.values.get(Slot(STRANDED.key, slot.column), ()))
    entries = state.values.get(slot) or next((one[slot.kind] for one in stranded if slot.kind in one), ())
    return joined(entries) if question.value is None else any(one.value.strip() == question.value for one in entries)


def _edit(newer: Stored | None, older: Stored | None, actor: str, index: Index) -> Edit:
    """Name nobody for this tool's own writes, since its token may be a person's."""
    if not (newer and newer.audit):
        return Edit()
    stamp, before = newer.value.get("lastModified", {}), older.value.get("lastModified") if older else None
    is_ours = newer.audit.actor == actor or (stamp != before and stamp.get("actor") == actor)
    if not (is_ours or stamp):  # with no stamp, only the token's user can be told from others
        with suppress(Refused):
            is_ours = newer.audit.actor == index.user()
    when = datetime.fromtimestamp(newer.audit.time_ms // 1000, timezone.utc).isoformat()
    return Edit() if is_ours else Edit(short(newer.audit.actor), when)
