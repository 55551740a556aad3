"""Catalog as code for BigQuery and DataHub."""
