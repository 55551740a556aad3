"""The four stages. Each takes a run, and records in its report whatever goes wrong."""
