"""Supports the databases that DataHub reads through SQLAlchemy."""
