"""GitHub Actions and Slack. All but `job` need only the standard library, so a failed install can be reported."""
