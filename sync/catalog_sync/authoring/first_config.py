"""Writes a repository's first datasets.yml, and says how much of its SQL can be read with it."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import reduce
from pathlib import Path

from catalog_sync.authoring.detect import Survey
from catalog_sync.frameworks.dbt.profiles import production_target
from catalog_sync.lineage.graph import Graph
from catalog_sync.lineage.sql_files import load_script
from catalog_sync.model.change import Json
from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.model.problem import Location, Problem, count, listing
from catalog_sync.model.secrets import Secrets
from catalog_sync.model.table import NO_NAME, TableName
from catalog_sync.project.config.file import DEFAULT_TEMPLATE
from catalog_sync.project.files import is_within, write_atomically
from catalog_sync.project.inventory import Inventory
from catalog_sync.project.project import Project
from catalog_sync.warehouses.platforms import find_platform
from catalog_sync.yamlio.writer import COMMENT, Inline, dump, inline

_SAMPLE = 30  # how many SQL files of a directory are read to find its dataset
_NAMES_A_PROJECT = re.compile(r"(?i).*\.(gcp_|bq_|bigquery_|google_cloud_)?project(_id|_name)?")
_MOST_NAMED = 8  # missing values in a message


class FirstConfig:
    def __init__(self, folder: Path, found: Survey, dialect: str, template: str) -> None:
        self._folder, self._found, self._template = folder, found, template
        self.service = ""  # in OpenMetadata, if that is the catalog
        styles = Counter(style for name, style in found.styles.items() for _ in found.directories[name])
        self._style = next((style for style, _ in styles.most_common(1)), "jinja")
        self._targets = {name: list(self._written_by(name, dialect)) for name in found.directories}
        targets = {path: production_target(folder, path) for path in found.dbt_projects}
        self._dbt = {path: TableName(one.project, one.dataset, "") for path, one in targets.items() if one}

    def _written_by(self, directory: str, dialect: str) -> Iterator[TableName]:
        settings = {"placeholders": self._found.styles.get(directory, self._style)}
        for path in self._found.directories[directory][:_SAMPLE]:
            with suppress(NotUnderstood):
                yield from filter(None, load_script(self._folder, path, settings, dialect, NO_NAME).analyse().outputs)

    @property
    def projects(self) -> list[str]:
        """The projects that the paths name, or else the one that dbt or most of the SQL writes to."""
        paths = (path for own in self._found.directories.values() for path in own)
        if placed := {name.project for path in paths if (name := self._found.layout.name(path)) and name.project}:
            return sorted(placed)
        names = (*self._dbt.values(), *(name for own in self._targets.values() for name in own))
        return [project for project, _ in Counter(name.project for name in names if name.project).most_common(1)]

    def text(self, known: dict[str, str] | None = None, missing: dict[str, list[str]] | None = None) -> str:
        """Write the file. Values are given by their path under `sql`, and the `missing` ones become comments."""
        found = self._found
        settings: Json = {"root": found.root} | (
            {} if self._template == DEFAULT_TEMPLATE else {"recipe": self._template}
        )
        settings["directories"] = list(map(self._directory, sorted(found.directories)))
        text = f"# The directories whose sidecars are synced.\n{dump(settings)}"
        if self.service:
            text = f"catalog: {inline({'type': 'openmetadata', 'service': self.service})}\n\n{text}"
        if found.layout.patterns:
            text += "\n# Only these files are models, and the path names their table.\nlayout:\n"
            text += "".join(f"  - {inline(one.text)}\n" for one in found.layout.patterns)
        if found.reasons:
            text += "\nexclude:\n" + "".join(f"  - {inline(one)}  # {why}\n" for one, why in found.reasons.items())
        given = ({} if self._style == "jinja" else {"placeholders": self._style}) | (known or {})
        if given or missing:
            text += (
                "\n# Uncomment the values that your models need, with the keys above them, and fill them in."
                * bool(missing)
                + "\n"
            )
            live = _sql_lines(given) if given else []
            users = {name: _users(paths) for name, paths in (missing or {}).items()}
            for line in _sql_lines(given | {name: f"<{number}>" for number, name in enumerate(users)}):
                line = re.sub(r"""['"]?<(\d+)>['"]?$""", lambda one: f'""  # {[*users.values()][int(one[1])]}', line)
                text += f"{line}\n" if line in live else re.sub(r"^( *)", r"\1# ", line) + "\n"
        return text

    def _directory(self, name: str) -> Json:
        found, entry = self._found, dict[str, object](path=name)
        if (style := found.styles.get(name, self._style)) != self._style:
            entry["sql"] = Inline({"placeholders": style})
        path = f"{found.root}/{name}".removeprefix("./")
        dbt = [self._dbt.get(project, NO_NAME) for project in found.dbt_projects if is_within(path, project)]
        if any("{dataset}" in one.text for one in found.layout.patterns):
            return entry
        if len(datasets := {table.dataset for table in dbt or self._targets[name]}) == 1 and "" not in datasets:
            return entry | {"defaults": Inline({"dataset_id": datasets.pop()})}
        which = "the dataset of dbt's production target" if dbt else "if all its tables are in one"
        return entry | {COMMENT: f"\n    # defaults: {{dataset_id: DATASET}}  # {which}"}

    def read_models(self, path: str, is_new: bool, projects: list[str]) -> list[Problem]:
        """Read every model, and put the values that they need into the file if it `is_new`."""
        failures, total, read = self._read()
        missing = _needed(failures)
        if (
            is_new
            and len(projects) == 1
            and (known := dict.fromkeys(filter(_NAMES_A_PROJECT.fullmatch, missing), projects[0]))
        ):
            write_atomically(self._folder / path, self.text(known))
            failures, total, read = self._read()
            missing = _needed(failures)
        else:
            known = {}
        if is_new:
            write_atomically(self._folder / path, self.text(known, missing))

        problems = []
        if missing:
            names = listing((f"sql.{name}" for name in missing), _MOST_NAMED)
            message = f"Templates need values that could not be found: {names}."
            fix = f"Fill them in under `sql` in {path}{', where all of them are listed' * is_new}."
            problems.append(Problem("to-do", message, fix, Location(path), "notice"))
        if self._found.dbt_projects and projects and (others := read - {"", *projects}):
            message = f"The models also read from these projects: {listing(sorted(others), _MOST_NAMED)}."
            fix = "If one is only a default for development, give production's under `sql.vars`, or set its `env_var`."
            problems.append(Problem("to-do", message, fix, Location(path), "notice"))
        message = f"The SQL of {total - len(failures):,} of {count(total, 'model')} can be read."
        fix = "`catalog-sync validate` says why the others cannot. Any that is no model can go under `exclude`."
        return [*problems, Problem("models-read", message, fix if failures else "", level="notice")]

    def _read(self) -> tuple[dict[str, NotUnderstood], int, set[str]]:
        """Return the models that are not understood, the number of models, and the projects that the others read."""
        graph = Graph(Inventory(Project(self._folder, Secrets(os.environ), find_platform)))
        models = {model.sql_path: model for model in graph.inventory.models if model.sql_path}
        failures, projects = {}, set[str]()
        for path, model in models.items():
            if isinstance(row := graph.row(model), NotUnderstood):
                failures[path] = row
            else:
                projects |= {origin.table.project for origin in graph.analysis(model).reads}
        return failures, len(models), projects


def _needed(failures: dict[str, NotUnderstood]) -> dict[str, list[str]]:
    """List the models that need each missing value, with the most needed value first."""
    paths: dict[str, list[str]] = {}
    for path, failure in failures.items():
        for need in dict.fromkeys(failure.needs):
            paths.setdefault(need, []).append(path)
    return dict(sorted(paths.items(), key=lambda item: -len(item[1])))


def _users(paths: list[str]) -> str:
    """Say who needs a value, since one that only a helper script needs is better left out."""
    return count(len(paths), "model") if paths[1:] else f"only {' '.join(paths[0].split())}"


def _sql_lines(values: dict[str, str]) -> list[str]:
    """Write `sql` with these values. A value that others lie under gives way to them."""
    nested: Json = {}
    for path in (one for one in values if not any(other.startswith(f"{one}.") for other in values)):
        section, _, rest = path.partition(".")
        *steps, last = [section, rest] if section == "functions" else path.split(".")
        reduce(lambda block, step: block.setdefault(step, {}), steps, nested)[last] = values[path]
    return dump({"sql": nested}).splitlines()
