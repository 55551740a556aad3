"""Reads a run's saved files, in every format that a release has written."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from catalog_sync.model.problem import ConfigError, Edit
from catalog_sync.model.results.report import REPORT_VERSION, Report
from catalog_sync.model.table import Target
from catalog_sync.workspace.folder import START_OVER

_Value = TypeVar("_Value")


class _Header(msgspec.Struct):
    version: int = REPORT_VERSION


def read_report(file: Path) -> Report:
    content = _read(file)
    if _convert(file, content, _Header).version > REPORT_VERSION:
        raise ConfigError("stage-order", f"{file.name} was written by a later release.", "Upgrade catalog-sync.")
    report = _convert(file, content, Report)
    if "breaking" not in content:  # the first release did not save whose value a change takes away
        for table in report.tables:
            table.changes = [
                replace(change, edit=Edit()) if change.destructive and change.stage != "ingest" else change
                for change in table.changes
            ]
    return report


def read_targets(file: Path) -> list[Target]:
    return _convert(file, _read(file), list[Target])


def _read(file: Path) -> Any:
    try:
        return json.loads(file.read_bytes())  # msgspec's own parser refuses the lone surrogates of some file names
    except FileNotFoundError:
        raise ConfigError("stage-order", f"There is no {file.parent.name}/{file.name}.", START_OVER) from None
    except ValueError as error:
        raise _damaged(file, error) from None


def _convert(file: Path, content: Any, kind: type[_Value]) -> _Value:
    """Build a value of this type. Keys that only a later release knows are passed over."""
    try:
        return msgspec.convert(content, kind)
    except msgspec.ValidationError as error:
        raise _damaged(file, error) from None


def _damaged(file: Path, error: Exception) -> ConfigError:
    return ConfigError("stage-order", f"{file.name} is damaged: {error}.", START_OVER)
