"""Opens a project for a command. Only the entry points hold the result, and they pass on the parts that are needed."""

import os
import time
from contextlib import ExitStack
from pathlib import Path

from catalog_sync.cache.store import OFF_VARIABLE, Cache, cache_folder
from catalog_sync.lineage.graph import Graph
from catalog_sync.lineage.snapshot import SOURCE_SUFFIXES
from catalog_sync.model.change import Json
from catalog_sync.model.codec import to_bool
from catalog_sync.model.progress import Progress, no_progress
from catalog_sync.model.results.report import Mode, Report, new_run_id
from catalog_sync.model.secrets import Secrets
from catalog_sync.model.warehouse import Platform
from catalog_sync.pipeline.connections import Connections
from catalog_sync.pipeline.destination import Destinations
from catalog_sync.pipeline.log import Log
from catalog_sync.pipeline.writes import Writes
from catalog_sync.project.files import has_changed_since
from catalog_sync.project.inventory import Inventory
from catalog_sync.project.project import Project
from catalog_sync.workspace.folder import Workspace
from catalog_sync.yamlio.reader import Document


class OpenProject(ExitStack):
    def __init__(
        self,
        start: Path,
        local: bool = False,
        progress: Progress | None = None,
        workspace: Path | None = None,
        secrets: Secrets | None = None,
        uses_cache: bool = True,
    ) -> None:
        super().__init__()
        self._opened_at = time.time()
        self.secrets = secrets or Secrets(os.environ)
        self.progress: Progress = progress or no_progress
        uses_cache = uses_cache and not to_bool(os.getenv(OFF_VARIABLE))
        cache = Cache(cache_folder() if uses_cache else None, self.secrets.is_in_bytes, self._files_have_changed)
        self.callback(cache.close)
        self.project = Project(start, self.secrets, self._find_platform, self.progress, cache)
        self.callback(self.project.history.blobs.close)
        self.inventory = Inventory(self.project)
        self.graph = Graph(self.inventory)
        self.workspace = Workspace(self.project.root, self.secrets, workspace)
        self.connections = self.enter_context(Connections(self.graph, self.workspace, local))
        self.destinations = Destinations(self.connections)  # for reading

    def _files_have_changed(self) -> bool:
        sources = (path for path in self.project.files if path.lower().endswith(SOURCE_SUFFIXES))
        return any(has_changed_since(self.project.root, path, self._opened_at) for path in sources)

    def _find_platform(self, source_type: str, config: Json, document: Document) -> Platform:
        return self.connections.find_platform(source_type, config, document)

    def new_log(self, mode: Mode = "run", pull_request: str = "") -> Log:
        """Start the report of a new run."""
        head = self.project.working_copy.commit
        report = Report(new_run_id(), mode, self.connections.local, commit=head.id if head else "")
        report.pull_request = pull_request
        return self.log_of(report)

    def log_of(self, report: Report) -> Log:
        """Go on with a report. It keeps what DataHub says of the case of URNs, so that a run asks only once."""
        self.connections.lower_case_urns.update(report.lower_case_urns)
        report.lower_case_urns = self.connections.lower_case_urns
        return Log(report, self.workspace, self.secrets)

    def destinations_for(self, report: Report, tables_at_once: int | None = None) -> Destinations:
        """Return destinations that a run may write to: into memory for a plan, or else through its journal."""
        return Destinations(self.connections, Writes(report, self.workspace, self.secrets, tables_at_once))
