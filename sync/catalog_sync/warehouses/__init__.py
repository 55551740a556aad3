"""BigQuery, PostgreSQL, MySQL, and the embedded warehouse."""
