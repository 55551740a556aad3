"""What engineers do to the sidecars in a week."""

from copy import deepcopy

from weeks.commits import DIRECTORIES, LISTS, NAMES, Slot, first_name
from weeks.model import keys, plain


class Engineers:
    def __init__(self, week):
        self.week, self.random, self.model, self.chance = week, week.random, week.model, week.chance
        self.earlier = {name: [] for name in week.tree.sidecars}  # what reverts would restore

    def change_default(self):
        directory, kind = self.random.choice(DIRECTORIES), self.random.choice(["domain", *LISTS])
        defaults = self.week.tree.defaults[directory]
        if kind in defaults and self.chance(0.3):
            del defaults[kind]
        else:
            defaults[kind] = self.some_names() if kind in LISTS else self.random.choice(NAMES)
        self.week.say("engineer", f"defaults of {directory} = {defaults}")

    def some_names(self):
        return self.random.sample(NAMES, self.random.randrange(len(NAMES)))

    def change(self, names, most):
        weights = {
            self.set_value: 12,
            self.remove_key: 4,
            self.adopt_text: 1,
            self.edit_comment: 1,
            self.move_file: 1.5,
            self.rename_column: 2.5,
            self.rename_table: 1,
            self.forget_renames: 0.5,
            self.delete_sidecar: 0.5,
        }
        sidecars = self.week.tree.sidecars
        for name in names:
            if self.earlier[name] and self.chance(0.15 if name in sidecars else 0.5):
                sidecars[name] = self.earlier[name].pop()
                self.week.say("engineer", f"reverts {name} to {sidecars[name]}")
            elif sidecar := sidecars.get(name):
                self.earlier[name].append(deepcopy(sidecar))
                for move in self.random.choices(list(weights), list(weights.values()), k=self.random.randint(1, most)):
                    if name in sidecars and (words := move(sidecar)):
                        self.week.say("engineer", words)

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
            if self.is_edited(slot):
                held = self.model.at(slot)
                sidecar.values[column, "description"] = plain(held.value)
                return f"{slot} = {plain(held.value)!r}, as in the UI"
        return None

    def is_edited(self, slot):
        held = self.model.at(slot)
        return held.by == "steward" and held.value is not None and not held.is_as_published

    def edit_comment(self, sidecar):
        sidecar.comment = f"Comment {next(self.week.numbers)}"
        return f"edits a comment of {sidecar.table}"

    def move_file(self, sidecar):
        sidecar.directory = self.random.choice(DIRECTORIES)
        sidecar.stem = f"{first_name(sidecar.table)}_file{next(self.week.numbers)}"
        return f"moves {sidecar.table} to {sidecar.directory}/{sidecar.stem}.yml"

    def is_settled(self, sidecar, column):
        """Say whether a name may be renamed, or lose its `renamed_from`.

        The key holds one name, so an engineer who replaces it too early has not said where people's work is.
        """
        old = sidecar.columns[column] if column else sidecar.renamed_from
        return not old or (sidecar.table, column) in self.model.renamed

    def rename_column(self, sidecar):
        edited = [name for name in sidecar.columns if self.is_edited(Slot(sidecar.table, name, "description"))]
        old = self.random.choice(edited or list(sidecar.columns))
        if not self.is_settled(sidecar, old):
            return None
        new = f"{first_name(old)}_{next(self.week.numbers)}"
        del sidecar.columns[old]
        sidecar.columns[new] = old
        sidecar.values = {(new if at == old else at, kind): value for (at, kind), value in sidecar.values.items()}
        return f"renames {sidecar.table} {old} to {new}"

    def rename_table(self, sidecar):
        if not self.is_settled(sidecar, ""):
            return None
        sidecar.renamed_from, sidecar.table = sidecar.table, f"{first_name(sidecar.table)}_{next(self.week.numbers)}"
        if self.chance(0.5):
            sidecar.stem = sidecar.table
        return f"renames {sidecar.renamed_from} to {sidecar.table}, in {sidecar.stem}.yml"

    def forget_renames(self, sidecar):
        if not all(self.is_settled(sidecar, column) for column in ("", *sidecar.columns)):
            return None
        sidecar.renamed_from, sidecar.columns = None, dict.fromkeys(sidecar.columns)
        return f"removes every renamed_from of {sidecar.table}"

    def delete_sidecar(self, sidecar):
        del self.week.tree.sidecars[first_name(sidecar.table)]
        return f"deletes the model of {sidecar.table}"
