"""Ends the command soon after SIGTERM or Ctrl-C. Only the command does this: `api` leaves its host's signals alone."""

import os
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from catalog_sync.model.problem import Exit, problems_of
from catalog_sync.workspace.folder import Workspace
from catalog_sync.workspace.reading import read_report

_GRACE_SECONDS = 3.5


@contextmanager
def stop_on_signal(workspace: Callable[[], Workspace | None]) -> Iterator[None]:
    """Treat SIGTERM like Ctrl-C, so that the run saves its report. Exit by force if it does not end in time."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    # Python runs a handler only when the main thread leaves C code, but it writes to this socket at once.
    reader, writer = socket.socketpair()
    with writer:
        writer.setblocking(False)
        threading.Thread(target=_watch, args=(reader, workspace), daemon=True).start()
        usual_socket = signal.set_wakeup_fd(writer.fileno())
        usual_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            yield
        finally:
            signal.signal(signal.SIGTERM, usual_handler)
            signal.set_wakeup_fd(usual_socket)


def _watch(reader: socket.socket, workspace: Callable[[], Workspace | None]) -> None:
    with reader:
        if not any(byte[0] in (signal.SIGTERM, signal.SIGINT) for byte in iter(lambda: reader.recv(1), b"")):
            return
    threading.Event().wait(_GRACE_SECONDS)
    # Python would go on to wait for every thread pool, DataHub's too, and each may be waiting for a server.
    try:
        if opened := workspace():
            _close_report(opened)
    finally:
        os._exit(Exit.INTERRUPTED)


def _close_report(workspace: Workspace) -> None:
    """Mark the saved report as stopped, if the run did not get that far."""
    report = read_report(workspace.report_file)
    if running := [stage for stage, status in report.stages.items() if status == "running"]:
        report.stages |= dict.fromkeys(running, "failed")
        report.problems += [replace(problem, stage=running[0]) for problem in problems_of(KeyboardInterrupt())]
        report.settle()
        workspace.save_report(report)
