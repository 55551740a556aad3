"""Decides which models a run looks at, and why."""
