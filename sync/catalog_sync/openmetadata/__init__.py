"""OpenMetadata as a catalog. Only here are its entities, full names and REST API known."""
