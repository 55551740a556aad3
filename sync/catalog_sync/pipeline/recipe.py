"""The second stage: renders each template, narrowed to its targets, offline."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from catalog_sync.cache.keys import digest_of
from catalog_sync.model.change import Json
from catalog_sync.model.problem import ConfigError, Location
from catalog_sync.model.table import Target
from catalog_sync.pipeline.destination import Destination, Destinations
from catalog_sync.pipeline.naming import name_tasks
from catalog_sync.pipeline.task import Batch, Stage, Task
from catalog_sync.project.project import Project
from catalog_sync.project.recipe_template import Template, dump_recipe, expand, parse_template, without_secrets
from catalog_sync.workspace.folder import FOLDER, Workspace

RECIPE_FILES = "recipe*.yml"
_HEADER = (
    "# From {template}.\n# `catalog-sync ingest` merges what this finds. `datahub ingest` would store it as it comes.\n"
)


@dataclass(frozen=True)
class Recipe:
    """Some tables, and the settings of the source that ingests them."""

    destination: Destination
    tasks: Sequence[Task]
    source_settings: Json


def render(batch: Batch, destinations: Destinations, workspace: Workspace) -> Stage[list[Recipe]]:
    """Save a recipe for each template. Those that the last batch leaves are for the whole run."""
    workspace.remove(RECIPE_FILES)
    tasks = yield from name_tasks(batch.tasks, destinations)
    targets = destinations.group([*batch.earlier_targets, *(task.target for task in tasks)])
    for file, destination in _files(list(targets)):
        workspace.save(file, _text(destination, targets[destination]))
    groups = destinations.group(tasks)
    return [
        Recipe(destination, groups[destination], destination.project.template(destination.template).source_config)
        for _, destination in _files(list(groups))
    ]


def read_recipes(tasks: Sequence[Task], destinations: Destinations, workspace: Workspace) -> list[Recipe]:
    """Read the recipes that an earlier command saved, which people may have edited. Render any that is absent."""
    groups, recipes = destinations.group(tasks), []
    for file, destination in _files(list(groups)):
        rendered = _text(destination, [task.target for task in groups[destination]])
        if not (workspace.path / file).exists():
            workspace.save(file, rendered)
        settings = _edited_settings(destination, f"{FOLDER}/{file}", rendered, (workspace.path / file).read_bytes())
        recipes.append(Recipe(destination, groups[destination], settings))
    return recipes


def _files(destinations: list[Destination]) -> Iterator[tuple[str, Destination]]:
    """Yield each destination with the name of its recipe's file."""
    for number, destination in enumerate(sorted(destinations, key=lambda destination: destination.template), 1):
        yield "recipe.yml" if number == 1 else f"recipe-{number}.yml", destination


def _text(destination: Destination, targets: list[Target]) -> str:
    project = destination.project
    template = project.template(destination.template)
    config = destination.platform.narrow(template.source_config, [target.name for target in targets])
    # Nothing else is kept: a pipeline name, transformers and reporters belong to the daily run.
    recipe = {"source": {"type": template.source_type, "config": config}, "sink": template.sink}
    header = _HEADER
    if project.config.openmetadata_service:  # it has no sink, and DataHub's source never reads the file
        header = "# From {template}.\n"
        del recipe["sink"]
    project.secrets.spare(target.urn for target in targets)
    recipe = project.secrets.hidden(without_secrets(recipe))
    text = project.cache.remembered(digest_of("recipe", recipe), str, lambda: dump_recipe(recipe))
    return header.format(template=destination.template) + text


def _edited_settings(destination: Destination, path: str, rendered_text: str, saved_text: bytes) -> Json:
    """Return the source's settings from a recipe's file.

    A setting that nobody has edited is taken from the template, which still has any secret that was typed into it.
    """
    project, template = destination.project, destination.template
    rendered, saved = parse_template(path, rendered_text.encode()), parse_template(path, saved_text)
    project.secrets.learn(expand(saved.document.data))
    is_edited = saved.document.data != rendered.document.data  # checking a recipe compiles every table's patterns
    if is_edited and _where_it_leads(project, saved) != _where_it_leads(project, rendered):
        message = f"This gives another sink, source type, project, `env`, casing or sharding than {template} does."
        fix = "`publish` would not find the tables. Change the template instead, and run `catalog-sync recipe` again."
        raise ConfigError("recipe", message, fix, Location(saved.path))
    settings: Json = _with_edits(project.template(template).source_config, rendered.source_config, saved.source_config)
    return settings


def _where_it_leads(project: Project, recipe: Template) -> object:
    return recipe.sink, recipe.source_type, project.platform_of(recipe).naming_settings


def _with_edits(original: Any, rendered: Any, saved: Any) -> Any:
    """Apply to `original` the differences between `rendered` and `saved`."""
    if not (isinstance(rendered, dict) and isinstance(saved, dict)):
        return saved
    if not isinstance(original, dict):
        original = rendered
    settings = {key: value for key, value in original.items() if key in saved or key not in rendered}
    for key, value in saved.items():
        if key not in rendered or value != rendered[key]:
            settings[key] = _with_edits(original.get(key), rendered.get(key), value)
    return settings
