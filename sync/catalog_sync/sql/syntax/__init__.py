"""Prepares SQL text for sqlglot: splits scripts, and rewrites the syntax that it cannot parse."""
