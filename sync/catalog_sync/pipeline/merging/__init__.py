"""Gathers the facts that `deciding.compare` needs about a table, from Git and the catalog."""
