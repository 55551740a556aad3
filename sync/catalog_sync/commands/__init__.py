"""A module per verb that is not a stage. Each returns a value, and never prints or exits."""
