"""Defines what each command gives back."""
