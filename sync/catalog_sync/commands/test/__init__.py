"""The `test` command."""
