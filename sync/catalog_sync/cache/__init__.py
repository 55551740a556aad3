"""Keeps the results of work between runs. It only saves time, so no result may depend on it."""
