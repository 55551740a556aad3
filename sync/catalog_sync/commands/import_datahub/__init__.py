"""The `import datahub` command."""
