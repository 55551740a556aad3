"""Finds and reads `datasets.yml`."""

import posixpath
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path, PurePosixPath

from catalog_sync.model.change import Json
from catalog_sync.model.problem import ConfigError, Location, SyncError
from catalog_sync.model.secrets import is_secret_variable
from catalog_sync.model.table import Table, composed
from catalog_sync.model.vocabulary import Declared
from catalog_sync.project.config.datasets import Dataset, read_datasets
from catalog_sync.project.config.layout import Layout, read_layout
from catalog_sync.project.config.settings import Layers, read_defaults, read_rules, read_sql, read_vocabulary
from catalog_sync.project.config.variables import IsRefused
from catalog_sync.project.files import is_within, read_file
from catalog_sync.project.sidecars.schemas import default_settings, load_schema
from catalog_sync.rules.ratchet import Settings, options_of
from catalog_sync.rules.sensitive import SENSITIVE_UPSTREAM, tag_key
from catalog_sync.yamlio.reader import Document, Map, read_yaml, typed_scalar
from catalog_sync.yamlio.shape import check_shape

PLACES = ("datasets.yml", ".github/datahub/datasets.yml", "datasets.yaml", ".github/datahub/datasets.yaml")
DEFAULT_ROOT: str = default_settings()["root"]
DEFAULT_TEMPLATE: str = default_settings()["recipe"]
# The keys that `Config` takes as they are.
_PLAIN_SETTINGS = ("actor", "max_clears", "on_drift", "pending_days", "max_bytes_billed", "schemas_from")


@dataclass(frozen=True)
class Directory:
    """A listed directory, with the settings that it has or takes from around it."""

    path: str  # like every path here, from the repository's root
    template: str
    location: Location
    defaults: Table
    rules: Settings
    sql: Json
    lineage: bool
    persist_docs: bool
    layout: Layout = field(default_factory=Layout)
    withdraws: bool = False  # `on_removed: withdraw`
    inherits: bool = False
    manifest: str = ""  # the saved output of dbt or Dataform

    @property
    def fills(self) -> bool:
        """Tell whether a column with no description of its own may be given one."""
        return self.inherits or any(column.description for column in self.defaults.columns)

    def defaults_for(self, path: str) -> Table:
        """Return what a sidecar at this path may leave out: the defaults, and the name that `layout` gives."""
        name = self.layout.name(path) if self.layout.patterns else None
        if name is None:
            return self.defaults
        return replace(self.defaults, name=name.over(self.defaults.name))

    def settings(self) -> object:
        """Return what affects all its models, to tell whether a change to datasets.yml does."""
        defaults = self.defaults.name, self.defaults.content()
        switches = self.lineage, self.persist_docs, self.withdraws, self.inherits
        return self.template, defaults, self.rules, self.sql, switches


@dataclass(frozen=True)
class Config:
    path: str
    sql_root: str
    directories: tuple[Directory, ...]
    vocabulary: tuple[Declared, ...]
    docs: tuple[str, ...]  # where Markdown files with shared text are
    layout: Layout  # of the whole file
    actor: str
    max_clears: int
    on_drift: str
    pending_days: int
    schemas_from: str
    max_bytes_billed: int
    datasets: tuple[Dataset, ...] = ()
    withdraws: bool = False  # the file's own `on_removed: withdraw`, which is the one for its datasets
    rules: Settings = field(default_factory=dict)  # the file's own too, for its datasets
    openmetadata_service: str = ""  # empty where the catalog is DataHub

    @cached_property
    def sensitive_tags(self) -> dict[str, str]:
        """The tags that `sensitive-upstream` follows in any directory, as they were typed, by `tag_key`."""
        tags: dict[str, str] = {}
        for directory in self.directories:
            options = options_of(SENSITIVE_UPSTREAM, directory.rules)
            if options["level"] != "off":
                tags |= {tag_key(tag): tag for tag in options["tags"]}
        return tags

    @property
    def seeds(self) -> str:
        """The folder from which --local fills its warehouse and catalog."""
        return posixpath.join(posixpath.dirname(self.sql_root), "seeds")

    def directory_of(self, path: str) -> Directory | None:
        """Find the innermost listed directory around `path`."""
        while path and path not in self._by_path:
            path = path.rpartition("/")[0]
        return self._by_path.get(path or ".")

    @cached_property
    def _by_path(self) -> dict[str, Directory]:
        return {directory.path: directory for directory in self.directories}

    def withdraws_from(self, table: Table) -> bool:
        """Tell whether `on_removed: withdraw` applies to a sidecar's table, or to an entry of `datasets`."""
        if table.is_dataset:
            return self.withdraws
        directory = self.directory_of(table.location.path)
        return bool(directory and directory.withdraws and not table.is_source)

    def directory_of_model(self, path: str) -> Directory:
        if directory := self.directory_of(path):
            return directory
        raise ConfigError("stage-order", f"{path} is no longer listed.", "Run `catalog-sync validate` again.")


def find_config(start: Path) -> tuple[Path, str]:
    """Find the project's root, and the path of its `datasets.yml`."""
    for root in (start, *start.parents):
        if root.parts[-2:] == (".github", "datahub"):
            continue
        present = [place for place in PLACES if (root / place).is_file()]
        if len(present) > 1:
            message = f"Both {present[0]} and {present[1]} exist."
            raise ConfigError("config", message, "Keep one.", Location(present[1]))
        if present:
            return root, present[0]
        if (root / ".git").exists():
            break
    fix = "`catalog-sync init` writes one, and `catalog-sync init --example` in a new folder writes a whole example."
    raise ConfigError("config", "There is no datasets.yml at the repository's root or in .github/datahub/.", fix)


