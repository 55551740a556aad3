"""`import dbt`: a sidecar for each model, seed and source table. What a sidecar already says is never replaced."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from catalog_sync.authoring.dbt_manifest import Described, Manifest, Resource
from catalog_sync.authoring.sidecar_edits import SidecarEdit, SidecarWriter, sidecar_stem
from catalog_sync.frameworks.dbt.framework import Dbt
from catalog_sync.frameworks.dbt.settings import mapping
from catalog_sync.frameworks.dbt.target import choose_target
from catalog_sync.frameworks.seam import PLACEHOLDER, Request, file_of, is_unnamed
from catalog_sync.model.change import Json
from catalog_sync.model.problem import ConfigError, Exit, Location, Problem, SyncError, count, listing
from catalog_sync.model.progress import Progress
from catalog_sync.model.results.commands import Written
from catalog_sync.model.table import NO_NAME, Member, Table, Text, column_key
from catalog_sync.model.vocabulary import Reference
from catalog_sync.project.discovery import Model, how_to_list, is_dbt_file, is_sql, stem
from catalog_sync.project.files import is_within, read_file
from catalog_sync.project.frameworks import FrameworkProject
from catalog_sync.project.inventory import Inventory
from catalog_sync.project.project import Project
from catalog_sync.yamlio.editor import Extend
from catalog_sync.yamlio.reader import read_yaml


def import_dbt(project: Project, progress: Progress, path: Path, dataset: str | None, dry_run: bool) -> Written:
    folder, manifest_file = _locate(path.resolve())
    if dataset and manifest_file and path.suffix == ".json":
        raise ConfigError("usage", "A manifest gives the datasets itself.", "Leave out --dataset.")
    request = _request(project, folder, dataset)
    # The manifest says all that dbt has to say, and only the sidecars' own text counts as imported.
    project.leave_out_frameworks()
    author = SidecarWriter(Inventory(project), dry_run)
    saved = None if dataset else manifest_file or request.manifest
    place = Location(Path(os.path.relpath(saved or folder / "dbt_project.yml", project.root)).as_posix())
    try:
        data = json.loads(saved.read_bytes()) if saved else _ask_dbt(replace(request, manifest=None), progress)
        manifest = Manifest(data, project.shared_text)
        resources, tests = list(manifest.resources()), manifest.tests
    except (AttributeError, KeyError, OSError, TypeError, ValueError) as error:
        fix = "Write it again with `dbt parse`, or name the project's dbt_project.yml to have dbt asked."
        raise ConfigError("usage", f"This is not a dbt manifest: {error!r}.", fix, place) from None
    if saved:
        author.add(_manifest_was_read(saved, place, {(folder / file_of(each.key)).parent for each in resources}))
    importer = _Importer(project, author, folder)
    # Sources last, since one may name the table of a model.
    for resource in sorted(resources, key=lambda resource: resource.is_source):
        importer.convert(resource)
    importer.report_left_out(tests)
    if dataset:
        with author.attempt(project.config.path):
            _remember_dataset(project, author, _request(project, folder, None), dataset)
    return author.finish()


def _request(project: Project, folder: Path, dataset: str | None) -> Request:
    """Say what datasets.yml says of the project, with --dataset in the place of the target's."""
    directories = project.config.directories
    inside = [directory for directory in directories if (project.root / directory.path).is_relative_to(folder)]
    path = Path(os.path.relpath(folder, project.root)).as_posix()
    around = project.config.directory_of(path)
    request = project.asker.request(
        FrameworkProject(Dbt(), path, inside[0] if inside else around or directories[0], ())
    )
    if not (inside or around):  # the directory's dataset is another project's
        request = replace(request, dataset="", manifest=None)
    if not dataset:
        return request
    values = mapping(request.sql.get("values"))
    target = mapping(values.get("target")) | {"schema": dataset, "dataset": dataset}
    return replace(request, sql=request.sql | {"values": values | {"target": target}})


def _remember_dataset(project: Project, author: SidecarWriter, request: Request, dataset: str) -> None:
    """Let the other commands, which ask dbt too, get the names that --dataset gave. Or else say how they can."""
    config = project.config
    known = str(choose_target(request, os.environ).values.get("schema"))
    if known == dataset:
        return
    content = read_file(project.root, config.path)
    is_only_project = all(is_within(directory.path, request.folder) for directory in config.directories)
    if PLACEHOLDER in known and is_only_project and isinstance(read_yaml(config.path, content).data, dict):
        author.save(_DefaultDataset(config.path, content, dataset))
        return
    message = f"Other commands ask dbt too, and do not know that its target's dataset is `{dataset}`."
    fix = f"Add `sql: {{values: {{target: {{schema: {dataset}}}}}}}` to its directory."
    author.add(Problem("to-do", message, fix, Location(config.path), "notice"))


