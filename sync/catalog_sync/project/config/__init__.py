"""Reads `datasets.yml`."""
