"""Asks Dataform for a project's models."""
