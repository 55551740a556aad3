"""Finds what these tests need. `.ci/run` installs it all, and then requires it."""

import os
import shutil

import pytest

from project import CHECKOUT


def program(name):
    return shutil.which(name) or _missing(f"{name} is not installed. conda-forge has it.")


def wheels(name):
    folder = CHECKOUT / ".venv/wheels" / name
    return folder if (folder / ".downloaded").exists() else _missing("There is nothing to install. Run `make wheels`.")


def _missing(reason):
    (pytest.fail if os.getenv("REQUIRE_WORKFLOWS") else pytest.skip)(reason)
