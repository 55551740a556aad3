"""Asks dbt for a project's models, and renders their SQL from its manifest."""
