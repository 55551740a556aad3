"""GitHub Actions and Slack. To report a failed install, `setup_failed` must import only the standard library."""
