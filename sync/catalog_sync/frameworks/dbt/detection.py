"""Tells which dbt project a SQL file is a model of, if any."""

from __future__ import annotations

import posixpath
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from catalog_sync.templates.bounded import TemplateRunner

if TYPE_CHECKING:
    from catalog_sync.frameworks.dbt.models import DbtModels


class DbtProjects:
    def __init__(self, root: Path, limits: TemplateRunner) -> None:
        self._root, self._limits = root, limits
        self._around = cache(self._find)

    def of(self, path: str) -> DbtModels | None:
        """Raise `NotUnderstood` if the project's dbt_project.yml cannot be read."""
        models = self._around(posixpath.dirname(path))
        return models if models and models.has(path) else None

    def _find(self, folder: str) -> DbtModels | None:
        if not (self._root / folder / "dbt_project.yml").is_file():
            return self._around(posixpath.dirname(folder)) if folder else None
        from catalog_sync.frameworks.dbt.models import DbtModels  # Jinja takes long to import

        return DbtModels(self._root, folder or ".", self._limits)
