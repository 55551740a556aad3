"""The rule `breaking-change`."""
