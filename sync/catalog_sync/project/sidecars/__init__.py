"""Reads and checks sidecars."""
