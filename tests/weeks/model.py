"""The rules for two editors, written from the documentation and sharing no code with the product.

The model remembers who wrote each value and what was last published, which the product must work out from the catalog.
A rule returns every outcome that it allows. That is one outcome, except where a comment says why more are right.
"""

from collections import defaultdict
from typing import NamedTuple

from weeks.commits import LISTS, NAMES, Commit, Slot


class Held(NamedTuple):
    value: object = None  # text, True for a list's entry, or None for nothing
    by: str = "nobody"  # who wrote or removed it: "git", "steward" or "nobody"
    published: str | None = None  # of a single value, what Git last put there or found there
    as_default: bool = False  # what Git last put there came from the directory's defaults

    @property
    def is_as_published(self):
        return self.published is not None and plain(self.value or "") == self.published


class Run(NamedTuple):
    tree: Commit  # what is checked out
    before: Commit | None = None  # the commit given as `--base`
    tables: tuple | None = None  # those that are named. None is all of them
    is_named: bool = False  # it has only paths, or no selector
    is_merged: bool = True  # the tree is the main branch's tip, with nothing uncommitted
    is_shallow: bool = False
    age: int = 0  # the number of commits that the main branch has after the tree's


def plain(text):
    """Undo the re-spelling by the UI's editor."""
    return text.replace("\\_", "_") if isinstance(text, str) else text


