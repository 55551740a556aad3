"""`init` sets a repository up, or writes a small example project. It overwrites nothing."""

import re
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from os.path import lexists
from pathlib import Path

from catalog_sync.model.change import Json
from catalog_sync.model.codec import to_json
from catalog_sync.model.problem import ConfigError, Location, Problem, listing
from catalog_sync.model.results import FileEdit, Written
from catalog_sync.model.secrets import is_secret
from catalog_sync.model.table import TableName
from catalog_sync.repo.baseline import baseline_path
from catalog_sync.repo.config import DEFAULT_TEMPLATE, PLACES
from catalog_sync.repo.detect import Layout, find_layout
from catalog_sync.repo.discovery import walk
from catalog_sync.repo.files import bundled_files, write_atomically
from catalog_sync.repo.git import Git, GitError
from catalog_sync.repo.schemas import load_schema
from catalog_sync.repo.sql_files import load_script
from catalog_sync.sql.value import NotUnderstood
from catalog_sync.yamlio.text import decode
from catalog_sync.yamlio.writer import COMMENT, Inline, dump, inline

_WORKFLOW = ".github/workflows/datahub-metadata-sync.yaml"
_SKILL = "datahub-metadata/SKILL.md"
_SCHEMA, _EDITOR = ".vscode/catalog-sync.schema.json", ".vscode/settings.json"
_USUAL_BRANCHES = ("refs/heads/main", "refs/heads/master")
_SAMPLE = 30  # how many SQL files of a directory are read to find its dataset
_KEPT = "This file already exists, so it was not changed."


def write_example(folder: Path) -> Written:
    if present := sorted(entry.name for entry in folder.glob("*") if not entry.name.startswith(".")):
        message = f"{folder.resolve()} is not empty: it holds {listing(present, 3)}."
        raise ConfigError("not-empty", message, "Name a new folder: `catalog-sync init --example try-it`.")
    source = bundled_files()
    dags = sorted(path for path in walk(source, "dags") if "__pycache__" not in path)
    paths = ["datasets.yml", baseline_path("datasets.yml"), DEFAULT_TEMPLATE, *dags]
    return _write(folder, {path: (source / path).read_bytes() for path in paths})


def write_skill(folder: Path, skills: str) -> Written:
    return _write(folder, {f"{skills}/{_SKILL}": _bundled(f"templates/skills/{_SKILL}")})


def init(folder: Path, platform: str, project: str | None) -> Written:
    layout = find_layout(folder := folder.resolve())
    if not layout.directories:
        fix = "Run this at your repository's root, or try `catalog-sync init --example` in a new folder."
        raise ConfigError("config", f"There are no SQL files in {folder}.", fix)
    targets = {name: _targets(folder, paths[:_SAMPLE], platform) for name, paths in layout.directories.items()}
    named = Counter(name.project for names in targets.values() for name in names if name.project)
    project = project or next((name for name, _ in named.most_common(1)), None)
    globs = [f"{layout.root}/{name}/**/*.{{yml,yaml}}".replace("./", "") for name in layout.directories]
    setting = {"yaml.schemas": {f"./{_SCHEMA}": globs}}

    config = next((place for place in PLACES if lexists(folder / place)), PLACES[0])
    template = f"templates/{platform}-recipe.template.yml"
    files = {config: _config(layout, targets, template)}
    if not lexists(folder / config):  # an existing datasets.yml may name another template
        files[template] = _bundled(template).replace("my-project", inline(project or "my-project", "", True))
    branch = _branch(folder)
    files[_WORKFLOW] = _workflow(platform).replace("[main]", inline([branch]))
    files[_SCHEMA] = to_json(load_schema("sidecar")) + "\n"
    if not layout.dbt_projects:  # the setting's patterns would match dbt's own files too
        files[_EDITOR] = to_json(setting) + "\n"
    written = _write(folder, files)
    created = {file.path for file in written.files}

    def todo(path: str, message: str, fix: str) -> None:
        written.problems.append(Problem("to-do", message, fix, Location(path), "notice"))

    if template in created and not project and "my-project" in files[template]:
        todo(template, "The SQL names no project.", "Put yours in place of `my-project`, or use your daily recipe.")
    if _WORKFLOW in created:
        todo(_WORKFLOW, "The action has no version yet.", "Replace `OWNER/catalog-sync@COMMIT`.")
        fix = f"In GitHub, create the environment `catalog-sync`, limit it to the branch `{branch}`, and store "
        fix += "DATAHUB_GMS_TOKEN only there. Store a read-only token as the repository's DATAHUB_READ_TOKEN."
        todo(_WORKFLOW, "Any branch can use the secrets of an environment that has no rules.", fix)
    if _EDITOR in files.keys() - created and _SCHEMA not in decode(_EDITOR, (folder / _EDITOR).read_bytes(), "replace"):
        todo(_EDITOR, "The editor does not know the sidecars' schema.", f"Add {to_json(setting, None)[1:-1]}.")
    for path in layout.dbt_projects:
        todo(f"{path}/dbt_project.yml", "This is a dbt project.", f"`catalog-sync import dbt {path}` converts it.")
    return written


