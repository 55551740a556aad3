"""The moves of a week: engineers change Git, stewards edit the catalog, tables are built, and runs come or do not."""

import random
from copy import deepcopy
from itertools import count

import pytest

from weeks.commits import DIRECTORIES, LISTS, NAMES, ONLY_IN_THE_UI, Commit, Sidecar, Slot, first_name
from weeks.model import Held, Model, keys, plain

TABLES = ("orders", "users", "events")
COLUMNS = ("id", "email")
DAYS = 7


class Week:
    def __init__(self, seed, project, bigquery, ui):
        self.random, self.project, self.bigquery, self.ui = random.Random(seed), project, bigquery, ui
        self.model = Model()
        self.numbers = count(2)
        self.built = {}  # each table in the warehouse, with its columns
        self.earlier = {name: [] for name in TABLES}  # what reverts would restore
        self.files = {}
        withdraws = [(), DIRECTORIES, DIRECTORIES[:1]][seed % 3]
        sidecars = {name: Sidecar(name, "dw1", name, dict.fromkeys(COLUMNS)) for name in TABLES}
        self.tree = Commit(sidecars, {path: {} for path in DIRECTORIES}, withdraws)
        self.log = [f"Week {seed}, with `on_removed: withdraw` in {' and '.join(withdraws) or 'no directory'}"]

    def play(self):
        for sidecar in self.tree.sidecars.values():
            self.build(sidecar, is_ingested=True)
        self.commit()
        for day in range(DAYS):
            self.log.append(f"\nDay {day + 1}")
            before = self.project.git("rev-parse", "HEAD"), self.model.history[-1]
            self.push(changes=6 if day == 0 else 2)
            self.build_some(chance=0.5)
            self.stewards_work()
            if day and self.chance(0.3):
                self.say("run", "skipped")
            else:
                self.run(*before, again=self.chance(0.2))
            self.stewards_work()
            if self.chance(0.15):
                self.run()
        self.log.append("\nThe end of the week")
        self.build_some(chance=1)
        self.run(again=True)

    def chance(self, probability):
        return self.random.random() < probability

    def say(self, who, what):
        self.log.append(f"  {who:<9} {what}")

    def require(self, faults):
        if faults:
            pytest.fail("\n".join([*self.log, "", *faults]), pytrace=False)

    # Runs

    def run(self, base=None, before=None, again=False):
        """Run as the action does for a push, or with no base for a schedule, and compare the catalog with the model."""
        arguments = ["run", *(["--base", base] if base else []), "--catch-up"]
        self.say("run", "for the push" if base else "on the schedule")
        report = self.command(arguments).json
        schemas = {table: columns for table in self.built if (columns := self.ui.columns(table))}
        self.require(
            [
                f"{sidecar.table} {column} is built, but is not in the catalog"
                for sidecar in self.tree.sidecars.values()
                for column in self.built.get(sidecar.table, ())
                if column in sidecar.columns and column not in schemas.get(sidecar.table, ())
            ]
        )
        found = {slot: value for table in schemas for slot, value in self.ui.read(table).items()}
        self.require(self.model.check_run(before or self.model.history[-1], schemas, found))
        # A steward's domain that was once the default is reported too, although no sidecar differs from it.
        reported = sorted(one for one in _drift_in(report) if one.kind != "domain" or self.tree.own(one) is not None)
        drift = self.model.drift(schemas)
        self.require([f"It reported the drift {reported}, and not {drift}"] * (reported != drift))
        if again:
            self.say("run", "once more")
            writes, result = self.ui.writes(), self.command(arguments)
            self.require([f"It wrote again: {result.stdout}"] * (self.ui.writes() > writes))

    def command(self, arguments):
        result = self.project.text(*arguments, "--format", "json")
        self.require([f"Exit code {result.code}: {result.stdout}{result.stderr}"] * (result.code != 0))
        return result

    # The warehouse

    def build_some(self, chance):
        for sidecar in self.tree.sidecars.values():
            if not set(sidecar.columns) <= set(self.built.get(sidecar.table, ())) and self.chance(chance):
                self.build(sidecar, is_ingested=self.chance(0.8))

    def build(self, sidecar, is_ingested):
        columns = list(sidecar.columns)
        if self.chance(0.25):  # the old columns stay for a while, for their readers
            columns += [one for one in self.built.get(sidecar.table, ()) if one not in columns]
        self.built[sidecar.table] = columns
        self.bigquery.add(f"shop.{sidecar.table}", dict.fromkeys(columns, "STRING"))
        if is_ingested:
            self.ui.ingest(sidecar.table, columns)
        self.say("warehouse", f"builds {sidecar.table} {columns}" + ", and the daily ingestion stores it" * is_ingested)

    # Stewards

    def stewards_work(self):
        for table in self.built:
            columns = self.ui.columns(table)
            for _ in range(self.random.randrange(4) if columns else 0):
                column, kind = self.random.choice(keys(columns))
                entry = self.random.choice([*NAMES, ONLY_IN_THE_UI]) if kind in LISTS else ""
                slot = Slot(table, column, kind, entry)
                held = self.stewards_edit(slot, self.model.at(slot))
                if held.value != self.model.at(slot).value:
                    self.ui.edit(slot, held.value)
                    self.model.edit(slot, held)
                    self.say("steward", f"{slot} = {held.value!r}")

    def stewards_edit(self, slot, held):
        if slot.kind in LISTS:
            return Held(None if held.value else True, "steward")
        # A description or a removed domain has no mark, so a steward who enters what Git once had there cannot be told
        # from Git. Stewards therefore write new texts, and clear only what Git has never cleared.
        clears = self.chance(0.2) and not self.has_git_cleared(slot)
        if slot.kind != "description":
            return Held(None if clears else self.random.choice([*NAMES, ONLY_IN_THE_UI]), "steward")
        if held.value and "\\" not in held.value and self.chance(0.3):
            return held._replace(value=held.value.replace("_", "\\_"))
        return Held("" if clears else f"UI's user_id {next(self.numbers)}", "steward")

    def has_git_cleared(self, slot):
        sidecars = filter(None, (commit.sidecars.get(first_name(slot.table)) for commit in self.model.history))
        return any(
            (first_name(column), kind, value) == (first_name(slot.column), slot.kind, "")
            for sidecar in sidecars
            for (column, kind), value in sidecar.values.items()
        )

    # Engineers

    def push(self, changes):
        """Add one or two commits to the main branch, or merge a branch into it."""
        if self.chance(0.25):
            return self.merge(changes)
        for _ in range(self.random.choice([1, 1, 2])):
            self.change(TABLES, changes)
            if self.chance(0.4):
                self.change_default()
            self.commit()
        return None

    def merge(self, changes):
        name, *others = self.random.sample(TABLES, len(TABLES))
        start, files = deepcopy(self.tree), self.files
        self.project.git("switch", "--force-create", "topic")
        for _ in range(2):
            self.change([name], changes)
            self.commit(is_on_main=False)
        topic, self.tree, self.files = self.tree, start, files
        self.project.git("switch", "main")
        self.change(others, changes)
        self.commit()
        # Rename detection could pair one side's deleted model with the other's new one, since their SQL is the same.
        self.project.git("merge", "--no-ff", "--strategy-option=no-renames", "--message", "Merge", "topic")
        self.tree.sidecars.pop(name, None)
        self.tree.sidecars |= {name: topic.sidecars[name]} if name in topic.sidecars else {}
        self.files = self.tree.files(self.project.settings)
        self.model.history.append(deepcopy(self.tree))
        self.say("git", "merges the branch")

    def commit(self, is_on_main=True):
        files = self.tree.files(self.project.settings)
        for path in self.files.keys() - files.keys():
            (self.project.root / path).unlink()
        for path, text in files.items() - self.files.items():
            self.project.write(path, text.encode())
        self.files = files
        self.project.git("add", "--all", "datasets.yml", "dags")
        self.project.git("commit", "--allow-empty", "--message", "Change")
        if is_on_main:
            self.model.history.append(deepcopy(self.tree))
        self.say("git", "commits" if is_on_main else "commits on a branch")

    def change_default(self):
        directory, kind = self.random.choice(DIRECTORIES), self.random.choice(["domain", *LISTS])
        defaults = self.tree.defaults[directory]
        if kind in defaults and self.chance(0.3):
            del defaults[kind]
        else:
            defaults[kind] = self.some_names() if kind in LISTS else self.random.choice(NAMES)
        self.say("engineer", f"defaults of {directory} = {defaults}")

    def some_names(self):
        return self.random.sample(NAMES, self.random.randrange(len(NAMES)))

    def change(self, names, most):
        weights = {
            self.set_value: 12,
            self.remove_key: 4,
            self.adopt_text: 1,
            self.edit_comment: 1,
            self.move_file: 1.5,
            self.rename_column: 2,
            self.rename_table: 1,
            self.forget_renames: 0.5,
            self.delete_sidecar: 0.5,
        }
        for name in names:
            if self.earlier[name] and self.chance(0.15 if name in self.tree.sidecars else 0.5):
                self.tree.sidecars[name] = self.earlier[name].pop()
                self.say("engineer", f"reverts {name} to {self.tree.sidecars[name]}")
            elif sidecar := self.tree.sidecars.get(name):
                self.earlier[name].append(deepcopy(sidecar))
                for move in self.random.choices(list(weights), list(weights.values()), k=self.random.randint(1, most)):
                    if name in self.tree.sidecars and (words := move(sidecar)):
                        self.say("engineer", words)

    def set_value(self, sidecar):
        # Half of the changes alter a value that is there, or few skipped runs would leave an outdated one.
        is_there = sidecar.values and self.chance(0.5)
        column, kind = self.random.choice(list(sidecar.values) if is_there else keys(sidecar.columns))
        if kind in LISTS:
            value = self.some_names()
        elif self.chance(0.1):
            value = ""
        else:
            value = "Git's user_id " * (kind == "description") + self.random.choice(NAMES)
        sidecar.values[column, kind] = value
        return f"{Slot(sidecar.table, column, kind)} = {value!r}"

    def remove_key(self, sidecar):
        if not sidecar.values:
            return None
        key = self.random.choice(list(sidecar.values))
        del sidecar.values[key]
        return f"removes the key {Slot(sidecar.table, *key)}"

    def adopt_text(self, sidecar):
        for column in ("", *sidecar.columns):
            slot = Slot(sidecar.table, column, "description")
            if (held := self.model.at(slot)).by == "steward":
                sidecar.values[column, "description"] = plain(held.value)
                return f"{slot} = {plain(held.value)!r}, as in the UI"
        return None

    def edit_comment(self, sidecar):
        sidecar.comment = f"Comment {next(self.numbers)}"
        return f"edits a comment of {sidecar.table}"

    def move_file(self, sidecar):
        sidecar.directory = self.random.choice(DIRECTORIES)
        sidecar.stem = f"{first_name(sidecar.table)}_file{next(self.numbers)}"
        return f"moves {sidecar.table} to {sidecar.directory}/{sidecar.stem}.yml"

    def is_settled(self, sidecar, column):
        """Say whether a name may be renamed, or lose its `renamed_from`.

        The key holds one name, so an engineer who replaces it too early has not said where people's work is.
        """
        old = sidecar.columns[column] if column else sidecar.renamed_from
        return not old or (sidecar.table, column) in self.model.renamed

    def rename_column(self, sidecar):
        old = self.random.choice(list(sidecar.columns))
        if not self.is_settled(sidecar, old):
            return None
        new = f"{first_name(old)}_{next(self.numbers)}"
        del sidecar.columns[old]
        sidecar.columns[new] = old
        sidecar.values = {(new if at == old else at, kind): value for (at, kind), value in sidecar.values.items()}
        return f"renames {sidecar.table} {old} to {new}"

    def rename_table(self, sidecar):
        if not self.is_settled(sidecar, ""):
            return None
        sidecar.renamed_from, sidecar.table = sidecar.table, f"{first_name(sidecar.table)}_{next(self.numbers)}"
        if self.chance(0.5):
            sidecar.stem = sidecar.table
        return f"renames {sidecar.renamed_from} to {sidecar.table}, in {sidecar.stem}.yml"

    def forget_renames(self, sidecar):
        if not all(self.is_settled(sidecar, column) for column in ("", *sidecar.columns)):
            return None
        sidecar.renamed_from, sidecar.columns = None, dict.fromkeys(sidecar.columns)
        return f"removes every renamed_from of {sidecar.table}"

    def delete_sidecar(self, sidecar):
        del self.tree.sidecars[first_name(sidecar.table)]
        return f"deletes the model of {sidecar.table}"


def _drift_in(report):
    for problem in report["problems"]:
        if problem["rule"] == "drift":
            kind = problem["value"]["kind"].replace("properties.tier", "property")
            yield Slot(problem["subject"].rpartition(".")[2], problem["value"]["column"] or "", kind)