def project_root(start: Path) -> Path:
    """Return the folder where reports go, even if no project is found."""
    with suppress(ConfigError):
        return find_config(start.resolve())[0]
    return start


def names_by_layout(start: Path) -> bool:
    """Tell whether there is a project here, and its `layout` gives tables their names."""
    with suppress(SyncError):
        root, path = find_config(start.resolve())
        config = parse_config(root, path, read_file(root, path))
        return any(directory.layout.gives("table") for directory in config.directories)
    return False


def parse_config(root: Path, path: str, content: bytes, is_refused: IsRefused = is_secret_variable) -> Config:
    try:
        document = _long_form(read_yaml(path, content))
    except SyncError as error:
        raise ConfigError.of(error.problems) from None
    if problems := check_shape(document, load_schema("datasets")):
        raise ConfigError.of(problems)
    return _read_config(root, document, read_yaml(path, content, plain=typed_scalar), is_refused)


def _long_form(document: Document) -> Document:
    """Turn a file that is only a list into a mapping with that list under `directories`."""
    if not isinstance(document.data, list):
        return document
    mapping = Map(directories=document.data)
    mapping.marks = {"directories": ((1, 1), (1, 1))}
    return replace(document, data=mapping)


def _read_config(root: Path, document: Document, typed: Document, is_refused: IsRefused) -> Config:
    data = document.data
    of_file = default_settings() | data
    sql_root = _join_inside(".", of_file["root"], document.locate("root"))
    indexes = _directory_indexes(root, document, sql_root)
    find_template = partial(_find_template, root, document.path)

    directories = []
    for path, index in indexes.items():
        layers = _layers_of(path, document, indexes)
        location = document.locate("directories", index)
        settings = default_settings()
        for block, _ in layers:
            settings |= block
        directory = Directory(
            path=path,
            template=find_template(settings["recipe"], location),
            location=location,
            defaults=read_defaults(document, layers),
            rules=read_rules(layers),
            sql=read_sql(typed, layers, is_refused),
            lineage=settings["lineage"],
            persist_docs=settings["persist_docs"],
            layout=read_layout(document, layers, sql_root),
            withdraws=settings["on_removed"] == "withdraw",
            inherits=settings["inherit"],
            manifest=_join_inside(".", settings["manifest"], location) if "manifest" in settings else "",
        )
        directories.append(directory)

    more_docs = [_join_inside(".", path, document.locate("docs")) for path in data.get("docs", ())]
    templates = {directory.template for directory in directories}
    top_layer: Layers = [(data, ())]
    return Config(
        path=document.path,
        sql_root=sql_root,
        directories=tuple(directories),
        docs=(sql_root, *indexes, *more_docs),
        datasets=tuple(read_datasets(document, templates, find_template)),
        withdraws=of_file["on_removed"] == "withdraw",
        openmetadata_service=_openmetadata_service(document),
        rules=read_rules(top_layer),
        layout=read_layout(document, top_layer, sql_root),
        vocabulary=tuple(read_vocabulary(document)),
        **{key: of_file[key] for key in _PLAIN_SETTINGS},
    )


def _directory_indexes(root: Path, document: Document, sql_root: str) -> dict[str, int]:
    """Map each listed directory's path to its index in `directories`. An entry may be repeated exactly."""
    entries = document.data["directories"]
    indexes: dict[str, int] = {}
    for index, entry in enumerate(entries):
        location = document.locate("directories", index)
        path = _join_inside(sql_root, entry if isinstance(entry, str) else entry["path"], location)
        if not (root / path).exists():
            path = composed(path)
        first_index = indexes.setdefault(path, index)
        if entries[first_index] != entry:
            raise ConfigError("config", f"`{path}` is listed twice.", "Keep one entry.", location)
    return indexes


def _layers_of(path: str, document: Document, indexes: dict[str, int]) -> Layers:
    """List the file's own settings, then those of each listed directory around `path`, the innermost last."""
    layers: list[tuple[Json, tuple[str | int, ...]]] = [(document.data, ())]
    for folder in (*map(str, reversed(PurePosixPath(path).parents)), path):
        if folder in indexes:
            entry = document.data["directories"][indexes[folder]]
            if isinstance(entry, dict):
                layers.append((entry, ("directories", indexes[folder])))
    return layers


def _openmetadata_service(document: Document) -> str:
    catalog = document.data.get("catalog", {})
    location = document.locate("catalog", key=True)
    service = str(catalog.get("service", "")).strip()
    if catalog.get("type") == "openmetadata" and not service:
        fix = "Add `service`, with the name of the BigQuery service in OpenMetadata."
        raise ConfigError("config", "OpenMetadata names its tables after a database service.", fix, location)
    if catalog.get("type") == "datahub" and service:
        raise ConfigError("config", "DataHub has no `service`.", "Remove it, or set `type: openmetadata`.", location)
    return service


def _join_inside(base: str, path: str, location: Location) -> str:
    """Join a typed path to `base`, and raise if the result is outside the repository."""
    joined = posixpath.normpath(posixpath.join(base, path.strip().replace("\\", "/")))
    if joined.startswith("/") or is_within(joined, ".."):
        raise ConfigError("config", f"`{path}` is outside the repository.", "Use a relative path inside it.", location)
    return joined


def _find_template(root: Path, config_path: str, named: str | None, location: Location) -> str:
    """Look for a template from the repository's root, and then beside datasets.yml."""
    path = _join_inside(".", named or DEFAULT_TEMPLATE, location)
    beside = posixpath.dirname(config_path)
    places = (path, posixpath.join(beside, path), posixpath.join(beside, posixpath.basename(path)))
    return next((place for place in places if (root / place).is_file()), path)
