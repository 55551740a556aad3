"""Lets the work on one model wait for the work on another, along a chain of any length."""

from collections.abc import Callable
from contextlib import suppress

_MAX_DEPTH = 20  # models on Python's stack at once


class _TooDeep(BaseException):
    """Unwinds the stack. It is no `Exception`, so that nothing on its way takes it for a failure."""


class Nesting:
    """Work that is nested too deeply is broken off, and begun again from an empty stack, the innermost first."""

    def __init__(self) -> None:
        self._begun: list[tuple[str, Callable[[], None]]] = []  # the innermost last
        self._paths: set[str] = set()
        self._broken_off = 0

    def __contains__(self, path: str) -> bool:
        """Tell whether the work on a model has begun and has not ended."""
        return path in self._paths

    def run(self, path: str, work: Callable[[], None]) -> None:
        """`work` must keep its own result, so that whatever waits for it finds that when it is begun again."""
        self._begun.append((path, work))
        self._paths.add(path)
        if len(self._begun) > 1:
            if len(self._begun) - self._broken_off > _MAX_DEPTH:
                raise _TooDeep
            self._finish_innermost()
            return
        try:
            while self._begun:
                self._broken_off = len(self._begun) - 1
                with suppress(_TooDeep):
                    self._finish_innermost()
        finally:
            self._begun.clear()
            self._paths.clear()

    def _finish_innermost(self) -> None:
        _, work = self._begun[-1]
        try:
            work()
        except Exception:
            self._paths.discard(self._begun.pop()[0])
            raise
        self._paths.discard(self._begun.pop()[0])
