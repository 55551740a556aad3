"""Runs DataHub's source for some tables, and merges its records into the catalog."""
