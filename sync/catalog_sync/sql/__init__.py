"""SQL text in; output columns, inputs and lineage out. No I/O."""
