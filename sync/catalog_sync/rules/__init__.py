"""Checks sidecars against the rules. Each rule is a function from facts to problems. No I/O."""
