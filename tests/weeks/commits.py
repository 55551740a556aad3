"""What a commit holds, as plain values, and the files that say so."""

from dataclasses import dataclass, field
from typing import NamedTuple

import yaml

LISTS = ("tags", "owners")
DIRECTORIES = ("dw1", "dw2")
NAMES = ("a", "b", "c")  # the tags, owners, domains and property values that both sides choose from
ONLY_IN_THE_UI = "z"


class Slot(NamedTuple):
    """The place of one value. The table's own have no column, and only a list's have an entry."""

    table: str
    column: str
    kind: str
    entry: str = ""

    def __str__(self):
        return " ".join(filter(None, self))


@dataclass
class Sidecar:
    table: str
    directory: str
    stem: str
    columns: dict  # name -> its `renamed_from`, or None
    values: dict = field(default_factory=dict)  # (column, kind) -> text, or a list of entries
    renamed_from: str | None = None
    comment: str = ""

    def text(self):
        def block(name, column, renamed_from):
            keys = {kind: value for (at, kind), value in self.values.items() if at == column}
            if "property" in keys:
                keys["properties"] = {"tier": keys.pop("property")}
            return {"name": name, **({"renamed_from": renamed_from} if renamed_from else {}), **keys}

        table = {"dataset_id": "shop", **block(self.table, "", self.renamed_from)}
        columns = [block(name, name, old) for name, old in self.columns.items()]
        return f"# {self.comment}\n" + _dump({"version": 1, "table": table, "columns": columns})


@dataclass
class Commit:
    sidecars: dict  # by the table's first name
    defaults: dict  # directory -> {kind: value}
    withdraws: tuple  # the directories that have `on_removed: withdraw`

    def sidecar(self, table):
        return next((sidecar for sidecar in self.sidecars.values() if sidecar.table == table), None)

    def own(self, slot):
        """Return what the sidecar itself has under the slot's key, or None."""
        sidecar = self.sidecar(slot.table)
        return sidecar.values.get((slot.column, slot.kind)) if sidecar else None

    def default(self, slot):
        """Return what the sidecar's directory has under the slot's key, or None."""
        sidecar = self.sidecar(slot.table)
        return self.defaults[sidecar.directory].get(slot.kind) if sidecar and not slot.column else None

    def files(self, common):
        """`common` has the settings that every datasets.yml of the project has."""
        vocabulary = {kind: [*NAMES, ONLY_IN_THE_UI] for kind in ("tags", "groups", "domains")}
        config = {**common, "max_clears": 1000, "vocabulary": {**vocabulary, "properties": ["tier"]}}
        config["directories"] = [{"path": path, "defaults": self.defaults[path]} for path in DIRECTORIES]
        listed = [directory for directory in config["directories"] if directory["path"] in self.withdraws]
        for settings in [config] if self.withdraws == DIRECTORIES else listed:
            settings["on_removed"] = "withdraw"
        files = {"datasets.yml": _dump(config)} | {f"dags/sql/{path}/.keep": "" for path in DIRECTORIES}
        for sidecar in self.sidecars.values():
            stem = f"dags/sql/{sidecar.directory}/{sidecar.stem}"
            files |= {f"{stem}.sql": "SELECT 1", f"{stem}.yml": sidecar.text()}
        return files


def first_name(name):
    """Return the name that a table or column had before its renames, which add a number."""
    return name.partition("_")[0]


def _dump(document):
    return yaml.dump(document, Dumper=yaml.CSafeDumper, sort_keys=False)
