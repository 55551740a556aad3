"""Desired and stored state in, changes and writes out. No I/O."""