def _bundled(path: str) -> str:
    return (bundled_files() / path).read_text("utf-8")


def _workflow(platform: str) -> str:
    text = _bundled(_WORKFLOW.replace(".github", "templates"))
    if platform == "bigquery":
        return text
    text = re.sub(r"workload-identity-provider:.*\n.*", f"extras: {platform}", text).replace(", id-token: write", "")
    recipe = _bundled(f"templates/{platform}-recipe.template.yml")
    plan, publish = text.split("\n  publish:")
    for name in re.findall(rf"\$\{{({platform.upper()}_\w+)", recipe):
        store = "secrets" if is_secret(name) else "vars"
        reading = re.sub("_(USER|PASSWORD)$", r"_READ_\1", name)
        plan += f"          {name}: ${{{{ {store}.{reading} }}}}\n"
        publish += f"          {name}: ${{{{ {store}.{name} }}}}\n"
    return f"{plan}\n  publish:{publish}"


def _write(folder: Path, files: Mapping[str, str | bytes]) -> Written:
    written = Written()
    for path, text in files.items():
        if lexists(folder / path):
            written.problems.append(Problem("file-kept", _KEPT, "", Location(path), "notice"))
        else:
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            write_atomically(folder / path, text)
            written.files.append(FileEdit(path, created=True))
    return written


def _targets(folder: Path, paths: list[str], dialect: str) -> list[TableName]:
    """List the tables that the SQL files write."""
    names: list[TableName] = []
    for path in paths:
        with suppress(NotUnderstood):
            names += filter(None, load_script(folder, path, {}, dialect, TableName("", "", "")).analyse().outputs)
    return names


def _config(layout: Layout, targets: dict[str, list[TableName]], template: str) -> str:
    directories: list[Json] = []
    for name, tables in sorted(targets.items()):
        directories.append({"path": name})
        if len(datasets := {table.dataset for table in tables}) == 1:
            directories[-1]["defaults"] = Inline({"dataset_id": datasets.pop()})
        elif not layout.dbt_projects:
            directories[-1][COMMENT] = "\n    # defaults: {dataset_id: DATASET}  # if all its tables are in one"
    recipe = {} if template == DEFAULT_TEMPLATE else {"recipe": template}
    text = dump({"root": layout.root, **recipe, "directories": directories})
    if layout.dbt_projects:
        text += dump({"rules": {"sql-understood": "off"}, COMMENT: "only dbt can render its models"})
    return f"# The directories whose sidecars are synced.\n{text}"


def _branch(folder: Path) -> str:
    with suppress(GitError):
        return Git(folder).line("symbolic-ref", "--short", "refs/remotes/origin/HEAD").removeprefix("origin/")
    with suppress(GitError):
        usual = Git(folder).line("for-each-ref", "--count=1", "--format=%(refname:short)", *_USUAL_BRANCHES)
        return usual or Git(folder).line("symbolic-ref", "--short", "HEAD")
    return "main"
