"""`init` sets a repository up, or writes a small example project. It overwrites nothing."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from os.path import lexists
from pathlib import Path

from catalog_sync.authoring.detect import Survey, survey_repository
from catalog_sync.authoring.first_config import FirstConfig
from catalog_sync.authoring.tool_steps import with_tool_steps
from catalog_sync.authoring.workflows import WORKFLOW, existing_workflow
from catalog_sync.git.commands import Git, GitError
from catalog_sync.model.codec import to_json
from catalog_sync.model.problem import ConfigError, Location, Problem, listing
from catalog_sync.model.results.commands import FileEdit, Written
from catalog_sync.model.secrets import is_secret
from catalog_sync.project.baseline import baseline_path
from catalog_sync.project.config.file import DEFAULT_TEMPLATE, PLACES
from catalog_sync.project.discovery import walk
from catalog_sync.project.files import bundled_files, write_atomically
from catalog_sync.project.sidecars.schemas import sidecar_schema
from catalog_sync.yamlio.text import decode
from catalog_sync.yamlio.writer import inline

_SKILL = "datahub-metadata/SKILL.md"
_SCHEMA = ".vscode/catalog-sync.schema.json"
_EDITOR = ".vscode/settings.json"
_USUAL_BRANCHES = ("refs/heads/main", "refs/heads/master")
_SOME_SERVICE = "my-service"
_KEPT = "This file already exists, so it was not changed."


def write_example(folder: Path) -> Written:
    if present := sorted(entry.name for entry in folder.glob("*") if not entry.name.startswith(".")):
        message = f"{folder.resolve()} is not empty: it holds {listing(present, 3)}."
        raise ConfigError("not-empty", message, "Name a new folder: `catalog-sync init --example try-it`.")
    source = bundled_files()
    dags = sorted(path for path in walk(source, "dags") if "__pycache__" not in path)
    paths = ["datasets.yml", baseline_path("datasets.yml"), DEFAULT_TEMPLATE, *dags]
    return _write_new(folder, {path: (source / path).read_bytes() for path in paths})


def write_skill(folder: Path, skills: str) -> Written:
    return _write_new(folder, {f"{skills}/{_SKILL}": _bundled(f"templates/skills/{_SKILL}")})


def init(
    folder: Path,
    announce: Callable[[str], None],
    platform: str,
    project: str | None,
    catalog: str = "datahub",
    service: str | None = None,
) -> Written:
    if catalog == "openmetadata" and platform != "bigquery":
        raise ConfigError("usage", "With OpenMetadata, the warehouse must be BigQuery.", "Leave out --platform.")
    if service and catalog != "openmetadata":
        raise ConfigError("usage", "Only OpenMetadata has services.", "Add `--catalog openmetadata`.")
    folder = folder.resolve()
    survey = survey_repository(folder)
    if not survey.directories:
        fix = "Run this at your repository's root, or try `catalog-sync init --example` in a new folder."
        raise ConfigError("config", f"There are no SQL files in {folder}.", fix)
    service = (service or _SOME_SERVICE) if catalog == "openmetadata" else ""
    config = next((place for place in PLACES if lexists(folder / place)), PLACES[0])
    template = f"templates/{platform}-recipe.template.yml"
    first_config = FirstConfig(folder, survey, platform, template, service)
    if not lexists(folder / config):
        first_config.ask_tools(project or "", announce)
    projects = [project] if project else first_config.projects
    branch = _default_branch(folder)

    files = {config: first_config.text()}
    if not lexists(folder / config):  # an existing datasets.yml may name another template
        files[template] = _recipe(template, projects if platform == "bigquery" else projects[:1])
    workflow = _workflow(platform).replace("[main]", inline([branch]))
    workflow_path = existing_workflow(folder) or WORKFLOW
    files[workflow_path] = with_tool_steps(workflow, folder, survey.projects, platform)
    if service:
        files |= {path: _for_openmetadata(files[path]) for path in files.keys() & {template, workflow_path}}
    files[_SCHEMA] = to_json(sidecar_schema(survey.layout.gives("table"))) + "\n"
    globs = _sidecar_globs(survey)
    editor_setting = {"yaml.schemas": {f"./{_SCHEMA}": globs}}
    if globs:
        files[_EDITOR] = to_json(editor_setting) + "\n"
    written = _write_new(folder, files)
    created = {file.path for file in written.files}

    if template in created and not projects and "my-project" in files[template]:
        fix = "Put yours in place of `my-project`, or use your daily recipe."
        written.problems.append(_to_do(template, "Nothing says which project the tables are in.", fix))
    written.problems += _service_to_dos(service, config, config in created)
    if WORKFLOW in created:
        written.problems += _workflow_to_dos(branch, is_openmetadata=bool(service))
    if globs and _EDITOR not in created:
        written.problems += _editor_to_dos(folder, editor_setting)
    with suppress(ConfigError):  # a datasets.yml or a template that was there may be faulty, and `validate` says how
        written.problems += first_config.read_models(config, config in created, projects)
    return written


def _to_do(path: str, message: str, fix: str) -> Problem:
    return Problem("to-do", message, fix, Location(path), "notice")


def _service_to_dos(service: str, config: str, is_new: bool) -> Iterator[Problem]:
    if service and not is_new:
        fix = f"Unless it has `catalog`, add `catalog: {inline({'type': 'openmetadata', 'service': service})}`."
        yield _to_do(config, "This file chooses the catalog.", fix)
    elif service == _SOME_SERVICE:
        fix = f"Put that of your BigQuery service in place of `{service}`."
        yield _to_do(config, "The service has no name yet.", fix)


def _workflow_to_dos(branch: str, is_openmetadata: bool) -> Iterator[Problem]:
    yield _to_do(WORKFLOW, "The action has no version yet.", "Replace `OWNER/catalog-sync@COMMIT`.")
    fix = f"In GitHub, create the environment `catalog-sync`, limit it to the branch `{branch}`, and store "
    fix += "DATAHUB_GMS_TOKEN only there. Store a read-only token as the repository's DATAHUB_READ_TOKEN."
    if is_openmetadata:
        fix = _for_openmetadata(fix)
    yield _to_do(WORKFLOW, "Any branch can use the secrets of an environment that has no rules.", fix)


def _editor_to_dos(folder: Path, setting: Mapping[str, object]) -> Iterator[Problem]:
    """Say what to add to the editor's settings, which were there already."""
    if _SCHEMA not in decode(_EDITOR, (folder / _EDITOR).read_bytes(), "replace"):
        without_braces = to_json(setting, None)[1:-1]
        yield _to_do(_EDITOR, "The editor does not know the sidecars' schema.", f"Add {without_braces}.")


