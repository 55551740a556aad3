"""The `impact` command."""
