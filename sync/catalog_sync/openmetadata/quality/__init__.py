"""Data tests as OpenMetadata's test cases."""
