"""What the tool is compared with. Each runs as its own process, in the project's folder."""

import os
import re
import sys
from pathlib import Path

import yaml

TEMPLATE = Path("templates/bigquery-recipe.template.yml")


def _sidecars(paths):
    return [Path(path) for path in paths] or sorted(Path("dags").rglob("*.yml"))


def _recipe():
    return yaml.safe_load(os.path.expandvars(TEMPLATE.read_text()))


def _ingest(recipe):
    from datahub.ingestion.run.pipeline import Pipeline

    pipeline = Pipeline.create(recipe, report_to=None, no_progress=True)
    pipeline._warn_old_cli_version = lambda: None  # it would ask outside hosts
    pipeline.run()
    pipeline.raise_from_status()
    return pipeline


def script(*paths):
    """Fill `table_pattern`, run the pipeline, and upsert the described columns under their YAML names."""
    from datahub.emitter.mce_builder import make_dataset_urn
    from datahub.emitter.mcp import MetadataChangeProposalWrapper
    from datahub.metadata import schema_classes as models

    sidecars = [yaml.load(path.read_bytes(), yaml.CSafeLoader) for path in _sidecars(paths)]
    names = [f"my-project.{sidecar['table']['dataset_id']}.{sidecar['table']['name']}" for sidecar in sidecars]
    recipe = _recipe()
    recipe["source"]["config"]["table_pattern"]["allow"] = [f"^{re.escape(name)}$" for name in names]
    graph = _ingest(recipe).graph
    for name, sidecar in zip(names, sidecars, strict=True):
        entries = [
            models.EditableSchemaFieldInfoClass(column["name"], column["description"])
            for column in sidecar["columns"]
            if "description" in column
        ]
        text = models.EditableDatasetPropertiesClass(description=sidecar["table"].get("description"))
        for aspect in (text, models.EditableSchemaMetadataClass(entries)):
            graph.emit(MetadataChangeProposalWrapper(entityUrn=make_dataset_urn("bigquery", name), aspect=aspect))


def csv_enricher(file):
    source = {"type": "csv-enricher", "config": {"filename": file, "write_semantics": "PATCH"}}
    _ingest({"source": source, "sink": _recipe()["sink"]})


def dataset_upsert(file):
    from datahub.cli.specific.dataset_cli import dataset

    dataset(["upsert", "--file", file])


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
