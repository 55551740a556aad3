"""Runs in the environment that has ZetaSQL, and imports nothing of the product."""
