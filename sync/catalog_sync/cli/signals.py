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
def stop_on_signal(get_workspace: Callable[[], Workspace | None]) -> Iterator[None]:
    """Treat SIGTERM like Ctrl-C, so that the run saves its report. Exit by force if it does not end in time."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    # Python runs a handler only when the main thread leaves C code, but it writes to this socket at once.
    reader, writer = socket.socketpair()
    with writer:
        writer.setblocking(False)
        threading.Thread(target=_exit_after_signal, args=(reader, get_workspace), daemon=True).start()
        previous_socket = signal.set_wakeup_fd(writer.fileno())
        previous_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            yield
        finally:
            signal.signal(signal.SIGTERM, previous_handler)
            signal.set_wakeup_fd(previous_socket)


def _exit_after_signal(reader: socket.socket, get_workspace: Callable[[], Workspace | None]) -> None:
    with reader:
        if not _wait_for_signal(reader):
            return
    threading.Event().wait(_GRACE_SECONDS)
    # Python would go on to wait for every thread pool, DataHub's too, and each may be waiting for a server.
    try:
        if workspace := get_workspace():
            _mark_interrupted(workspace)
    finally:
        os._exit(Exit.INTERRUPTED)


def _wait_for_signal(reader: socket.socket) -> bool:
    """Wait for SIGTERM or Ctrl-C. Return False if the command ends first, which closes the socket."""
    while signal_number := reader.recv(1):
        if signal_number[0] in (signal.SIGTERM, signal.SIGINT):
            return True
    return False


def _mark_interrupted(workspace: Workspace) -> None:
    """Mark the saved report as stopped, if the run did not get that far."""
    report = read_report(workspace.report_file)
    if running := [stage for stage, status in report.stages.items() if status == "running"]:
        report.stages |= dict.fromkeys(running, "failed")
        report.problems += [replace(problem, stage=running[0]) for problem in problems_of(KeyboardInterrupt())]
        report.settle()
        workspace.save_report(report)
