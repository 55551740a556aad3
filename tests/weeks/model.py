"""The rules for two editors, written from the documentation and sharing no code with the product.

The model remembers who wrote each value, which the product must work out from Git and the catalog. A rule returns every
outcome that it allows. That is one outcome, except where a comment says why more are right.
"""

from collections import defaultdict
from functools import partial
from typing import NamedTuple

from weeks.commits import LISTS, NAMES, Slot


class Held(NamedTuple):
    value: object = None  # text, True for a list's entry, or None for nothing
    by: str = "nobody"  # who wrote or removed it: "git", "steward" or "nobody"


def plain(text):
    """Undo the re-spelling by the UI's editor."""
    return text.replace("\\_", "_") if isinstance(text, str) else text


class Model:
    def __init__(self):
        self.held = {}
        self.entered = defaultdict(set)  # what stewards have entered in each slot since a run last wrote there
        self.history = []  # the commits of the main branch, by first parents
        self.renamed = set()  # each (table, column) whose `renamed_from` has been carried out

    def at(self, slot):
        held = self.held.get(slot, Held())
        has_no_mark = slot.kind == "description" if held.value is not None else slot.kind == "domain"
        is_in_git = (commit.own(slot) == plain(held.value or "") for commit in self.history)
        if held.by == "steward" and has_no_mark and any(is_in_git):
            return held._replace(by="git")  # an engineer has taken the steward's text or clear into the sidecar
        return held

    def edit(self, slot, held):
        self.held[slot] = held
        self.entered[slot] |= {plain(held.value or "")} if held.by == "steward" else set()

    def check_run(self, before, schemas, found):
        """Return how the values found after a run break the rules, and remember them for the next run.

        `before` is the commit given as `--base`, and `schemas` has the columns of each table in the catalog.
        """
        starts = self._after_renames(schemas)
        faults = []
        for slot in sorted({*self.held, *starts, *found, *_slots(schemas)}):
            allowed = [
                outcome
                for start in starts.get(slot, [self.at(slot)])
                for outcome in self._outcomes(slot, start, before, schemas)
            ]
            if fitting := [one for one in allowed if one.value == found.get(slot)]:
                if fitting[0].value != self.at(slot).value:
                    self.entered[slot].clear()
                self.held[slot] = fitting[0]
            else:
                was, expected = self.at(slot), " or ".join(sorted({repr(one.value) for one in allowed}))
                faults.append(f"{slot}: was {was.value!r} by {was.by}, must be {expected}, is {found.get(slot)!r}")
        return faults

    def drift(self, schemas):
        """List the single values that the last run must report, since they are not what their sidecars say."""
        singles = (slot for slot in _slots(schemas) if slot.kind not in LISTS)
        wanted = {slot: text for slot in singles if (text := self.history[-1].own(slot)) is not None}
        return sorted(slot for slot, text in wanted.items() if plain(self.at(slot).value or "") != text)

    def _after_renames(self, schemas):
        """Return what each slot may hold once people's values have been brought to the names that now exist."""
        starts = {}
        bring = partial(self._bring, starts)
        for sidecar in self.history[-1].sidecars.values():
            table, old_table = sidecar.table, sidecar.renamed_from
            if table not in schemas:
                continue
            is_new = old_table and (table, "") not in self.renamed
            if is_new:
                self.renamed.add((table, ""))
                for column in ("", *schemas[table]):
                    bring((old_table, column), (table, column))
            for column, old in sidecar.columns.items():
                if old and column in schemas[table] and (table, column) not in self.renamed:
                    self.renamed.add((table, column))
                    bring((table, old), (table, column))
                    # If the table's rename came first, the rules do not say that the old table is never read again.
                    is_blank = not any(slot[:2] == (table, old) and one.value for slot, one in self.held.items())
                    if old_table and (is_new or is_blank) and (old_table, column) not in self.renamed:
                        bring((old_table, old), (table, column), is_optional=not is_new)
        return starts

    def _bring(self, starts, old, new, is_optional=False):
        """Note in `starts` what a rename does. `old` and `new` are each a table and a column."""
        for slot in {*self.held, *starts}:
            target, held = Slot(*new, *slot[2:]), starts.get(slot, [self.at(slot)])[0]
            if slot[:2] != old or held.value is None:
                continue
            if old[0] == new[0]:  # an old table is left as it is, but a column's values may be moved or copied
                starts[slot] = [held, Held()]
            there = starts.get(target, [self.at(target)])[0]
            own = self.history[-1].own(target)
            is_overruled = own is not None and (slot.kind not in LISTS or slot.entry in own)
            if held.by == "steward" and there.value is None and not is_overruled:
                # A steward who has emptied the new place may or may not have meant the old value too.
                starts[target] = [held, there] if there.by == "steward" or is_optional else [held]

    def _outcomes(self, slot, held, before, schemas):
        head = self.history[-1]
        if slot.table not in schemas:
            return [held]
        if slot.column and slot.column not in schemas[slot.table]:
            # Nobody sees a dropped column, so only people's work on it matters.
            return [held, Held(None, "git")] if held.by == "git" else [held]
        if slot.kind in LISTS:
            return self._entry(slot, held, before)
        if head.own(slot) is not None:
            is_altered = head.own(slot) != before.own(slot)
            outcomes = _single_value(slot, held, head.own(slot), is_altered)
            if is_altered and head.own(slot) in self.entered[slot]:
                # A change that takes over a steward's edit leaves a later one, if the catalog remembers the first.
                return outcomes + _single_value(slot, held, head.own(slot), is_altered=False)
            # A domain that was withdrawn before the table left such a directory counts as a person's removal.
            is_unclear = slot.kind == "domain" and held == Held(None, "git") and not self._withdraws(slot)
            return [*outcomes, held] if is_unclear and head.withdraws and not is_altered else outcomes
        if head.default(slot) is not None:
            return self._default_domain(slot, held)
        return self._without_key(slot, held)

    def _entry(self, slot, held, before):
        own, default = self.history[-1].own(slot), self.history[-1].default(slot)
        if slot.entry in [*(own or ()), *(default or ())]:
            return [held if held.value else Held(True, "git")]
        if own is not None:
            is_removed = held.by == "git" or slot.entry in (before.own(slot) or ())
            return [Held() if is_removed else held]
        was_default = any(slot.entry in (commit.default(slot) or ()) for commit in self.history)
        if default is not None and was_default and held.by == "git":
            # If the sidecar listed it too, it is as much a value whose key was removed.
            was_own = any(slot.entry in (commit.own(slot) or ()) for commit in self.history)
            return [Held(), *(self._without_key(slot, held) if was_own else [])]
        return self._without_key(slot, held)

    def _default_domain(self, slot, held):
        default = Held(self.history[-1].default(slot), "git")
        if held.by == "steward":
            return [held]
        if held.by == "nobody" or (held.value and any(one.default(slot) == held.value for one in self.history)):
            return [default]
        if held.value is None:  # under `keep`, what a sidecar's "" did stays after its key has gone
            return [default] if self._withdraws(slot) else [held, default]
        return [one if one.value else default for one in self._without_key(slot, held)]

    def _without_key(self, slot, held):
        """Keep the value, or take it back if it came from Git and the table's directory withdraws."""
        if held.by != "git" or held.value is None:
            return [held]
        settings, renamed = [], []
        for commit in self.history:
            if sidecar := commit.sidecar(slot.table):
                if plain(held.value) in _values(commit, slot):
                    settings = []
                directory = sidecar.directory
            if sidecar or settings:
                settings.append(directory in commit.withdraws)
            renamed.append(_is_an_old_name(commit, slot))
        if not any(settings) or any(one.renamed_from == slot.table for one in self.history[-1].sidecars.values()):
            return [held]
        # The rules do not say which directory counts after a move, or what goes from a name that was renamed.
        return [Held(None, "git")] if all(settings) and not any(renamed) else [held, Held(None, "git")]

    def _withdraws(self, slot):
        return self.history[-1].sidecar(slot.table).directory in self.history[-1].withdraws


