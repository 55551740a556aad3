"""Decides changes from what Git wants, what was last published, and what is stored. No I/O."""
