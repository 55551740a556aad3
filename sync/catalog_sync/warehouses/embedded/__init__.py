"""Provides the embedded warehouse, which stands in for BigQuery in trials and tests."""
