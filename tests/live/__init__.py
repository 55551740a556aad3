"""The contract tests against a real catalog. Only `make test-live` runs them."""
