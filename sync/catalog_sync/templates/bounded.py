"""Runs template code in a separate process, which has limits on its time and memory.

The limits cannot be set on this process, which may be an Airflow worker. Such a worker may be daemonic, and then
`multiprocessing` refuses to start a child. Requests are pickled. Answers are JSON, in which a value cannot be small
on the way and huge on arrival.
"""

import atexit
import faulthandler
import gc
import json
import os
import pickle
import signal
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from catalog_sync.model.not_understood import NotUnderstood

MEGABYTES = 400
# The processor time that a template gets, by how many have gone over a limit before it.
SECONDS = (3.0,) * 3 + (0.3,) * 17
_MAX_CALL_BYTES = 1_000_000
_TOO_MUCH = "have a template that goes over the limits"


def _worker_command() -> list[str]:
    """Return the command that calls `serve`, with this process's import path and not the current folder."""
    start = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"
    return [sys.executable, "-c", start, *map(str, sys.path)]


def has_jinja(text: str) -> bool:
    return "{{" in text or "{%" in text or "{#" in text


class OverLimit(NotUnderstood):
    """The template went over a limit, or uses text that cannot be read."""


class TemplateRunner:
    """Runs templates within the limits. Use one for a whole run, since it counts the templates that went over."""

    def __init__(self) -> None:
        self._overruns = 0
        self.renderings: defaultdict[str, dict[str, Any]] = defaultdict(dict)  # by settings, then by template

    def run(self, function: Callable[..., Any], *arguments: Any, **callbacks: Callable[..., Any]) -> Any:
        """Call `function(*arguments, **callbacks)` in a worker process. The callbacks run in this process."""
        if self._overruns >= len(SECONDS):
            reason = f"its template was not rendered, since {len(SECONDS)} others went over the limits"
            raise OverLimit(reason, "were not rendered, since too many other templates went over the limits")
        seconds = SECONDS[self._overruns]
        worker = _idle_worker() or _Worker()
        try:
            answer = worker.run((seconds, function, arguments, list(callbacks)), callbacks)
        except (EOFError, BrokenPipeError):
            worker.stop()
            self._overruns += 1
            reason = f"its template takes over {seconds:g} seconds or {MEGABYTES} MB to render"
            raise OverLimit(reason, _TOO_MUCH) from None
        except BaseException:
            worker.stop()
            raise
        _idle[os.getpid()].append(worker)
        if isinstance(answer, NotUnderstood):
            raise answer
        return answer


class _Worker:
    def __init__(self) -> None:
        environment = {**os.environ, "TZ": "UTC0"}  # so that no template depends on this machine's time zone
        self.process: Any
        self.process = subprocess.Popen(
            _worker_command(),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=environment,
        )
        lines = iter(self.process.stdout.readline, b"")
        if b'["ready", null]\n' not in lines:  # Python may print other lines as it starts
            self.stop()
            raise OSError(f"{sys.executable} could not be started to render templates.")

    def run(self, request: Any, callbacks: Mapping[str, Callable[..., Any]]) -> Any:
        """Return the request's result, or the `NotUnderstood` error that it ended with."""
        failure = None
        while True:
            self.process.stdin.write(pickle.dumps(request))
            self.process.stdin.flush()
            line = self.process.stdout.readline()
            if not line.endswith(b"\n"):
                raise EOFError
            kind, value = json.loads(line)
            if kind == "result":
                return value
            if kind == "reason":
                return failure or NotUnderstood(*value)
            request = []  # an empty reply tells the worker that the callback failed
            try:
                name, *arguments = value
                request.append(callbacks[name](*arguments))
            except NotUnderstood as error:
                failure = error
            except Exception as error:  # the template chose the arguments
                failure = NotUnderstood(f"its template fails ({type(error).__name__})", "have a template that fails")

    def stop(self) -> None:
        self.process.kill()
        self.process.communicate()


# Keyed by process id, since a forked process must not use its parent's workers. Concurrent renders take one each.
_idle: defaultdict[int, list[_Worker]] = defaultdict(list)


def _idle_worker() -> _Worker | None:
    while True:
        try:
            worker = _idle[os.getpid()].pop()
        except IndexError:
            return None
        if worker.process.poll() is None:
            return worker
        worker.stop()


@atexit.register
def _stop_workers() -> None:
    while worker := _idle_worker():
        worker.stop()


def serve() -> None:
    """Answer requests in the worker process. It ends when it goes over a limit, or when its input is closed."""
    if sys.platform == "linux":  # no other system enforces it
        import resource

        with suppress(ValueError):  # a lower limit is set already
            resource.setrlimit(resource.RLIMIT_AS, (MEGABYTES * 10**6,) * 2)
    _answer("ready", None)
    while True:
        seconds, function, arguments, names = pickle.load(sys.stdin.buffer)
        _end_after(seconds)
        try:
            _answer("result", function(*arguments, **{name: partial(_call_back, name) for name in names}))
        except NotUnderstood as error:
            _answer("reason", [str(error)[:1000], error.cause[:1000], error.needs])
        _end_after(0)
        gc.collect()  # one template's garbage must not count against the next
        gc.freeze()  # which keeps the next collection short


def _end_after(seconds: float) -> None:
    """End the process after this time, or never for zero. Python code could not interrupt one long multiplication."""
    if sys.platform != "win32":
        signal.signal(signal.SIGPROF, signal.SIG_DFL)
        signal.setitimer(signal.ITIMER_PROF, seconds)
    elif seconds:
        faulthandler.dump_traceback_later(seconds, exit=True)
    else:
        faulthandler.cancel_dump_traceback_later()


@contextmanager
def untimed() -> Iterator[None]:
    """Keep work that is not the template's own, such as an import, from counting against its processor time."""
    if sys.platform == "win32":  # its timer cannot be paused
        yield
        return
    seconds_left, interval = signal.setitimer(signal.ITIMER_PROF, 0)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, seconds_left, interval)


def _answer(kind: str, value: Any) -> None:
    sys.stdout.buffer.write(f"{json.dumps([kind, value])}\n".encode())
    sys.stdout.buffer.flush()


def _call_back(*call: Any) -> Any:
    if len(json.dumps(call)) > _MAX_CALL_BYTES:
        raise NotUnderstood("its template makes too large a value", _TOO_MUCH)
    _answer("call", call)
    if not (reply := pickle.load(sys.stdin.buffer)):
        raise NotUnderstood  # the other process has the reason
    return reply[0]
