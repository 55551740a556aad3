"""Runs workflows under the real act, with the real Gitea in the place of GitHub."""
