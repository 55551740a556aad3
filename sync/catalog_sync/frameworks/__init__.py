"""Asks dbt or Dataform for a project's models. The rest of the program knows only what is in `seam.py`."""
