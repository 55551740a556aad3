"""Reads the models of tools that build tables, such as dbt."""