class _DefaultDataset(SidecarEdit):
    """Gives datasets.yml a default dataset."""

    def __init__(self, path: str, content: bytes, dataset: str) -> None:
        super().__init__(path, content, Table(NO_NAME, Location(path)), {})
        self._dataset = dataset

    def patch(self, even_empty: bool) -> Json:
        return {"defaults": {"dataset_id": self._dataset}}


def _ask_dbt(request: Request, progress: Progress) -> Json:
    advance = progress("Asking dbt for its models", 1)
    manifest = Dbt().manifest(request)
    advance()
    return manifest


def _manifest_was_read(manifest: Path, place: Location, folders: Iterable[Path]) -> Problem:
    fix = "Its datasets are those of the target that wrote it. Name dbt_project.yml to have dbt asked instead."
    if _is_stale(manifest, folders):
        message = "This manifest was read, although dbt's files have changed since."
        return Problem("dataset-assumed", message, fix, place, "warning")
    return Problem("dataset-assumed", "This manifest was read.", fix, place, "notice")


def _is_stale(manifest: Path, folders: Iterable[Path]) -> bool:
    """Tell whether any of dbt's YAML files in these folders is newer than the manifest."""
    written = manifest.stat().st_mtime
    for folder in folders:
        for file in folder.glob("*.y*ml"):
            if file.stat().st_mtime > written and is_dbt_file(file.name, file.read_bytes()):
                return True
    return False


def _locate(path: Path) -> tuple[Path, Path | None]:
    """Find the project's folder, and the manifest to read, if any."""
    if path.exists():
        for folder in (path, *path.parents):
            if (folder / "dbt_project.yml").is_file():
                manifest = path if path.suffix == ".json" else path / "target/manifest.json"
                return folder, manifest if manifest.is_file() else None
    for manifest in (path, path / "manifest.json", path / "target/manifest.json"):
        if manifest.suffix == ".json" and manifest.is_file():
            folder = manifest.parent.parent if manifest.parent.name == "target" else manifest.parent
            return folder, manifest
    fix = "Name the folder with dbt_project.yml, or a manifest.json."
    raise ConfigError("path-not-found", f"{path} is not a dbt project.", fix)


def _without_overridden_text(parts: Sequence[Described]) -> Iterator[Described]:
    """Yield each part. Where a column is listed again, only its last entry keeps its text, as in dbt."""
    last_parts = {column_key(part.name): part for part in parts}
    for part in parts:
        last = last_parts[column_key(part.name)]
        if part is last:
            yield part
        else:
            fault = "" if part.text in ("", last.text) else "dbt takes a later entry"
            yield replace(part, text="", typed="", fault=fault)


def _is_computed(name: str) -> bool:
    return "{" in name or PLACEHOLDER in name.lower()


