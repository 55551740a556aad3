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
from catalog_sync.project.config.settings import read_defaults, read_rules, read_sql, read_vocabulary
from catalog_sync.project.config.variables import IsRefused
from catalog_sync.project.files import is_within, read_file
from catalog_sync.project.sidecars.schemas import load_schema
from catalog_sync.rules.ratchet import Settings, options_of
from catalog_sync.rules.sensitive import SENSITIVE_UPSTREAM, tag_key
from catalog_sync.yamlio.reader import Document, Map, read_yaml, typed_scalar
from catalog_sync.yamlio.shape import check_shape

PLACES = ("datasets.yml", ".github/datahub/datasets.yml", "datasets.yaml", ".github/datahub/datasets.yaml")
DEFAULT_ROOT = "dags/sql"
DEFAULT_TEMPLATE = "templates/bigquery-recipe.template.yml"


@dataclass(frozen=True)
class Directory:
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

    def defaults_for(self, path: str) -> Table:
        """Return what a sidecar at this path may leave out: the defaults, and the name that `layout` gives."""
        if not (self.layout.patterns and (name := self.layout.name(path))):
            return self.defaults
        return replace(self.defaults, name=name.over(self.defaults.name))

    def settings(self) -> object:
        """Return what affects all its models, to tell whether a change to datasets.yml does."""
        defaults = self.defaults.name, self.defaults.content()
        return self.template, defaults, self.rules, self.sql, self.lineage, self.persist_docs, self.withdraws


@dataclass(frozen=True)
class Config:
    path: str
    sql_root: str
    directories: tuple[Directory, ...]
    vocabulary: tuple[Declared, ...]
    docs: tuple[str, ...]  # where Markdown files with shared text are
    layout: Layout  # of the whole file
    actor: str = "urn:li:corpuser:datahub-ci"
    max_clears: int = 50
    on_drift: str = "report"
    pending_days: int = 7
    schemas_from: str = "api"
    max_bytes_billed: int = 10**10
    datasets: tuple[Dataset, ...] = ()
    withdraws: bool = False  # the file's own `on_removed: withdraw`, which is the one for its datasets
    rules: Settings = field(default_factory=dict)  # the file's own too, for its datasets
    openmetadata_service: str = ""  # empty where the catalog is DataHub

    @cached_property
    def sensitive_tags(self) -> dict[str, str]:
        """The tags that `sensitive-upstream` follows in any directory, as they were typed, by `tag_key`."""
        options = (options_of(SENSITIVE_UPSTREAM, directory.rules) for directory in self.directories)
        return {tag_key(tag): tag for one in options if one["level"] != "off" for tag in one["tags"]}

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

    def directory_of_model(self, path: str) -> Directory:
        if directory := self.directory_of(path):
            return directory
        raise ConfigError("stage-order", f"{path} is no longer listed.", "Run `catalog-sync validate` again.")


def find_config(start: Path) -> tuple[Path, str]:
    """Find the project's root, and the path of its `datasets.yml`."""
    for root in (start, *start.parents):
        if root.parts[-2:] == (".github", "datahub"):
            continue
        found = [place for place in PLACES if (root / place).is_file()]
        if len(found) > 1:
            raise ConfigError("config", f"Both {found[0]} and {found[1]} exist.", "Keep one.", Location(found[1]))
        if found:
            return root, found[0]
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
        directories = parse_config(root, path, read_file(root, path)).directories
        return any("{table}" in pattern.text for one in directories for pattern in one.layout.patterns)
    return False


def parse_config(root: Path, path: str, content: bytes, is_refused: IsRefused = is_secret_variable) -> Config:
    try:
        document = _long_form(read_yaml(path, content))
    except SyncError as error:
        raise ConfigError.of(error.problems) from None
    if problems := check_shape(document, load_schema("datasets")):
        raise ConfigError.of(problems)
    return _config(root, document, read_yaml(path, content, plain=typed_scalar), is_refused)


