"""`init` sets a repository up, or writes a small example project. It overwrites nothing."""

import re
from collections.abc import Mapping
from contextlib import suppress
from os.path import lexists
from pathlib import Path

from catalog_sync.authoring.detect import Survey, survey
from catalog_sync.authoring.first_config import FirstConfig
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

_WORKFLOW = ".github/workflows/datahub-metadata-sync.yaml"
_SKILL = "datahub-metadata/SKILL.md"
_SCHEMA, _EDITOR = ".vscode/catalog-sync.schema.json", ".vscode/settings.json"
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
    return _write(folder, {path: (source / path).read_bytes() for path in paths})


def write_skill(folder: Path, skills: str) -> Written:
    return _write(folder, {f"{skills}/{_SKILL}": _bundled(f"templates/skills/{_SKILL}")})


def init(
    folder: Path, platform: str, project: str | None, catalog: str = "datahub", service: str | None = None
) -> Written:
    if catalog == "openmetadata" and platform != "bigquery":
        raise ConfigError("usage", "With OpenMetadata, the warehouse must be BigQuery.", "Leave out --platform.")
    if service and catalog != "openmetadata":
        raise ConfigError("usage", "Only OpenMetadata has services.", "Add `--catalog openmetadata`.")
    found = survey(folder := folder.resolve())
    if not found.directories:
        fix = "Run this at your repository's root, or try `catalog-sync init --example` in a new folder."
        raise ConfigError("config", f"There are no SQL files in {folder}.", fix)
    config = next((place for place in PLACES if lexists(folder / place)), PLACES[0])
    template = f"templates/{platform}-recipe.template.yml"
    first = FirstConfig(folder, found, platform, template)
    first.service = (service or _SOME_SERVICE) if catalog == "openmetadata" else ""
    projects = [project] if project else first.projects
    files = {config: first.text()}
    if not lexists(folder / config):  # an existing datasets.yml may name another template
        names = (projects if platform == "bigquery" else projects[:1]) or ["my-project"]
        files[template] = _bundled(template).replace("my-project", inline(names)[1:-1])
    branch = _branch(folder)
    files[_WORKFLOW] = _workflow(platform).replace("[main]", inline([branch]))
    if first.service:
        files |= {path: _for_openmetadata(files[path]) for path in files.keys() & {template, _WORKFLOW}}
    files[_SCHEMA] = to_json(sidecar_schema(any("{table}" in one.text for one in found.layout.patterns))) + "\n"
    setting = {"yaml.schemas": {f"./{_SCHEMA}": (globs := _sidecar_globs(found))}}
    if globs:
        files[_EDITOR] = to_json(setting) + "\n"
    written = _write(folder, files)
    created = {file.path for file in written.files}

    def todo(path: str, message: str, fix: str) -> None:
        written.problems.append(Problem("to-do", message, fix, Location(path), "notice"))

    if template in created and not projects and "my-project" in files[template]:
        todo(
            template,
            "The SQL does not say which project it writes to.",
            "Put yours in place of `my-project`, or use your daily recipe.",
        )
    written.problems += _service_to_do(first.service, config, config in created)
    if _WORKFLOW in created:
        todo(_WORKFLOW, "The action has no version yet.", "Replace `OWNER/catalog-sync@COMMIT`.")
        fix = f"In GitHub, create the environment `catalog-sync`, limit it to the branch `{branch}`, and store "
        fix += "DATAHUB_GMS_TOKEN only there. Store a read-only token as the repository's DATAHUB_READ_TOKEN."
        todo(
            _WORKFLOW,
            "Any branch can use the secrets of an environment that has no rules.",
            _for_openmetadata(fix) if first.service else fix,
        )
    if _EDITOR in files.keys() - created and _SCHEMA not in decode(_EDITOR, (folder / _EDITOR).read_bytes(), "replace"):
        todo(_EDITOR, "The editor does not know the sidecars' schema.", f"Add {to_json(setting, None)[1:-1]}.")
    for path in found.dbt_projects:
        todo(f"{path}/dbt_project.yml", "This is a dbt project.", f"`catalog-sync import dbt {path}` converts it.")
    with suppress(ConfigError):  # a datasets.yml or a template that was there may be faulty, and `validate` says how
        written.problems += first.read_models(config, config in created, projects)
    return written


def _service_to_do(service: str, config: str, is_new: bool) -> list[Problem]:
    if service and not is_new:
        message = "This file chooses the catalog."
        fix = f"Unless it has `catalog`, add `catalog: {inline({'type': 'openmetadata', 'service': service})}`."
    elif service == _SOME_SERVICE:
        message, fix = "The service has no name yet.", f"Put that of your BigQuery service in place of `{service}`."
    else:
        return []
    return [Problem("to-do", message, fix, Location(config), "notice")]


def _for_openmetadata(text: str) -> str:
    """Rewrite the recipe template, the workflow or a hint about them, which are written for DataHub."""
    text = re.sub(
        r"^# An ordinary DataHub recipe.*", "# This names the BigQuery projects, in the form of a DataHub recipe.", text
    )
    text = re.sub(
        r"(?m)^sink:\n(?: .*\n)*|^ +(?:DATAHUB_CI_KEY|DATAHUB_FRONTEND_URL|include_\w+|profiling):.*\n", "", text
    )
    return re.sub("DATAHUB_(?:GMS_)?", "OPENMETADATA_", text).replace("DataHub metadata sync", "OpenMetadata sync")


def _sidecar_globs(found: Survey) -> list[str]:
    """List patterns that match sidecars and no other tool's YAML, for the editor."""
    stems = [re.sub(r"\{\w+\}", "*", one.text.removesuffix(".sql")) for one in found.layout.patterns]
    if found.dbt_projects or (found.has_other_yaml and (not stems or any(one.endswith("*") for one in stems))):
        return []
    stems = stems or [f"{name}/**/*" for name in found.directories]
    return [f"{found.root}/{one}.{{yml,yaml}}".replace("./", "") for one in stems]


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


def _branch(folder: Path) -> str:
    with suppress(GitError):
        return Git(folder).line("symbolic-ref", "--short", "refs/remotes/origin/HEAD").removeprefix("origin/")
    with suppress(GitError):
        usual = Git(folder).line("for-each-ref", "--count=1", "--format=%(refname:short)", *_USUAL_BRANCHES)
        return usual or Git(folder).line("symbolic-ref", "--short", "HEAD")
    return "main"
