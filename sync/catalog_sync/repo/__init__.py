"""The repository: YAML, configuration, sidecars and Git."""
