"""Stores the warehouse's tables in OpenMetadata."""