def _single_value(slot, held, wanted, is_altered):
    if slot.kind != "description":
        wanted = wanted or None  # only a description is stored as ""
    if plain(held.value) == wanted:
        return [held]
    # A removed domain leaves a trace, and is an edit like a cleared text. A removed property leaves nothing.
    if held.by == "steward" and (held.value is not None or slot.kind == "domain") and not is_altered:
        return [held]
    if wanted == "" and held.value is None:  # both show no text
        return [held, Held("", "git")]
    return [Held(wanted, "git")]


def _values(commit, slot):
    """List what a commit gives the slot, through the sidecar or its defaults."""
    given = [commit.own(slot), commit.default(slot)]
    return [slot.entry in (one or ()) for one in given] if slot.kind in LISTS else given


def _is_an_old_name(commit, slot):
    return any(
        sidecar.renamed_from == slot.table or (sidecar.table == slot.table and slot.column in sidecar.columns.values())
        for sidecar in commit.sidecars.values()
    )


def keys(columns):
    """List the column and kind of each key that the weeks use on a table with these columns."""
    on_table = [("", kind) for kind in ("description", "domain", "property", *LISTS)]
    return on_table + [(column, kind) for column in columns for kind in ("description", "tags")]


def _slots(schemas):
    return [
        Slot(table, column, kind, entry)
        for table, columns in schemas.items()
        for column, kind in keys(columns)
        for entry in (NAMES if kind in LISTS else [""])
    ]
