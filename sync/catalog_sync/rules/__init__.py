"""Facts in, problems out: a function per rule. No I/O."""
