"""The values and errors that every package shares. No I/O."""
