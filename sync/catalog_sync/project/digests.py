"""Digests what a model's sidecar depends on, for the cache's keys. Nothing here parses a sidecar."""

from contextlib import suppress
from functools import cached_property

from catalog_sync.cache.keys import digest_of
from catalog_sync.model.problem import SyncError
from catalog_sync.project.baseline import baseline_path
from catalog_sync.project.discovery import Model, stem
from catalog_sync.project.files import read_file
from catalog_sync.project.inventory import Inventory
from catalog_sync.project.recipe_template import expand


class Digests:
    def __init__(self, inventory: Inventory) -> None:
        self._inventory, self._project = inventory, inventory.project
        self._by_path: dict[str, str] = {}

    @cached_property
    def settings(self) -> str:
        """Covers datasets.yml, the baseline and the recipes, with their variables and the defaults' shared text."""
        project, config = self._project, self._project.config
        path = baseline_path(config.path)
        baseline = read_file(project.root, path) if (project.root / path).exists() else None
        recipes = [project.template(path).public_settings for path in project.templates]
        variables = [expand(directory.sql) for directory in config.directories]
        borrows = any("{{" in repr(directory.defaults) for directory in config.directories)
        return digest_of(project.config_digest, baseline, recipes, variables, borrows and self._shared_text)

    def of_sidecar(self, model: Model) -> str:
        """Cover all that `Project.sidecar` reads for a model, and the settings. Return "" if that cannot be read."""
        if model.path not in self._by_path:
            self._by_path[model.path] = ""
            with suppress(SyncError):
                self._by_path[model.path] = self._digest(model)
        return self._by_path[model.path]

    def _digest(self, model: Model) -> str:
        inventory, frameworks = self._inventory, self._project.frameworks
        glance, entry = inventory.glance(model), inventory.entry(model)
        describing = frameworks.describing(entry.table.name) if entry and entry.table else None
        other_node = describing.node if describing and describing.node is not model.node else None
        owner = frameworks.owner(model.path)
        place = model.path, model.sql_path, f"{stem(model.path)}.sql" in inventory.files, owner and owner.folder
        shared_text = glance.may_use_shared_text and self._shared_text
        return digest_of(self.settings, place, entry and entry.urn, glance.digest, shared_text, model.node, other_node)

    @cached_property
    def _shared_text(self) -> str:
        shared = self._project.shared_text
        return digest_of([(name, shared.text_of(name)) for name in shared.blocks])
