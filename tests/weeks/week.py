"""The moves of a week: engineers change Git, stewards edit the catalog, tables are built, and runs come or do not."""

import random
import time
from contextlib import contextmanager
from copy import deepcopy
from itertools import count

import pytest

from project import last_journal
from weeks.commits import DIRECTORIES, LISTS, NAMES, ONLY_IN_THE_UI, Commit, Sidecar, Slot
from weeks.engineers import Engineers
from weeks.model import Held, Model, Run, keys, plain, slots

TABLES = ("orders", "users", "events")
COLUMNS = ("id", "email")
DAYS = 7


class Week:
    def __init__(self, seed, project, bigquery, ui, monkeypatch):
        self.random, self.project, self.bigquery, self.ui = random.Random(seed), project, bigquery, ui
        self.monkeypatch, self.model = monkeypatch, Model()
        self.numbers, self.clock = count(2), count(int(time.time()) + 60, 60)
        self.built = {}  # each table in the warehouse, with its columns
        self.files, self.commits = {}, []
        withdraws = [(), DIRECTORIES, DIRECTORIES[:1]][seed % 3]
        sidecars = {name: Sidecar(name, "dw1", name, dict.fromkeys(COLUMNS)) for name in TABLES}
        self.tree = Commit(sidecars, {path: {} for path in DIRECTORIES}, withdraws)
        self.engineers = Engineers(self)
        self.day, self.upgrade_day = 0, 3 if seed % 2 else None
        self.log = [f"Week {seed}, with `on_removed: withdraw` in {' and '.join(withdraws) or 'no directory'}"]

    def play(self):
        for sidecar in self.tree.sidecars.values():
            self.build(sidecar, is_ingested=True)
        self.commit()
        # Each of these comes once a week, on a day of its own or together with others.
        events = [
            self.run_with_no_selector,
            self.run_with_a_path,
            self.run_in_a_shallow_clone,
            self.run_from_a_stale_branch,
            self.run_with_uncommitted_changes,
            self.copy_an_edit_and_take_that_back,
            self.merge_a_proposal_after_a_newer_edit,
            self.undo_and_revert,
            self.wipe_a_record,
        ]
        self.random.shuffle(events)
        days = [self.random.randrange(1, DAYS) for _ in events]
        for day in range(DAYS):
            self.day = day
            self.log.append(f"\nDay {day + 1}")
            before = len(self.commits) - 1
            self.push(changes=6 if day == 0 else 2)
            self.build_some(chance=0.5)
            self.stewards_work()
            if day == self.upgrade_day:
                self.upgrade()
            if day and self.chance(0.3):
                self.say("run", "skipped")
            else:
                self.run_for_push(before, again=self.chance(0.2))
            self.stewards_work()
            for event in (event for event, own_day in zip(events, days, strict=True) if own_day == day):
                event()
        self.log.append("\nThe end of the week")
        self.build_some(chance=1)
        self.run(Run(self.tree), "--catch-up", again=True)

    def chance(self, probability):
        return self.random.random() < probability

    def say(self, who, what):
        self.log.append(f"  {who:<9} {what}")

    def fail_if_any(self, faults):
        if faults:
            self.fail(*faults)

    def fail(self, *faults):
        pytest.fail("\n".join([*self.log, "", *faults]), pytrace=False)

    # Runs

    def run(self, run, *selector, again=False):
        """Run the command, and compare the catalog with the model."""
        self.say("run", " ".join(selector) or "with no selector")
        report = self.command("run", *selector).json
        schemas = self.schemas()
        selected = [
            sidecar for sidecar in run.tree.sidecars.values() if run.tables is None or sidecar.table in run.tables
        ]
        self.fail_if_any(
            [
                f"{sidecar.table} {column} is built, but is not in the catalog"
                for sidecar in selected
                for column in self.built.get(sidecar.table, ())
                if column in sidecar.columns and column not in schemas.get(sidecar.table, ())
            ]
        )
        self.fail_if_any(self.model.check_run(run, schemas, self.found()))
        # A steward's domain that was once the default is reported too, although no sidecar differs from it.
        reported = sorted(slot for slot in _drift_in(report) if slot.kind != "domain" or run.tree.own(slot) is not None)
        if not run.age and reported != (drift := self.model.drift(run, schemas)):
            self.fail(f"It reported the drift {reported}, and not {drift}")
        if again:
            self.say("run", "once more")
            writes, result = self.ui.writes(), self.command("run", *selector)
            if self.ui.writes() > writes:
                self.fail(f"It wrote again: {result.stdout}")

    def run_for_push(self, before, again=False):
        """Run as the action does. `before` is the number of the commit that the push started from."""
        self.run(Run(self.tree, self.model.history[before]), "--base", self.commits[before], "--catch-up", again=again)

    def command(self, *arguments):
        result = self.project.text(*arguments, "--format", "json")
        if result.code != 0:
            self.fail(f"Exit code {result.code}: {result.stdout}{result.stderr}")
        return result

    def schemas(self):
        return {table: columns for table in self.built if (columns := self.ui.columns(table))}

    def found(self):
        return {slot: value for table in self.schemas() for slot, value in self.ui.read(table).items()}

    def run_with_no_selector(self):
        self.run(Run(self.tree, is_named=True), again=self.chance(0.3))

    def run_with_a_path(self, is_merged=True):
        if self.tree.sidecars:
            sidecar = self.random.choice(list(self.tree.sidecars.values()))
            run = Run(self.tree, tables=(sidecar.table,), is_named=True, is_merged=is_merged)
            self.run(run, f"dags/sql/{sidecar.directory}/{sidecar.stem}.yml")

    def run_in_a_shallow_clone(self):
        self.push(changes=2)
        clone = self.project.root.with_name("shallow")
        self.project.git("clone", "--depth=1", self.project.root.as_uri(), str(clone))
        self.say("git", "makes a clone of depth one")
        self.monkeypatch.chdir(clone)
        self.run(Run(self.tree, is_shallow=True), "--catch-up")
        self.monkeypatch.chdir(self.project.root)

    def run_from_a_stale_branch(self):
        age = self.random.randint(1, min(4, len(self.commits) - 1))
        tree = self.model.history[-1 - age]
        # Whether such a run carries out a rename depends on its age, which the model does not always know.
        if any(self.model.due_renames(tree, dict(self.built))):
            return
        self.project.git("switch", "--force-create", "stale", self.commits[-1 - age])
        self.say("git", f"checks out a branch that is {age} commits behind")
        is_named = self.chance(0.5)
        self.run(Run(tree, is_named=is_named, is_merged=False, age=age), *["--catch-up"] * (not is_named))
        self.project.git("switch", "main")

    def run_with_uncommitted_changes(self):
        committed = deepcopy(self.tree)
        for sidecar in self.tree.sidecars.values():
            sidecar.comment = "Not committed"
            for move in (self.engineers.set_value, self.engineers.adopt_text):
                self.say("engineer", f"tries, with no commit: {move(sidecar)}")
        self.write_files()
        self.run_with_a_path(is_merged=False)
        self.tree = committed
        self.write_files()

    def undo_and_revert(self):
        self.run(Run(self.tree), "--catch-up")
        first, tree, held, found = len(self.commits) - 1, deepcopy(self.tree), dict(self.model.held), self.found()
        for sidecar in self.tree.sidecars.values():
            for _ in range(3):
                self.say("engineer", self.engineers.set_value(sidecar))
        self.commit()
        self.run_for_push(first)
        if self.found() == found:
            return
        self.say("run", "undo")
        restored = {slot for slot in self.model.held if self.model.at(slot).value != found.get(slot)}
        # An edit that the run only recorded as ours is an edit again.
        restored |= {slot for slot in held if held[slot].by == "steward" and slot.kind not in LISTS}
        self.command("undo", str(last_journal(self.project)))
        if self.found() != found:
            self.fail(f"The undo left {self.found().items() ^ found.items()}")
        listed = {sidecar.table: sidecar.columns for sidecar in tree.sidecars.values()}
        self.model.undone |= {slot for slot in slots(listed) if self.tree.own(slot) != tree.own(slot)}
        for slot in restored:
            self.model.held[slot] = held.get(slot, Held())
        self.say("engineer", "reverts the commit")
        self.tree = tree
        self.commit()
        self.run_for_push(first + 1)

    def wipe_a_record(self):
        # Before the upgrade, and until a table has its first record, there is none to wipe.
        if self.day < (self.upgrade_day or 0) or not (tables := list(filter(self.ui.record, self.schemas()))):
            return
        self.ui.wipe_record(table := self.random.choice(tables))
        self.say("a program", f"wipes the record of {table}")

    def upgrade(self):
        for table in self.schemas():
            self.ui.forget_record(table)
        self.model.unrecorded |= {*self.model.held, *slots(self.schemas())}
        self.say("a team", "upgrades from a release that kept no record")

    # The warehouse

    def build_some(self, chance):
        for sidecar in self.tree.sidecars.values():
            if not set(sidecar.columns) <= set(self.built.get(sidecar.table, ())) and self.chance(chance):
                self.build(sidecar, is_ingested=self.chance(0.8))

    def build(self, sidecar, is_ingested):
        columns = list(sidecar.columns)
        if self.chance(0.25):  # the old columns stay for a while, for their readers
            columns += [column for column in self.built.get(sidecar.table, ()) if column not in columns]
        self.built[sidecar.table] = columns
        self.bigquery.add(f"shop.{sidecar.table}", dict.fromkeys(columns, "STRING"))
        if is_ingested:
            self.ui.ingest(sidecar.table, columns)
        self.say("warehouse", f"builds {sidecar.table} {columns}" + ", and the daily ingestion stores it" * is_ingested)

    # Stewards

    def stewards_work(self):
        for table, columns in self.schemas().items():
            for _ in range(self.random.randrange(4)):
                column, kind = self.random.choice(keys(columns))
                entry = self.random.choice([*NAMES, ONLY_IN_THE_UI]) if kind in LISTS else ""
                slot = Slot(table, column, kind, entry)
                self.edit(slot, self.stewards_value(slot, self.model.at(slot).value))

    def edit(self, slot, value):
        if value != self.model.at(slot).value:
            self.ui.edit(slot, value)
            self.model.edit(slot, value)
            self.say("steward", f"{slot} = {value!r}")

    def stewards_value(self, slot, value):
        if slot.kind in LISTS:
            return None if value else True
        clears = self.chance(0.2)
        if slot.kind != "description":
            return None if clears else self.random.choice([*NAMES, ONLY_IN_THE_UI])
        if value and "\\" not in value and self.chance(0.3):
            return value.replace("_", "\\_")
        if self.chance(0.3) and (earlier := [text for tree in self.model.history if (text := tree.own(slot))]):
            return self.random.choice(earlier)  # what Git once had, typed back in
        return "" if clears else self.new_text()

    def new_text(self):
        return f"UI's user_id {next(self.numbers)}"

    # Engineers

    def push(self, changes):
        """Add one or two commits to the main branch, or merge a branch into it."""
        if self.chance(0.25):
            return self.merge(changes)
        for _ in range(self.random.choice([1, 1, 2])):
            self.engineers.change(TABLES, changes)
            if self.chance(0.4):
                self.engineers.change_default()
            self.commit()
        return None

    @contextmanager
    def copying_an_edit(self):
        """Have a steward edit a description, copy that into the sidecar, and run for the push after the block."""
        described = [
            (sidecar, Slot(sidecar.table, column, "description"))
            for sidecar in self.tree.sidecars.values()
            for column in ("", *sidecar.columns)
            if sidecar.table in self.schemas() and column in ("", *self.schemas()[sidecar.table])
        ]
        before = len(self.commits) - 1
        if not described:
            yield None
            return
        sidecar, slot = self.random.choice(described)
        self.edit(slot, text := self.new_text())
        sidecar.values[slot.column, "description"] = text
        self.say("engineer", f"copies the edit of {slot}")
        self.commit()
        yield slot
        kept = self.model.at(slot).value
        self.run_for_push(before)
        if plain(self.model.at(slot).value) != kept:
            self.fail(f"The edit of {slot} is lost")

    def copy_an_edit_and_take_that_back(self):
        tree = deepcopy(self.tree)
        with self.copying_an_edit():
            self.say("engineer", "takes that back, in the same push")
            self.tree = tree
            self.commit()

    def merge_a_proposal_after_a_newer_edit(self):
        with self.copying_an_edit() as slot:
            if slot:
                self.edit(slot, self.new_text())

    def merge(self, changes):
        name, *others = self.random.sample(TABLES, len(TABLES))
        start, files = deepcopy(self.tree), self.files
        self.project.git("switch", "--force-create", "topic")
        for _ in range(2):
            self.engineers.change([name], changes)
            self.commit(is_on_main=False)
        topic, self.tree, self.files = self.tree, start, files
        self.project.git("switch", "main")
        self.engineers.change(others, changes)
        self.commit()
        # Rename detection could pair one side's deleted model with the other's new one, since their SQL is the same.
        self.pass_time()
        self.project.git("merge", "--no-ff", "--strategy-option=no-renames", "--message", "Merge", "topic")
        self.tree.sidecars.pop(name, None)
        self.tree.sidecars |= {name: topic.sidecars[name]} if name in topic.sidecars else {}
        self.files = self.tree.files(self.project.settings)
        self.note_commit()
        self.say("git", "merges the branch")

    def write_files(self):
        files = self.tree.files(self.project.settings)
        for path in self.files.keys() - files.keys():
            (self.project.root / path).unlink()
        for path, text in files.items() - self.files.items():
            self.project.write(path, text.encode())
        self.files = files

    def pass_time(self):
        """Each commit is a minute after the last, and what the catalog stores next is later still."""
        self.monkeypatch.setenv("GIT_COMMITTER_DATE", f"{(now := next(self.clock))} +0000")
        self.ui.wait_until(now + 10)

    def commit(self, is_on_main=True):
        self.write_files()
        self.pass_time()
        self.project.git("add", "--all")
        self.project.git("commit", "--allow-empty", "--message", "Change")
        if is_on_main:
            self.note_commit()
        self.say("git", f"makes commit {len(self.commits)}" if is_on_main else "commits on a branch")

    def note_commit(self):
        self.model.history.append(deepcopy(self.tree))
        self.commits.append(self.project.git("rev-parse", "HEAD"))


def _drift_in(report):
    for problem in report["problems"]:
        if problem["rule"] == "drift":
            kind = problem["value"]["kind"].replace("properties.tier", "property")
            yield Slot(problem["subject"].rpartition(".")[2], problem["value"]["column"] or "", kind)
