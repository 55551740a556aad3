"""Writes a repository's first datasets.yml, and says how much of its SQL can be read with it."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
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
    def __init__(self, folder: Path, survey: Survey, dialect: str, template: str, service: str) -> None:
        self._folder = folder
        self._survey = survey
        self._template = template
        self._service = service  # in OpenMetadata, if that is the catalog
        self._style = _usual_style(survey)
        self._written_tables = {name: list(self._written_by(name, dialect)) for name in survey.directories}
        self._dbt_targets: dict[str, TableName] = {}  # by the dbt project's path
        for path in survey.dbt_projects:
            if target := production_target(folder, path):
                self._dbt_targets[path] = TableName(target.project, target.dataset, "")

    def _written_by(self, directory: str, dialect: str) -> Iterator[TableName]:
        settings = {"placeholders": self._survey.styles.get(directory, self._style)}
        for path in self._survey.directories[directory][:_SAMPLE]:
            with suppress(NotUnderstood):
                yield from filter(None, load_script(self._folder, path, settings, dialect, NO_NAME).analyse().outputs)

    @property
    def projects(self) -> list[str]:
        """The projects that the paths name, or else the one that dbt or most of the SQL writes to."""
        paths = chain.from_iterable(self._survey.directories.values())
        from_paths = {name.project for name in map(self._survey.layout.name, paths) if name and name.project}
        if from_paths:
            return sorted(from_paths)
        names = chain(self._dbt_targets.values(), *self._written_tables.values())
        uses = Counter(name.project for name in names if name.project)
        return [project for project, _ in uses.most_common(1)]

    def text(self, known: dict[str, str] | None = None, missing: dict[str, list[str]] | None = None) -> str:
        """Write the file. Values are given by their path under `sql`, and the `missing` ones become comments."""
        survey = self._survey
        text = ""
        if self._service:
            text += f"catalog: {inline({'type': 'openmetadata', 'service': self._service})}\n\n"
        settings: Json = {"root": survey.root}
        if self._template != DEFAULT_TEMPLATE:
            settings["recipe"] = self._template
        settings["directories"] = [self._directory(name) for name in sorted(survey.directories)]
        text += f"# The directories whose sidecars are synced.\n{dump(settings)}"
        text += "\n# A column with no description takes the text of the column that it is a copy of.\ninherit: true\n"
        if survey.layout.patterns:
            text += "\n# Only these files are models, and the path names their table.\nlayout:\n"
            text += "".join(f"  - {inline(pattern.text)}\n" for pattern in survey.layout.patterns)
        if survey.reasons:
            text += "\nexclude:\n"
            text += "".join(f"  - {inline(pattern)}  # {why}\n" for pattern, why in survey.reasons.items())
        values = {} if self._style == "jinja" else {"placeholders": self._style}
        values |= known or {}
        if values or missing:
            text += "\n" + _sql_section(values, missing or {})
        return text

    def _directory(self, name: str) -> Json:
        """Return a directory's entry, with its dataset as a default if there is only one, or else as a comment."""
        survey = self._survey
        entry: Json = {"path": name}
        style = survey.styles.get(name, self._style)
        if style != self._style:
            entry["sql"] = Inline({"placeholders": style})
        if survey.layout.gives("dataset"):
            return entry
        path = f"{survey.root}/{name}".removeprefix("./")
        dbt_projects = [project for project in survey.dbt_projects if is_within(path, project)]
        dbt_targets = [self._dbt_targets.get(project, NO_NAME) for project in dbt_projects]
        datasets = {table.dataset for table in dbt_targets or self._written_tables[name]}
        if len(datasets) == 1 and "" not in datasets:
            entry["defaults"] = Inline({"dataset_id": datasets.pop()})
        else:
            which = "the dataset of dbt's production target" if dbt_projects else "if all its tables are in one"
            entry[COMMENT] = f"\n    # defaults: {{dataset_id: DATASET}}  # {which}"
        return entry

    def read_models(self, path: str, is_new: bool, projects: list[str]) -> list[Problem]:
        """Read every model, and put the values that they need into the file if it `is_new`."""
        failures, total, projects_read = self._analyse_models()
        missing = _needed(failures)
        known: dict[str, str] = {}
        if is_new and len(projects) == 1:
            known = {name: projects[0] for name in missing if _NAMES_A_PROJECT.fullmatch(name)}
        if known:
            write_atomically(self._folder / path, self.text(known))
            failures, total, projects_read = self._analyse_models()
            missing = _needed(failures)
        if is_new:
            write_atomically(self._folder / path, self.text(known, missing))

        problems = []
        if missing:
            names = listing((f"sql.{name}" for name in missing), _MOST_NAMED)
            message = f"Templates need values that could not be found: {names}."
            where = f"{path}, where all of them are listed" if is_new else path
            fix = f"Fill them in under `sql` in {where}."
            problems.append(Problem("to-do", message, fix, Location(path), "notice"))
        others = projects_read - {"", *projects}
        if self._survey.dbt_projects and projects and others:
            message = f"The models also read from these projects: {listing(sorted(others), _MOST_NAMED)}."
            fix = "If one is only a default for development, give production's under `sql.vars`, or set its `env_var`."
            problems.append(Problem("to-do", message, fix, Location(path), "notice"))
        message = f"The SQL of {total - len(failures):,} of {count(total, 'model')} can be read."
        fix = "`catalog-sync validate` says why the others cannot. Any that is no model can go under `exclude`."
        return [*problems, Problem("models-read", message, fix if failures else "", level="notice")]

    def _analyse_models(self) -> tuple[dict[str, NotUnderstood], int, set[str]]:
        """Return the models that are not understood, the number of models, and the projects that the others read."""
        graph = Graph(Inventory(Project(self._folder, Secrets(os.environ), find_platform)))
        models = {model.sql_path: model for model in graph.inventory.models if model.sql_path}
        failures = {}
        projects: set[str] = set()
        for path, model in models.items():
            row = graph.row(model)
            if isinstance(row, NotUnderstood):
                failures[path] = row
            else:
                projects |= {origin.table.project for origin in graph.analysis(model).reads}
        return failures, len(models), projects


