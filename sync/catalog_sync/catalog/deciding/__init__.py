"""Decides changes from what Git wants, what it wanted before, and what is stored. No I/O."""