class Model:
    def __init__(self):
        self.held = {}
        self.entered = defaultdict(set)  # all that stewards have entered in each slot
        self.history = []  # the commits of the main branch, by first parents
        self.renamed = set()  # each (table, column) whose `renamed_from` has been carried out
        self.successors = {}  # for each (table, column), the column that it was last renamed to
        self.changed_at = {}  # for each table, the length of the history when the main branch last changed a value
        self.unrecorded = set()  # the slots that were last published by a release that kept no record
        self.unpublished = defaultdict(set)  # what Git wanted in each slot, and a run left as drift
        self.undone = set()  # the slots whose change was taken back by `undo`
        self._past = defaultdict(list)  # for the message of a failure

    def _note(self, slot, held):
        if held != self.at(slot):
            self._past[slot].append((f"commit {len(self.history)}", *held))
        self.held[slot] = held

    def at(self, slot):
        return self.held.get(slot, Held())

    def edit(self, slot, value):
        held = self.at(slot)
        is_respelling = held.value is not None and plain(held.value) == plain(value)
        self._note(slot, held._replace(value=value, by=held.by if is_respelling else "steward"))
        self.entered[slot].add(plain(value or ""))

    def check_run(self, run, schemas, stored):
        """Return how the values found after a run break the rules, and remember them for the next run.

        `schemas` has the columns of each table in the catalog.
        """
        starts = self._after_renames(run, schemas)
        faults, changed = [], set()
        for slot in sorted({*self.held, *starts, *stored, *slots(schemas)}):
            allowed = [
                outcome
                for start in starts.get(slot, [self.at(slot)])
                for outcome in self._outcomes(run, slot, start, schemas)
            ]
            if fitting := [outcome for outcome in allowed if outcome.value == stored.get(slot)]:
                changed |= {slot.table} if fitting[0].value != self.at(slot).value else set()
                self._note(slot, fitting[0])
            else:
                expected = " or ".join(sorted({repr(outcome.value) for outcome in allowed}))
                faults.append(f"{slot}: must be {expected}, is {stored.get(slot)!r}, after {self._past[slot]}")
        for slot in self.drift(run, schemas):
            self.unpublished[slot].add(run.tree.own(slot))
        self.changed_at |= dict.fromkeys(changed if not run.age else (), len(self.history))
        return faults

    def drift(self, run, schemas):
        """List the single values that a run must report, since they are not what their sidecars say."""
        singles = (slot for slot in slots(schemas) if slot.kind not in LISTS and _is_selected(run, slot.table))
        wanted = {slot: text for slot in singles if (text := run.tree.own(slot)) is not None}
        return sorted(slot for slot, text in wanted.items() if plain(self.at(slot).value or "") != text)

    # Renames

    def due_renames(self, tree, schemas):
        """List each table and column whose `renamed_from` a run of this tree would carry out."""
        for sidecar in (sidecar for sidecar in tree.sidecars.values() if sidecar.table in schemas):
            for column, old in {"": sidecar.renamed_from, **sidecar.columns}.items():
                if old and column in ("", *schemas[sidecar.table]) and (sidecar.table, column) not in self.renamed:
                    yield sidecar, column

    def _after_renames(self, run, schemas):
        """Return what each slot may hold once people's values have been brought to the names that now exist."""
        starts, new_tables = {}, set()
        for sidecar, column in list(self.due_renames(run.tree, schemas)):
            table, old_table = sidecar.table, sidecar.renamed_from
            if not _is_selected(run, table):
                continue
            self.renamed.add((table, column))
            if not column:
                new_tables.add(table)
                for name in ("", *schemas[table]):
                    self._bring(run, starts, (old_table, name), (table, name))
                continue
            old = self._latest_name(table, sidecar.columns[column], schemas)
            self.successors[table, old] = column
            self._bring(run, starts, (table, old), (table, column))
            # If the table's rename came first, the rules do not say that the old table is never read again.
            is_blank = not any(slot[:2] == (table, old) and held.value for slot, held in self.held.items())
            if old_table and (table in new_tables or is_blank) and (old_table, column) not in self.renamed:
                self._bring(run, starts, (old_table, old), (table, column), is_optional=table not in new_tables)
        return starts

    def _latest_name(self, table, column, schemas):
        """The work of a dropped column is on the last name that it went to, if that was dropped too."""
        seen = set(schemas[table])
        while column not in seen and self.successors.get((table, column), column) not in seen | {column}:
            seen.add(column)
            column = self.successors[table, column]
        return column

    def _bring(self, run, starts, old, new, is_optional=False):
        """Note in `starts` what a rename does. `old` and `new` are each a table and a column."""
        for slot in [slot for slot in {*self.held, *starts} if slot[:2] == old]:
            target, held = Slot(*new, *slot[2:]), starts.get(slot, [self.at(slot)])[0]
            there = starts.get(target, [self.at(target)])[0]
            self.entered[target] |= self.entered[slot]
            self.unpublished[target] |= self.unpublished[slot]
            if slot in self.unrecorded:
                self.unrecorded.add(target)
            was_published_there = there.is_as_published
            if there.published is None and held.published is not None and run.tree.own(target) is not None:
                there = there._replace(published=held.published)  # it is not new under its new name
                starts[target] = [there]
            if old[0] == new[0] and held.value is not None:  # a column's values may be moved or copied
                starts[slot] = [held, Held()]
            is_gits = held.by == "git" or (held.is_as_published and slot.kind == "description")
            if held.value is None or (is_gits and slot not in self.unrecorded):
                continue
            # Without a record, Git's old value may pass for an edit, and an edit that Git once copied for Git's.
            is_unsure = slot in self.unrecorded and (is_gits or held.value in self._ever_wanted(slot))
            arrivals = self._arrivals(run, held._replace(by="steward"), target, there, was_published_there)
            starts[target] = [there, *arrivals] if is_unsure else [*arrivals, there] if is_optional else arrivals

    def _arrivals(self, run, held, target, there, was_published_there):
        """List what the new name may hold after an edit was offered to it."""
        wanted = run.tree.own(target)
        if target.kind in LISTS:
            # A steward who has emptied the new place may or may not have meant the old value too.
            return [there] if there.value else [held, there] if there.by == "steward" else [held]
        if wanted is not None and plain(held.value) == wanted:
            return [there]
        is_default = target.kind != "description" and there.by == "git"
        has_room = there.value is None or (was_published_there if wanted is not None else is_default)
        if not has_room:
            return [there]
        if wanted is not None and self._is_for(run, target, held):
            return [there, held] if self._may_not_be_for(target, wanted) else [there]
        return [held, there] if there.value is None and there.by == "steward" else [held]

    # Values

    def _outcomes(self, run, slot, held, schemas):
        if slot.table not in schemas or (run.tables is not None and slot.table not in run.tables):
            return [held]
        if slot.column and slot.column not in schemas[slot.table]:
            return [held]
        outcomes = self._outcomes_at_the_tip(run, slot, held)
        if not run.age:
            return outcomes
        filled = [outcome for outcome in outcomes if held.value is None]
        is_surely_older = self.changed_at.get(slot.table, 0) > len(self.history) - run.age
        # A later run that only wrote the record makes the checkout older too, and the model does not follow those.
        return [held, *(filled if is_surely_older else outcomes)]

    def _outcomes_at_the_tip(self, run, slot, held):
        if slot.kind in LISTS:
            return self._entry(run, slot, held)
        if (wanted := run.tree.own(slot)) is not None:
            return self._single_value(run, slot, held, wanted)
        if (default := run.tree.default(slot)) is not None:
            return self._default_domain(run, slot, held, default)
        return self._without_key(run, slot, held)

    def _is_for(self, run, slot, held):
        wanted = run.tree.own(slot)
        is_typed = run.before is not None and wanted != _earlier_value(run, slot)
        return wanted != held.published and (is_typed or run.is_named)

    def _may_not_be_for(self, slot, wanted):
        """A copy of an earlier edit replaces nothing, as long as the catalog's versions show that edit."""
        return wanted in self.entered[slot] or slot in self.unrecorded

    def _may_pass_for_gits(self, slot, held):
        """After an `undo` or drift, the commit of a table's last write may hold a value that was not left published."""
        not_left = self.unpublished[slot] | (self._ever_wanted(slot) if slot in self.undone else set())
        return slot in self.unrecorded and plain(held.value or "") in not_left

    def _may_seem_new(self, run, slot):
        """With no record, a change that types a value is for it, even if it was published once."""
        return slot in self.unrecorded and run.before is not None and run.tree.own(slot) != _earlier_value(run, slot)

    def _single_value(self, run, slot, held, wanted):
        written = Held(wanted if slot.kind == "description" else wanted or None, "git", wanted)
        if plain(held.value or "") == wanted and (held.value is not None or slot.kind != "description"):
            if run.is_merged:
                self.unrecorded.discard(slot)
            # From anywhere else, it is recorded only if it is nobody's edit and the run has something to write.
            return [held._replace(published=wanted, as_default=False) if run.is_merged else held]
        if wanted == "" and held.value is None:  # both show no text
            return [held._replace(published=""), written]
        # A removed domain leaves a trace, and is an edit like a cleared text. A removed property leaves nothing.
        is_unset = held.value is None and (slot.kind != "domain" or held.by != "steward")
        if is_unset and not (slot in self.unrecorded and held.by == "git" and slot.kind == "domain"):
            return [written]
        if held.is_as_published or held.by == "git":
            return [written, held._replace(by="steward", published=None)] if slot in self.unrecorded else [written]
        if not self._is_for(run, slot, held):
            return [held, written] if self._may_pass_for_gits(slot, held) or self._may_seem_new(run, slot) else [held]
        return [written, held] if self._may_not_be_for(slot, wanted) else [written]

    def _entry(self, run, slot, held):
        own, default = run.tree.own(slot), run.tree.default(slot)
        if slot.entry in [*(own or ()), *(default or ())]:
            as_default = slot.entry not in (own or ())
            return [held._replace(as_default=as_default) if held.value else Held(True, "git", None, as_default)]
        if own is not None:
            is_taken_off = run.before is not None and slot.entry in (run.before.own(slot) or ())
            return [Held()] if is_taken_off else self._taken_back(slot, held)
        if default is not None and held.by == "git" and held.value:
            # Where the entry is both a default and the sidecar's own, or was at some time, either may be recorded.
            if self._has_had_both_sources(slot):
                return [Held(), *self._without_key(run, slot, held)]
            if held.as_default:
                return self._taken_back(slot, held)
        return self._without_key(run, slot, held)

    def _taken_back(self, slot, held):
        if held.by != "git" or held.value is None:
            return [held]
        gone = Held(None, "git")
        return [gone, held._replace(by="steward")] if slot in self.unrecorded else [gone]

    def _has_had_both_sources(self, slot):
        sides = (Commit.own, Commit.default)
        return all(any(slot.entry in (side(commit, slot) or ()) for commit in self.history) for side in sides)

    def _default_domain(self, run, slot, held, default):
        written = Held(default, "git", default, as_default=True)
        if held.value == default:
            return [held._replace(published=default, as_default=True) if run.is_merged else held]
        if held.by == "steward":
            # A removal leaves no mark, so it cannot be told from the same removal by Git.
            return [held, written] if held.value is None and held.is_as_published else [held]
        if held.by == "nobody":
            return [written]
        if held.value is None or slot in self.unrecorded:  # under `keep`, what "" did stays after its key has gone
            return [written, held]
        return [written] if held.as_default or _withdraws(run.tree, slot) else [held]

    def _without_key(self, run, slot, held):
        """Keep the value, or take it back if it came from Git and the table's directory withdraws."""
        if slot.kind == "description" and held.is_as_published:
            held = held._replace(by="git")
        elif held.by == "steward" and self._may_pass_for_gits(slot, held):
            return [held, *self._without_key(run, slot, held._replace(by="git"))]
        if run.tree.sidecar(slot.table):
            return self._taken_back(slot, held) if _withdraws(run.tree, slot) else [held]
        last = next((commit for commit in reversed(self.history) if commit.sidecar(slot.table)), None)
        is_old_name = any(sidecar.renamed_from == slot.table for sidecar in run.tree.sidecars.values())
        if is_old_name or not ((last and _withdraws(last, slot)) or run.age):
            return [held]
        # Only the history of a whole clone shows that a sidecar is gone.
        is_sure = run.is_merged and not run.is_shallow
        return [held] * (not is_sure) + self._taken_back(slot, held)

    def _ever_wanted(self, slot):
        return {commit.own(slot) for commit in self.history if slot.kind not in LISTS}


def _is_selected(run, table):
    return run.tables is None or table in run.tables


def _withdraws(tree, slot):
    return tree.sidecar(slot.table).directory in tree.withdraws


def _earlier_value(run, slot):
    """Return what the base had for a slot, under its old name if the change renames its table or column."""
    sidecar = run.tree.sidecar(slot.table)
    old = run.before.sidecar(slot.table) or run.before.sidecar(sidecar.renamed_from)
    old_name = sidecar.columns.get(slot.column)
    is_renamed = old and old_name and old.columns.get(slot.column) != old_name
    return old.values.get((old_name if is_renamed else slot.column, slot.kind)) if old else None


def keys(columns):
    """List the column and kind of each key that the weeks use on a table with these columns."""
    on_table = [("", kind) for kind in ("description", "domain", "property", *LISTS)]
    return on_table + [(column, kind) for column in columns for kind in ("description", "tags")]


def slots(schemas):
    return [
        Slot(table, column, kind, entry)
        for table, columns in schemas.items()
        for column, kind in keys(columns)
        for entry in (NAMES if kind in LISTS else [""])
    ]
