"""The last stage: merges the sidecars into the catalog."""
