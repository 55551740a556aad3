"""Renders each template, narrowed to its targets, offline."""

from catalog_sync.pipeline.run import Run
from catalog_sync.repo.template import dump_recipe, without_secrets

_HEADER = (
    "# From {template}.\n# `catalog-sync ingest` merges what this finds. `datahub ingest` would store it as it comes.\n"
)


def recipe(run: Run) -> None:
    context = run.context
    with run.stage("recipe"):
        context.workspace.remove("recipe*.yml")
        for number, (path, items) in enumerate(sorted(run.by_template().items()), 1):
            template = context.template(path)
            config = context.platform(path).narrow(template.source_config, [i.target.name for i in items.values()])
            # Nothing else is kept: a pipeline name, transformers and reporters belong to the daily run.
            rendered = {"source": {"type": template.source_type, "config": config}, "sink": template.sink}
            context.secrets.spare(items)
            text = _HEADER.format(template=path) + dump_recipe(context.secrets.hidden(without_secrets(rendered)))
            context.workspace.save("recipe.yml" if number == 1 else f"recipe-{number}.yml", text)