def _usual_style(survey: Survey) -> str:
    """Name the style of placeholder whose directories have the most models."""
    models: Counter[str] = Counter()
    for directory, style in survey.styles.items():
        if survey.directories[directory]:
            models[style] += len(survey.directories[directory])
    return models.most_common(1)[0][0] if models else "jinja"


def _needed(failures: dict[str, NotUnderstood]) -> dict[str, list[str]]:
    """List the models that need each missing value, with the most needed value first."""
    paths: dict[str, list[str]] = {}
    for path, failure in failures.items():
        for need in dict.fromkeys(failure.needs):
            paths.setdefault(need, []).append(path)
    most_needed = sorted(paths, key=lambda need: -len(paths[need]))
    return {need: paths[need] for need in most_needed}


def _sql_section(values: dict[str, str], missing: dict[str, list[str]]) -> str:
    """Write `sql` with these values. The missing ones are commented out, as are the keys that only they need."""
    text = ""
    if missing:
        text += "# Uncomment the values that your models need, with the keys above them, and fill them in.\n"
    live_lines = _sql_lines(values) if values else []
    # Each missing value is dumped as its number in brackets, which is then replaced by an empty text and a comment.
    markers = {name: f"<{number}>" for number, name in enumerate(missing)}
    comments = [_who_needs(paths) for paths in missing.values()]
    for line in _sql_lines(values | markers):
        line = re.sub(r"""['"]?<(\d+)>['"]?$""", lambda marker: f'""  # {comments[int(marker[1])]}', line)
        if line not in live_lines:
            line = re.sub(r"^( *)", r"\1# ", line)
        text += f"{line}\n"
    return text


def _who_needs(paths: list[str]) -> str:
    """Say who needs a value, since one that only a helper script needs is better left out."""
    if len(paths) > 1:
        return count(len(paths), "model")
    return f"only {' '.join(paths[0].split())}"


def _sql_lines(values: dict[str, str]) -> list[str]:
    """Write `sql` with these values. A value that others lie under gives way to them."""
    nested: Json = {}
    for path, value in values.items():
        if any(other.startswith(f"{path}.") for other in values):
            continue
        section, _, name = path.partition(".")
        *steps, key = [section, name] if section == "functions" else path.split(".")  # a function's name may have dots
        block = nested
        for step in steps:
            block = block.setdefault(step, {})
        block[key] = value
    return dump({"sql": nested}).splitlines()
