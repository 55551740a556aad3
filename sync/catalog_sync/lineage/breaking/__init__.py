"""Finds what a change takes away from the things that still read it."""
