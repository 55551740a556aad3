"""Finds the SQL comments that describe a model's columns."""
