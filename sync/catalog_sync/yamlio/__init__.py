"""Reads YAML with positions, and writes and edits it. No I/O."""
