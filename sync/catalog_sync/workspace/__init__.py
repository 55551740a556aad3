"""Saves a run's files in `.catalog-sync/`, reads them back in every released format, and holds its overflow."""
