"""Reads and writes the baseline: the committed list of violations that do not fail a build."""

import posixpath
from dataclasses import replace
from pathlib import Path

from catalog_sync.model.problem import ConfigError, SyncError
from catalog_sync.project.files import read_file, write_atomically
from catalog_sync.project.sidecars.schemas import load_schema
from catalog_sync.rules.ratchet import Baseline
from catalog_sync.yamlio.reader import read_yaml
from catalog_sync.yamlio.shape import check_shape

_TABLE = "(table)"  # no column name holds a bracket
_HEADER = "# Violations that do not fail a build, by rule and table. Written by `{}`.\n"
_UPDATE = "catalog-sync validate --update-baseline"


def baseline_path(config_path: str) -> str:
    return posixpath.join(posixpath.dirname(config_path), "catalog-sync-baseline.yml")


def load_baseline(root: Path, path: str) -> Baseline:
    if not (root / path).exists():
        return {}
    try:
        document = read_yaml(path, read_file(root, path))
    except SyncError as error:
        fix = f"Fix the file, or delete it and run `{_UPDATE}`."
        raise ConfigError.of([replace(problem, fix=fix) for problem in error.problems]) from None
    if problems := check_shape(document, load_schema("baseline")):
        raise ConfigError.of(problems)
    baseline: dict[str, dict[str, set[str]]] = {}
    for rule, tables in document.data["violations"].items():
        baseline[rule] = {}
        for table, columns in tables.items():
            baseline[rule][table] = {"" if name == _TABLE else name for name in columns}
    return baseline


def save_baseline(root: Path, path: str, baseline: Baseline) -> None:
    """Write one sorted line for each table, so that two branches that fix different tables merge cleanly."""
    from catalog_sync.yamlio.writer import Inline, dump  # a plain `validate` does not need ruamel.yaml

    violations: dict[str, dict[Inline, Inline]] = {}
    for rule, tables in sorted(baseline.items()):
        for table in sorted(tables):
            if names := [name or _TABLE for name in sorted(tables[table])]:
                violations.setdefault(rule, {})[Inline(table, '"')] = Inline(names, '"')
    write_atomically(root / path, _HEADER.format(_UPDATE) + dump({"version": 1, "violations": violations}))
