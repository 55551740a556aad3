"""Adds to a run's report what its change means for others: impact, breaks and coverage."""
