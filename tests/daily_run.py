"""DataHub's own ingestion, as a team runs it every day."""

from datahub.configuration.config_loader import load_config_file
from datahub.ingestion.run.pipeline import Pipeline


def datahub_ingest(path):
    """What `datahub ingest -c` does, without its version check."""
    pipeline = Pipeline.create(load_config_file(path), no_progress=True)
    pipeline._warn_old_cli_version = lambda: None
    pipeline.run()
    return pipeline
