"""Writes a repository's first datasets.yml, and says how much of its SQL can be read with it."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

from catalog_sync.authoring.detect import Survey
from catalog_sync.authoring.first_answers import FirstAnswers
from catalog_sync.frameworks.seam import Request
from catalog_sync.lineage.graph import Graph
from catalog_sync.lineage.model_sql import WRITES
from catalog_sync.lineage.sql_files import load_script, read_sql
from catalog_sync.model.change import Json
from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.model.problem import Location, Problem, count, listing
from catalog_sync.model.secrets import Secrets
from catalog_sync.model.table import NO_NAME, TableName
from catalog_sync.project.config.file import DEFAULT_TEMPLATE
from catalog_sync.project.files import is_within, write_atomically
from catalog_sync.project.inventory import Inventory
from catalog_sync.project.project import Project
from catalog_sync.project.selection.shared_inputs import INCLUDE
from catalog_sync.warehouses.platforms import find_platform
from catalog_sync.yamlio.writer import COMMENT, Inline, dump, inline

_SAMPLE = 30  # how many SQL files of a directory are read to find its dataset
_NAMES_A_PROJECT = re.compile(r"(?i).*\.(gcp_|bq_|bigquery_|google_cloud_)?project(_id|_name)?")
_ASK_FOR_DATASET = "# defaults: {dataset_id: DATASET}  # the dataset of dbt's production target"
_MOST_NAMED = 8  # missing values in a message


class FirstConfig:
    def __init__(self, folder: Path, survey: Survey, dialect: str, template: str, service: str) -> None:
        self._folder = folder
        self._survey = survey
        self._template = template
        self._service = service  # in OpenMetadata, if that is the catalog
        self._style = _usual_style(survey)
        self._dialect = dialect
        self._plain = [name for name in survey.directories if not survey.project_of(name)]
        self._written_tables = {name: list(self._written_by(name, dialect)) for name in self._plain}
        self._answers = FirstAnswers()

    def ask_tools(self, project: str, announce: Callable[[str], None]) -> None:
        for path, framework in self._survey.projects:
            self._answers.ask(framework, Request(self._folder, path, project=project, dialect=self._dialect), announce)

    def _needs_dataset(self, directory: str) -> bool:
        """Tell whether a directory is in a dbt project whose own profile does not name production's dataset."""
        project = self._survey.project_of(directory)
        return bool(project and project[0] in self._answers.without_dataset)

    def _written_by(self, directory: str, dialect: str) -> Iterator[TableName]:
        settings = {"placeholders": self._survey.styles.get(directory, self._style)}
        for path in self._survey.directories[directory][:_SAMPLE]:
            with suppress(NotUnderstood):
                text = read_sql(self._folder, path)
                if WRITES.search(text) or INCLUDE.search(text):  # searching takes far less time than parsing
                    script = load_script(self._folder, path, settings, dialect, NO_NAME, text=text)
                    yield from filter(None, script.analyse().outputs)

    @property
    def projects(self) -> list[str]:
        """The projects that the paths name, or else those that dbt or Dataform and most of the SQL write to."""
        paths = chain.from_iterable(self._survey.directories.values())
        from_paths = {name.project for name in map(self._survey.layout.name, paths) if name and name.project}
        if from_paths:
            return sorted(from_paths)
        uses = Counter(name.project for name in chain(*self._written_tables.values()) if name.project)
        return list(dict.fromkeys([*self._answers.projects, *(project for project, _ in uses.most_common(1))]))

    def text(self, known: dict[str, str] | None = None, missing: dict[str, list[str]] | None = None) -> str:
        """Write the file. Values are given by their path under `sql`, and the `missing` ones become comments."""
        survey = self._survey
        text = ""
        if self._service:
            text += f"catalog: {inline({'type': 'openmetadata', 'service': self._service})}\n"
        settings: Json = {"root": survey.root}
        if self._template != DEFAULT_TEMPLATE:
            settings["recipe"] = self._template
        if not self._plain and len(survey.projects) == 1:
            return text + self._for_one_project(settings)
        if text:
            text += "\n"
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

    def _for_one_project(self, settings: Json) -> str:
        """Write the few lines that dbt or Dataform needs, since the tool knows the rest."""
        directories = sorted(self._survey.directories)
        text = dump(settings | {"directories": Inline(directories)})
        text += "inherit: true  # a column with no description takes the text of the column that it is a copy of\n"
        if self._needs_dataset(directories[0]):
            text += f"{_ASK_FOR_DATASET}\n"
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
        if name not in self._plain:
            if self._needs_dataset(name):
                entry[COMMENT] = f"\n    {_ASK_FOR_DATASET}"
            return entry
        datasets = {table.dataset for table in self._written_tables[name]}
        if len(datasets) == 1 and "" not in datasets:
            entry["defaults"] = Inline({"dataset_id": datasets.pop()})
        else:
            entry[COMMENT] = "\n    # defaults: {dataset_id: DATASET}  # if all its tables are in one"
        return entry

    def read_models(self, path: str, is_new: bool, projects: list[str]) -> Iterator[Problem]:
        """Say what is known of the models, and put the values that they need into the file if it `is_new`."""
        if is_new and any(map(self._needs_dataset, self._survey.directories)):
            message = "The project has no profiles.yml with production's dataset, so dbt cannot name its tables yet."
            fix = "Uncomment `defaults`, and give the dataset of the production target."
            yield Problem("to-do", message, fix, Location(path), "notice")
        yield from self._answers.problems(path, projects)
        if self._plain:
            yield from self._read_plain_sql(path, is_new, projects)

    def _read_plain_sql(self, path: str, is_new: bool, projects: list[str]) -> list[Problem]:
        failures, total = self._analyse_models()
        missing = _needed(failures)
        known: dict[str, str] = {}
        if is_new and len(projects) == 1:
            known = {name: projects[0] for name in missing if _NAMES_A_PROJECT.fullmatch(name)}
        if known:
            write_atomically(self._folder / path, self.text(known))
            failures, total = self._analyse_models()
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
        message = f"The SQL of {total - len(failures):,} of {count(total, 'model')} can be read."
        fix = "`catalog-sync validate` says why the others cannot. Any that is no model can go under `exclude`."
        return [*problems, Problem("models-read", message, fix if failures else "", level="notice")]

    def _analyse_models(self) -> tuple[dict[str, NotUnderstood], int]:
        """Return the plain SQL models that are not understood, and the number of all."""
        project = Project(self._folder, Secrets(os.environ), find_platform)
        project.leave_out_frameworks()
        graph = Graph(Inventory(project))
        models = {}
        for model in graph.inventory.models:
            if model.sql_path and not any(is_within(model.sql_path, folder) for folder, _ in self._survey.projects):
                models[model.sql_path] = model
        failures = {}
        for path, model in models.items():
            row = graph.row(model)
            if isinstance(row, NotUnderstood):
                failures[path] = row
        return failures, len(models)


def _usual_style(survey: Survey) -> str:
    """Name the style of placeholder whose directories have the most models."""
    models: Counter[str] = Counter()
    for directory, style in survey.styles.items():
        if survey.directories[directory] and not survey.project_of(directory):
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
