"""Runs the four stages. Start reading at `run.py`."""
