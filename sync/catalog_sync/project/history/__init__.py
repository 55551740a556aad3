"""Reads the project as Git has it, now and in earlier commits."""