def _recipe(template: str, projects: list[str]) -> str:
    """Return a bundled recipe template, with these projects in place of its example."""
    without_brackets = inline(projects or ["my-project"])[1:-1]
    return _bundled(template).replace("my-project", without_brackets)


def _for_openmetadata(text: str) -> str:
    """Rewrite the recipe template, the workflow or a hint about them, which are written for DataHub."""
    text = re.sub(
        r"^# An ordinary DataHub recipe.*", "# This names the BigQuery projects, in the form of a DataHub recipe.", text
    )
    text = re.sub(
        r"(?m)^sink:\n(?: .*\n)*|^ +(?:DATAHUB_CI_KEY|DATAHUB_FRONTEND_URL|include_\w+|profiling):.*\n", "", text
    )
    return re.sub("DATAHUB_(?:GMS_)?", "OPENMETADATA_", text)


def _sidecar_globs(survey: Survey) -> list[str]:
    """List patterns that match sidecars and no other tool's YAML, for the editor."""
    stems = [re.sub(r"\{\w+\}", "*", pattern.text.removesuffix(".sql")) for pattern in survey.layout.patterns]
    matches_any_name = not stems or any(stem.endswith("*") for stem in stems)
    if survey.projects or (survey.has_other_yaml and matches_any_name):
        return []
    stems = stems or [f"{name}/**/*" for name in survey.directories]
    return [f"{survey.root}/{stem}.{{yml,yaml}}".replace("./", "") for stem in stems]


def _bundled(path: str) -> str:
    return (bundled_files() / path).read_text("utf-8")


def _workflow(platform: str) -> str:
    """Return the workflow. For a database, its variables take the place of Google's sign-in."""
    text = _bundled(WORKFLOW.replace(".github", "templates"))
    if platform == "bigquery":
        return text
    text = re.sub(r"workload-identity-provider:.*\n.*", f"extras: {platform}", text).replace(", id-token: write", "")
    recipe = _bundled(f"templates/{platform}-recipe.template.yml")
    plan, publish = text.split("\n  publish:")
    for name in re.findall(rf"\$\{{({platform.upper()}_\w+)", recipe):
        store = "secrets" if is_secret(name) else "vars"
        read_only_name = re.sub("_(USER|PASSWORD)$", r"_READ_\1", name)
        plan += f"          {name}: ${{{{ {store}.{read_only_name} }}}}\n"
        publish += f"          {name}: ${{{{ {store}.{name} }}}}\n"
    return f"{plan}\n  publish:{publish}"


def _write_new(folder: Path, files: Mapping[str, str | bytes]) -> Written:
    written = Written()
    for path, text in files.items():
        if lexists(folder / path):
            written.problems.append(Problem("file-kept", _KEPT, "", Location(path), "notice"))
        else:
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            write_atomically(folder / path, text)
            written.files.append(FileEdit(path, created=True))
    return written


def _default_branch(folder: Path) -> str:
    with suppress(GitError):
        return Git(folder).line("symbolic-ref", "--short", "refs/remotes/origin/HEAD").removeprefix("origin/")
    with suppress(GitError):
        usual = Git(folder).line("for-each-ref", "--count=1", "--format=%(refname:short)", *_USUAL_BRANCHES)
        return usual or Git(folder).line("symbolic-ref", "--short", "HEAD")
    return "main"
