"""The embedded warehouse: a stand-in for BigQuery, for trying and testing."""
