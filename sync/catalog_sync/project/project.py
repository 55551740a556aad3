"""A project's files and history, each read when it is first needed. Nothing here goes online."""

from collections.abc import Callable
from functools import cache, cached_property, partial
from pathlib import Path

from catalog_sync.cache.keys import digest_of
from catalog_sync.cache.store import Cache
from catalog_sync.git.commands import Git
from catalog_sync.model.change import Json
from catalog_sync.model.problem import Problem, SyncError, has_errors
from catalog_sync.model.progress import Progress, no_progress
from catalog_sync.model.secrets import Secrets, is_secret_variable
from catalog_sync.model.table import Table
from catalog_sync.model.warehouse import Platform
from catalog_sync.project.asking import Asker
from catalog_sync.project.config.file import Config, find_config, parse_config
from catalog_sync.project.config.variables import secret_variables
from catalog_sync.project.discovery import listed_files
from catalog_sync.project.earlier import EarlierFrameworks
from catalog_sync.project.files import read_file
from catalog_sync.project.frameworks import Frameworks, find_projects
from catalog_sync.project.history.branch import History
from catalog_sync.project.history.commit import EarlierTables
from catalog_sync.project.history.working_copy import WorkingCopy
from catalog_sync.project.recipe_template import Template, expand, load_template, parse_template
from catalog_sync.project.shared_text import SharedText, markdown_files
from catalog_sync.project.sidecars.reading import load_sidecar, load_unchecked
from catalog_sync.yamlio.reader import Document

# Takes a recipe's source type, its settings, and its file.
FindPlatform = Callable[[str, Json, Document], Platform]


class Project:
    def __init__(
        self,
        start: Path,
        secrets: Secrets,
        find_platform: FindPlatform,
        progress: Progress = no_progress,
        saved: Cache | None = None,
    ) -> None:
        self.root, self.config_path = find_config(start.resolve())
        self.secrets = secrets
        self.cache = saved or Cache()
        self._find_platform = find_platform
        self.template = cache(self._template)
        self.platform = cache(lambda path: self.platform_of(self.template(path)))
        self.line_times = cache(Git(self.root).line_times)
        self.working_copy = WorkingCopy(self.root)
        self.asker = Asker(self.root, self.platform, secrets, progress, self.cache)
        self.frameworks_at = cache(self._frameworks_at)

    @cached_property
    def config(self) -> Config:
        return parse_config(self.root, self.config_path, self._config_content)

    @cached_property
    def _config_content(self) -> bytes:
        return read_file(self.root, self.config_path)

    @cached_property
    def config_digest(self) -> str:
        """Tells this `config` from any other, for the cache's keys."""
        places = [(directory.path, directory.template) for directory in self.config.directories]
        return digest_of(self.config_path, self._config_content, places)

    @cached_property
    def templates(self) -> list[str]:
        return list(dict.fromkeys(directory.template for directory in self.config.directories))

    @cached_property
    def shared_text(self) -> SharedText:
        return SharedText(self.config.docs, partial(markdown_files, self.root))

    @cached_property
    def history(self) -> History:
        return History(self.root, self.working_copy)

    @cached_property
    def earlier_tables(self) -> EarlierTables:
        return EarlierTables(self.root, self.history.blobs, self.history.config_at)

    @cached_property
    def files(self) -> set[str]:
        """Those in the listed directories."""
        return listed_files(self.root, self.config)

    @cached_property
    def frameworks(self) -> Frameworks:
        projects = find_projects(self.root, self.config, self.files)
        return Frameworks(projects, self.config, self.platform, self.asker.ask)

    def leave_out_frameworks(self) -> None:
        """Go by the files alone, and ask neither dbt nor Dataform. Call this before any model is looked up."""
        self.frameworks = Frameworks([], self.config, self.platform, self.asker.ask)

    def _frameworks_at(self, commit: str) -> Frameworks:
        config = self.history.config_at(commit) if self.frameworks.projects else None
        return EarlierFrameworks(self.asker, self.frameworks, commit, config or self.config)

    def sidecar(self, path: str, content: bytes | None = None) -> tuple[Table | None, list[Problem]]:
        """Read and check a model's sidecar, with its defaults, its shared text, and what dbt or Dataform says.

        For a model that only such a tool describes, `path` is its key.
        """
        if path in self.frameworks.models:
            return self.frameworks.table(path, None, None)
        defaults = self._defaults(path)
        if content is None:
            content = read_file(self.root, path)
        table, problems = load_sidecar(path, content, defaults, self.shared_text.expand)
        table, more = self.frameworks.table(path, table, defaults)
        return table, [*problems, *more]

    def unchecked_sidecar(self, path: str) -> Table | None:
        """Like `sidecar`, but with no checks and no shared text."""
        defaults = self._defaults(path)
        table = None if path in self.frameworks.models else load_unchecked(path, read_file(self.root, path), defaults)
        return self.frameworks.table(path, table, defaults)[0]

    def _defaults(self, path: str) -> Table | None:
        directory = self.config.directory_of(path)
        return directory.defaults_for(path) if directory else None

    def valid_sidecar(self, path: str, content: bytes | None = None) -> Table:
        """Like `sidecar`, but raise if it has an error."""
        table, problems = self.sidecar(path, content)
        if table is None or has_errors(problems):
            raise SyncError.of(problems)
        return table

    def _template(self, path: str) -> Template:
        template = load_template(self.root, path)
        self.secrets.learn(expand(template.document.data))
        # Only the template tells that a variable with a harmless name holds a secret.
        names = {name for name in secret_variables(template.document.data) if not is_secret_variable(name)}
        if names:  # both files are parsed again, only to refuse those variables where they do not belong
            parse_template(path, read_file(self.root, path), names.__contains__)
            parse_config(self.root, self.config_path, read_file(self.root, self.config_path), names.__contains__)
        return template

    def platform_of(self, template: Template) -> Platform:
        return self._find_platform(template.source_type, expand(template.source_config), template.document)

    def named_platform(self, path: str) -> Platform:
        """Like `platform`, but raise if a variable that decides the tables' ids is not set."""
        template, platform = self.template(path), self.platform(path)
        template.require({key: template.source_config[key] for key in platform.naming_settings}, "source")
        return platform