class _Importer:
    def __init__(self, project: Project, author: SidecarWriter, folder: Path) -> None:
        self._project = project
        self._author = author
        self._folder = folder
        self._by_stem = {stem(model.path): model for model in author.inventory.models}
        self._used: set[Reference] = set()  # the tags and owners that were added
        self._meta_keys: set[str] = set()  # those that were left out

    def convert(self, resource: Resource) -> None:
        place = self._folder / resource.location.path
        location = Location(Path(os.path.relpath(place, self._project.root)).as_posix())
        resource = replace(resource, location=location)
        if not resource.owners and not any(part.text or part.fault or part.tags for part in resource.parts):
            return
        try:
            if resource.fault:
                raise SyncError("not-imported", resource.fault)
            model = self._model(resource)
            name = resource.table
            if PLACEHOLDER in name.project:
                name = replace(name, project="")
            is_new = not (model.yml_path and (self._project.root / model.yml_path).exists())
            if is_new and (PLACEHOLDER in name.table.lower() or (is_unnamed(name) and not model.sql_path)):
                raise SyncError("not-imported", "Its name needs a secret, or a value that is not set.")
            if is_new and (is_unnamed(name) or not (name.dataset or model.defaults.name.dataset)):
                fix = "Give the target's dataset with --dataset, or import a manifest."
                message = "Nothing says which dataset this is in."
                self._author.add(Problem("missing-key", message, fix, resource.location))
                return
            sidecar = self._author.open(model, name)
            skipped = self._fill(sidecar, resource)
            self._author.save(sidecar)
            self._author.add(*skipped)
        except SyncError as error:
            if error.exit_code != Exit.FILES:
                raise
            lost = sum(bool(part.text or part.fault) for part in resource.parts)
            message = f"The {resource.title} was not imported, with its {count(lost, 'description')}. {error}"
            self._author.add(Problem("not-imported", message, error.problem.fix, resource.location, "warning"))

    def _model(self, resource: Resource) -> Model:
        """Find the model that a resource describes. A source or a seed may get a new one, with only a sidecar."""
        config = self._project.config
        is_alone = file_of(resource.key) == resource.key
        file = self._folder / (resource.key if is_alone else f"{sidecar_stem(resource.key, resource.is_source)}.yml")
        if not file.is_relative_to(self._project.root) or (is_sql(file.name) and not file.exists()):
            alike = [model for path, model in self._by_stem.items() if PurePosixPath(path).name == file.stem]
            if len(alike) != 1:
                fix = "Copy its SQL into a listed directory."
                raise SyncError("not-imported", "No one model here has its name.", fix)
            return alike[0]
        path = file.relative_to(self._project.root).as_posix()
        if not (directory := config.directory_of(path)):
            raise SyncError("not-imported", "Its directory is not listed.", how_to_list(config, path))
        if directory.layout.hides(path) or (is_sql(path) and not directory.layout.name(path)):
            fix = f"Change that in {config.path}."
            raise SyncError("not-imported", "`layout` or `exclude` leaves its file out.", fix)
        if stem(path) in self._by_stem:
            return self._by_stem[stem(path)]
        suffix = ".yaml" if (self._project.root / f"{stem(path)}.yml").exists() else ".yml"
        return Model(None, stem(path) + suffix, directory)

    def _fill(self, sidecar: SidecarEdit, resource: Resource) -> list[Problem]:
        """Add the descriptions, tags and owners that the sidecar lacks, and report the descriptions left out."""
        existing = sidecar.table.descriptions()
        skipped = []
        for part in _without_overridden_text(resource.parts):
            key = column_key(part.name)
            if why := part.fault or self._conflict(part, existing.get(key)):
                subject = f"`{part.name}` in the {resource.title}" if part.name else f"the {resource.title}"
                message = f"The description of {subject} was not imported: {why}."
                skipped.append(
                    Problem("not-imported", message, "Write it in the sidecar.", resource.location, "warning")
                )
            elif part.text and key not in existing:
                sidecar.describe(part.name, part.typed)
            self._add_tags(sidecar, part)
        if owners := self._new_names("owner", resource.owners, sidecar.table.lists.get("owners", ())):
            sidecar.block["owners"] = Extend(owners)
        self._meta_keys.update(resource.parts[0].meta.keys() - {"owner", "owners"})
        for part in resource.parts[1:]:
            self._meta_keys.update(part.meta)
        return skipped

    def _add_tags(self, sidecar: SidecarEdit, part: Described) -> None:
        holder = sidecar.listed(part.name) if part.name else sidecar.table
        listed = holder.lists.get("tags", ()) if holder else ()
        if tags := self._new_names("tag", part.tags, listed):
            patch = sidecar.column(part.name) if part.name else sidecar.block
            patch["tags"] = Extend(tags)

    def _conflict(self, part: Described, existing: Text | None) -> str:
        """Say why a description cannot go into the sidecar. The answer is empty if it can."""
        if existing and part.text and part.text not in (existing.value, existing.typed):
            return "the sidecar has another"
        if PLACEHOLDER in part.text.lower():
            return "it holds a secret, or a variable that is not set"
        return ""

    def _new_names(self, kind: str, names: list[str], listed: Iterable[Member]) -> list[str]:
        """Return the tags or owners to add. Note them for the report, as well as those that Jinja computes."""

        def reference(name: str) -> Reference:
            return Reference.to_owner(name) if kind == "owner" else Reference(kind, name)

        present = {reference(member.value) for member in listed}
        self._meta_keys |= {f"{kind}: {name}" for name in names if _is_computed(name)}
        missing = [name for name in dict.fromkeys(names) if reference(name) not in present and not _is_computed(name)]
        self._used.update(map(reference, missing))
        return missing

    def report_left_out(self, tests: int) -> None:
        declared = {entry.reference for entry in self._project.config.vocabulary}
        for kind in ("tag", "group"):
            if names := sorted(reference.name for reference in self._used - declared if reference.kind == kind):
                message = f"The sidecars now name these {kind}s: {listing(names, 100)}."
                fix = f"Declare those that the catalog lacks under `vocabulary.{kind}s` in datasets.yml."
                self._author.add(Problem("unknown-reference", message, fix, level="notice"))
        if tests:
            message = f"dbt's data tests were not imported ({tests:,}), since dbt runs them."
            self._author.add(Problem("not-imported", message, level="notice"))
        if self._meta_keys:
            message = f"These `meta` keys or computed values were left out: {listing(sorted(self._meta_keys), 100)}."
            fix = "Give those that matter as `properties`."
            self._author.add(Problem("not-imported", message, fix, level="warning"))
