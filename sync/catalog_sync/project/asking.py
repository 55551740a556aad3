"""Puts a question to dbt or Dataform, with what datasets.yml says of the project."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from catalog_sync.cache.store import Cache
from catalog_sync.frameworks.seam import Answer, Request
from catalog_sync.model.progress import Progress
from catalog_sync.model.secrets import Secrets
from catalog_sync.model.warehouse import Platform
from catalog_sync.project.frameworks import FrameworkProject
from catalog_sync.project.recipe_template import expand


@dataclass(frozen=True)
class Asker:
    root: Path
    platform_of: Callable[[str], Platform]
    secrets: Secrets
    progress: Progress
    cache: Cache

    def request(self, project: FrameworkProject, copy: Path | None = None) -> Request:
        directory, root = project.directory, copy or self.root
        platform, defaults = self.platform_of(directory.template), directory.defaults.name
        only_project = platform.projects[0] if len(platform.projects) == 1 else ""
        return Request(
            root,
            project.folder,
            root / directory.manifest if directory.manifest else None,
            defaults.project or only_project,
            defaults.dataset,
            platform.dialect,
            expand(directory.sql),
            self.secrets.is_in,
            self.cache,
        )

    def ask(self, project: FrameworkProject, copy: Path | None = None) -> Answer:
        """Ask about the checked-out files, or about a copy of an earlier commit."""
        request = self.request(project, copy)
        if request.manifest:
            return project.framework.ask(request)
        done = self.progress(f"Asking {project.framework.name} for the {'earlier ' if copy else ''}models", 1)
        answer = project.framework.ask(request)
        done()
        return answer
