"""Finds the descriptions whose formulas have changed: in one change, or at any time since they were written."""
