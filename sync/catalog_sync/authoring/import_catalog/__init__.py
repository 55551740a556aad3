"""Copies what people entered in the catalog into sidecars."""
