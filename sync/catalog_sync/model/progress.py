"""How long work tells of its progress."""

from collections.abc import Callable

# Announces a piece of work and its number of steps, and returns what to call after each.
Progress = Callable[[str, int], Callable[[], None]]


def no_progress(label: str, total: int) -> Callable[[], None]:
    return lambda: None
