"""Runs Git's commands, and copies an earlier commit."""
