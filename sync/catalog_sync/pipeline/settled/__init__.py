"""Lets a catch-up leave out the tables that are known to need nothing."""