def _long_form(document: Document) -> Document:
    if not isinstance(document.data, list):
        return document
    mapping = Map(directories=document.data)
    mapping.marks = {"directories": ((1, 1), (1, 1))}
    return replace(document, data=mapping)


def _config(root: Path, document: Document, typed: Document, is_refused: IsRefused) -> Config:
    data = document.data
    sql_root = _inside(".", data.get("root", DEFAULT_ROOT), document.locate("root"))
    entries: dict[str, int] = {}
    for index, item in enumerate(data["directories"]):
        location = document.locate("directories", index)
        path = _inside(sql_root, item if isinstance(item, str) else item["path"], location)
        path = path if (root / path).exists() else composed(path)
        if data["directories"][entries.setdefault(path, index)] != item:
            raise ConfigError("config", f"`{path}` is listed twice.", "Keep one entry.", location)

    directories = []
    for path, index in entries.items():
        # The file's own settings, then those of each listed directory around this one, the innermost last.
        outers = (*map(str, reversed(PurePosixPath(path).parents)), path)
        around = [entries[outer] for outer in outers if outer in entries]
        blocks = [(data, ()), *((data["directories"][i], ("directories", i)) for i in around)]
        layers = [(block, steps) for block, steps in blocks if isinstance(block, dict)]
        location = document.locate("directories", index)
        own = {key: value for block, _ in layers for key, value in block.items()}
        switches = own.get("lineage", False), own.get("persist_docs", False)
        template = _find_template(root, document.path, own.get("recipe"), location)
        defaults, rules, sql = read_defaults(document, layers), read_rules(layers), read_sql(typed, layers, is_refused)
        layout = read_layout(document, layers, sql_root)
        directories.append(
            Directory(
                path, template, location, defaults, rules, sql, *switches, layout, own.get("on_removed") == "withdraw"
            )
        )
    docs = (sql_root, *entries, *(_inside(".", path, document.locate("docs")) for path in data.get("docs", ())))
    keys = data.keys() & {"actor", "max_clears", "on_drift", "pending_days", "max_bytes_billed", "schemas_from"}
    settings = {key: data[key] for key in keys}
    datasets = read_datasets(
        document, {one.template for one in directories}, partial(_find_template, root, document.path)
    )
    settings |= {"datasets": tuple(datasets), "withdraws": data.get("on_removed") == "withdraw"}
    settings["openmetadata_service"] = _openmetadata_service(document)
    settings["rules"] = read_rules([(data, ())])
    layout = read_layout(document, [(data, ())], sql_root)
    return Config(
        document.path, sql_root, tuple(directories), tuple(read_vocabulary(document)), docs, layout, **settings
    )


def _openmetadata_service(document: Document) -> str:
    catalog, location = document.data.get("catalog", {}), document.locate("catalog", key=True)
    service = str(catalog.get("service", "")).strip()
    if catalog.get("type") == "openmetadata" and not service:
        fix = "Add `service`, with the name of the BigQuery service in OpenMetadata."
        raise ConfigError("config", "OpenMetadata names its tables after a database service.", fix, location)
    if catalog.get("type") == "datahub" and service:
        raise ConfigError("config", "DataHub has no `service`.", "Remove it, or set `type: openmetadata`.", location)
    return service


def _inside(base: str, path: str, location: Location) -> str:
    joined = posixpath.normpath(posixpath.join(base, path.strip().replace("\\", "/")))
    if joined.startswith("/") or is_within(joined, ".."):
        raise ConfigError("config", f"`{path}` is outside the repository.", "Use a relative path inside it.", location)
    return joined


def _find_template(root: Path, config_path: str, named: str | None, location: Location) -> str:
    path = _inside(".", named or DEFAULT_TEMPLATE, location)
    beside = posixpath.dirname(config_path)
    places = (path, posixpath.join(beside, path), posixpath.join(beside, posixpath.basename(path)))
    return next((place for place in places if (root / place).is_file()), path)
