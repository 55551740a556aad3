"""Saves a run's files in `.catalog-sync/`, and reads them back in every released format."""
