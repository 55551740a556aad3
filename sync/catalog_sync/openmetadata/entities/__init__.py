"""Translates between OpenMetadata's entities and the values that the rest of the tool uses."""
