"""The committed list of violations that a repository still has."""

import json
import posixpath
from dataclasses import replace
from pathlib import Path

from catalog_sync.model.problem import ConfigError, SyncError
from catalog_sync.repo.files import load_schema, read_file, write_atomically
from catalog_sync.rules.ratchet import Baseline
from catalog_sync.yamlio.reader import read_yaml
from catalog_sync.yamlio.shape import check_shape

_TABLE = "(table)"  # no column name holds a bracket
_HEADER = (
    "# Violations that do not fail a build, by rule and table. Written by `catalog-sync validate --update-baseline`.\n"
)


def baseline_path(config_path: str) -> str:
    return posixpath.join(posixpath.dirname(config_path), "catalog-sync-baseline.yml")


def load_baseline(root: Path, path: str) -> Baseline:
    if not (root / path).exists():
        return {}
    try:
        document = read_yaml(path, read_file(root, path))
    except SyncError as error:
        fix = "Mend it, or delete it and run `catalog-sync validate --update-baseline`."
        raise ConfigError.of([replace(problem, fix=fix) for problem in error.problems]) from None
    if problems := check_shape(document, load_schema("baseline")):
        raise ConfigError.of(problems)
    return {
        rule: {table: {"" if name == _TABLE else name for name in columns} for table, columns in tables.items()}
        for rule, tables in document.data["violations"].items()
    }


def save_baseline(root: Path, path: str, baseline: Baseline) -> None:
    """Sorted, with a table to a line, so that two branches that mend different tables merge."""
    lines = []
    for rule, tables in sorted(baseline.items()):
        rows = [
            f"    {_quoted(table)}: {_quoted([name or _TABLE for name in sorted(columns)])}\n"
            for table, columns in sorted(tables.items())
            if columns
        ]
        lines += [f"  {rule}:\n", *rows] if rows else []
    write_atomically(root / path, f"{_HEADER}version: 1\nviolations:{'' if lines else ' {}'}\n{''.join(lines)}")


def _quoted(names: object) -> str:
    return json.dumps(names, ensure_ascii=False)
