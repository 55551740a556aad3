"""`import dbt`: a sidecar for each model, seed and source table. What a sidecar already says is never replaced."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath

from catalog_sync.authoring.sidecar_edits import SidecarEdit, SidecarWriter
from catalog_sync.frameworks.dbt.manifest import read_manifest
from catalog_sync.frameworks.dbt.place import DirectoryTarget, place_of
from catalog_sync.frameworks.dbt.project import DbtProject
from catalog_sync.frameworks.dbt.resource import Described, Resource
from catalog_sync.frameworks.dbt.schema_files import SchemaFiles
from catalog_sync.model.problem import ConfigError, Exit, Location, Problem, SyncError, count, listing
from catalog_sync.model.results.commands import Written
from catalog_sync.model.table import Member, Text, column_key
from catalog_sync.model.vocabulary import Reference
from catalog_sync.project.discovery import Model, how_to_list, is_dbt_file, is_sql, stem
from catalog_sync.project.inventory import Inventory
from catalog_sync.project.project import Project
from catalog_sync.project.shared_text import REFERENCE
from catalog_sync.templates.bounded import TemplateRunner
from catalog_sync.yamlio.editor import Extend


def import_dbt(inventory: Inventory, path: Path, dataset: str | None, dry_run: bool) -> Written:
    author = SidecarWriter(inventory, dry_run)
    folder, manifest = _locate(path.resolve())
    if dataset and manifest and path.suffix == ".json":
        raise ConfigError("usage", "A manifest gives the datasets itself.", "Leave out --dataset.")
    if manifest and not dataset:
        shown = Path(os.path.relpath(manifest, inventory.project.root)).as_posix()
        resources = read_manifest(manifest, shown, inventory.project.shared_text)
        is_stale = _is_stale(manifest, {(folder / resource.file).parent for resource in resources})
        message = "This manifest was read."
        if is_stale:
            message = "This manifest was read, although dbt's files have changed since."
        fix = "Its datasets are those of the target that wrote it. Give --dataset to read the files instead."
        author.add(Problem("dataset-assumed", message, fix, Location(shown), "warning" if is_stale else "notice"))
    else:
        project = DbtProject(folder, inventory.project.root, TemplateRunner())
        files = SchemaFiles(project, inventory.project.shared_text, partial(_place, inventory.project, dataset))
        resources = list(files.resources())
        author.add(*files.problems)
    importer = _Importer(inventory.project, author, folder)
    # Models first, since a source may name the table of one.
    for resource in sorted(resources, key=lambda resource: not is_sql(resource.file)):
        importer.convert(resource)
    importer.report_left_out()
    return author.finish()


def _is_stale(manifest: Path, folders: Iterable[Path]) -> bool:
    """Tell whether any of dbt's YAML files in these folders is newer than the manifest."""
    written = manifest.stat().st_mtime
    for folder in folders:
        for file in folder.glob("*.y*ml"):
            if file.stat().st_mtime > written and is_dbt_file(file.name, file.read_bytes()):
                return True
    return False


def _place(project: Project, dataset: str | None, path: str) -> DirectoryTarget:
    """Take the target's dataset from --dataset, or else from the defaults of the file's directory."""
    place = place_of(project, project.config.directories[0], path)
    return replace(place, dataset=dataset or (place.dataset if project.config.directory_of(path) else ""))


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
            yield replace(part, text="", fault=fault)


class _Importer:
    def __init__(self, project: Project, author: SidecarWriter, folder: Path) -> None:
        self._project = project
        self._author = author
        self._folder = folder
        self._by_stem = {stem(model.path): model for model in author.inventory.models}
        self._used: set[Reference] = set()  # the tags and owners that were added
        self._meta_keys: set[str] = set()  # those that were left out
        self._tests = 0

    def convert(self, resource: Resource) -> None:
        self._tests += sum(len(part.tests) for part in resource.parts)
        if not resource.owners and not any(part.text or part.fault or part.tags for part in resource.parts):
            return
        try:
            if resource.fault:
                raise SyncError("not-imported", f"{resource.fault[0].upper()}{resource.fault[1:]}.")
            model = self._model(resource)
            if not (resource.table.dataset or model.defaults.name.dataset or model.yml_path):
                fix = "Give the target's dataset with --dataset, or import a manifest."
                message = "Nothing says which dataset this is in."
                self._author.add(Problem("missing-key", message, fix, resource.location))
                return
            sidecar = self._author.open(model, resource.table)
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
        file = self._folder / resource.file
        if not file.is_relative_to(self._project.root) or (is_sql(resource.file) and not file.exists()):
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
                skipped.append(Problem("not-imported", message, "Write it in the sidecar.", part.location, "warning"))
            elif part.text and key not in existing:
                sidecar.describe(part.name, part.text)
            self._add_tags(sidecar, part)
        if owners := self._new_names("owner", resource.owners, sidecar.table.lists.get("owners", ())):
            sidecar.block["owners"] = Extend(owners)
        self._meta_keys.update(resource.meta.keys() - {"owner", "owners"})
        for part in resource.parts:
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
        if any(self._project.shared_text.text_of(name) is None for name in REFERENCE.findall(part.text)):
            return "a sidecar would not read it as the same text"
        return ""

    def _new_names(self, kind: str, names: list[str], listed: Iterable[Member]) -> list[str]:
        """Return the tags or owners to add. Note them for the report, as well as those that Jinja computes."""

        def reference(name: str) -> Reference:
            return Reference.to_owner(name) if kind == "owner" else Reference(kind, name)

        present = {reference(member.value) for member in listed}
        self._meta_keys |= {f"{kind}: {name}" for name in names if "{" in name}
        missing = [name for name in dict.fromkeys(names) if reference(name) not in present and "{" not in name]
        self._used.update(map(reference, missing))
        return missing

    def report_left_out(self) -> None:
        declared = {entry.reference for entry in self._project.config.vocabulary}
        for kind in ("tag", "group"):
            if names := sorted(reference.name for reference in self._used - declared if reference.kind == kind):
                message = f"The sidecars now name these {kind}s: {listing(names, 100)}."
                fix = f"Declare those that the catalog lacks under `vocabulary.{kind}s` in datasets.yml."
                self._author.add(Problem("unknown-reference", message, fix, level="notice"))
        if self._tests:
            message = f"dbt's data tests were not imported ({self._tests:,}), since dbt runs them."
            self._author.add(Problem("not-imported", message, level="notice"))
        if self._meta_keys:
            message = f"These `meta` keys or computed values were left out: {listing(sorted(self._meta_keys), 100)}."
            fix = "Give those that matter as `properties`."
            self._author.add(Problem("not-imported", message, fix, level="warning"))
