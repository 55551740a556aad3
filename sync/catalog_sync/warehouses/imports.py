"""Imports the large libraries that reach a warehouse, and keeps Python's garbage collector away from them."""

import gc
from functools import cache
from importlib import import_module
from threading import Event
from types import ModuleType

# Set by the command. A program that calls `api` manages its own memory.
OWNS_PROCESS = Event()


@cache
def import_large(name: str) -> ModuleType:
    """Import a module for good. Searching the SDK's objects for cycles would take a second, most of it at exit."""
    module = import_module(name)
    if OWNS_PROCESS.is_set():
        gc.freeze()
    return module
