"""Imports the large libraries that reach a warehouse, and keeps Python's garbage collector away from them."""

import gc
from functools import cache
from importlib import import_module
from threading import Event
from types import ModuleType

# Set by the command. A program that calls `api` manages its own memory.
OWNS_PROCESS = Event()
# A run makes millions of small values, so the default looks for cycles too often. But each model's syntax tree is a
# cycle that lives long, and only a full collection frees it. With the zeros, every third collection may be a full one.
GC_THRESHOLDS = 500_000, 0, 0


@cache
def import_large(name: str) -> ModuleType:
    """Import a module for good. Searching the SDK's objects for cycles would take a second, most of it at exit."""
    if OWNS_PROCESS.is_set():
        gc.collect()  # garbage that is frozen would never be freed
    module = import_module(name)
    if OWNS_PROCESS.is_set():
        gc.freeze()
    return module
