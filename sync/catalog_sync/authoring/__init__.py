"""Writes sidecars and `datasets.yml`, for `init`, `draft` and `import`."""
