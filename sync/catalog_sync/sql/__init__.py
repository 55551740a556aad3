"""Finds the output columns, input tables and lineage of SQL text. No I/O."""
