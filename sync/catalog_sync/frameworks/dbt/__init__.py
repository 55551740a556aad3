"""Reads a dbt project, without dbt."""
