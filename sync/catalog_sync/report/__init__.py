"""Formats results as text for the terminal, GitHub and Slack. No I/O."""
