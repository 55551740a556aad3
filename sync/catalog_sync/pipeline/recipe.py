"""Renders each template, narrowed to its targets, offline; and reads the result back for `ingest`."""

from collections.abc import Iterator
from typing import Any

from catalog_sync.model.change import Json
from catalog_sync.model.problem import ConfigError, Location
from catalog_sync.pipeline.log import Item
from catalog_sync.pipeline.run import Run
from catalog_sync.project.project import Project
from catalog_sync.project.recipe_template import Template, dump_recipe, expand, parse_template, without_secrets
from catalog_sync.workspace.folder import FOLDER

_HEADER = (
    "# From {template}.\n# `catalog-sync ingest` merges what this finds. `datahub ingest` would store it as it comes.\n"
)


def recipe(run: Run) -> None:
    with run.log.stage("recipe"):
        run.services.workspace.remove("recipe*.yml")
        for file, template, items in recipe_files(run.by_template()):
            run.services.workspace.save(file, _render(run.project, template, items))
        run.has_rendered = True


def recipe_files(groups: dict[str, dict[str, Item]]) -> Iterator[tuple[str, str, dict[str, Item]]]:
    """Yield the name of each recipe's file, with its template and its tables."""
    for number, (template, items) in enumerate(sorted(groups.items()), 1):
        yield "recipe.yml" if number == 1 else f"recipe-{number}.yml", template, items


def _render(project: Project, path: str, items: dict[str, Item]) -> str:
    template = project.template(path)
    config = project.platform(path).narrow(template.source_config, [item.target.name for item in items.values()])
    # Nothing else is kept: a pipeline name, transformers and reporters belong to the daily run.
    rendered = {"source": {"type": template.source_type, "config": config}, "sink": template.sink}
    header = _HEADER
    if project.config.openmetadata_service:  # it has no sink, and DataHub's source never reads the file
        header, rendered = "# From {template}.\n", {"source": rendered["source"]}
    project.secrets.spare(items)
    return header.format(template=path) + dump_recipe(project.secrets.hidden(without_secrets(rendered)))


def source_settings(run: Run, file: str, template: str, items: dict[str, Item]) -> Json:
    """Return the source's settings from a recipe's file, which is rendered first if it is absent.

    A setting that nobody has edited is taken from the template, which still has any secret that was typed into it.
    """
    project, workspace = run.project, run.services.workspace
    if run.has_rendered:
        return project.template(template).source_config
    text, path = _render(project, template, items), workspace.path / file
    if not path.exists():
        workspace.save(file, text)
    rendered, saved = (parse_template(f"{FOLDER}/{file}", content) for content in (text.encode(), path.read_bytes()))
    project.secrets.learn(expand(saved.document.data))
    is_edited = saved.document.data != rendered.document.data  # checking a recipe compiles every table's patterns
    if is_edited and _destination(project, saved) != _destination(project, rendered):
        message = f"This gives another sink, source type, project, `env`, casing or sharding than {template} does."
        fix = "`publish` would not find the tables. Change the template instead, and run `catalog-sync recipe` again."
        raise ConfigError("recipe", message, fix, Location(saved.path))
    settings: Json = _with_edits(project.template(template).source_config, rendered.source_config, saved.source_config)
    return settings


def _destination(project: Project, recipe: Template) -> object:
    return recipe.sink, recipe.source_type, project.platform_of(recipe).naming_settings


def _with_edits(original: Any, rendered: Any, saved: Any) -> Any:
    """Apply to `original` the differences between `rendered` and `saved`."""
    if not (isinstance(rendered, dict) and isinstance(saved, dict)):
        return saved
    own = original if isinstance(original, dict) else rendered
    kept = {key: item for key, item in own.items() if key in saved or key not in rendered}
    edited = (key for key in saved if key not in rendered or saved[key] != rendered[key])
    return kept | {key: _with_edits(own.get(key), rendered.get(key), saved[key]) for key in edited}
