"""Renders Jinja in a sandbox with limits, with Airflow's values, and fills in placeholders."""
