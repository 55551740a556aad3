"""Reads a project: its configuration, sidecars and recipes, and finds its models."""
