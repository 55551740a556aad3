"""`import dbt`: a sidecar for each model, seed and source table. What a sidecar already says is never replaced."""

import os
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath

from catalog_sync.authoring.sidecar_edits import Author, SidecarEdit
from catalog_sync.frameworks.dbt.manifest import read_manifest
from catalog_sync.frameworks.dbt.place import Place, place_of
from catalog_sync.frameworks.dbt.project import DbtProject
from catalog_sync.frameworks.dbt.resource import Described, Resource
from catalog_sync.frameworks.dbt.schema_files import SchemaFiles
from catalog_sync.model.problem import ConfigError, Exit, Location, Problem, SyncError, count, listing
from catalog_sync.model.results.commands import Written
from catalog_sync.model.table import Member, Text, column_key
from catalog_sync.model.vocabulary import Reference
from catalog_sync.pipeline.services import Services
from catalog_sync.project.discovery import Model, how_to_list, is_dbt_file, is_sql, stem
from catalog_sync.project.project import Project
from catalog_sync.project.shared_text import REFERENCE
from catalog_sync.templates.bounded import Limits
from catalog_sync.yamlio.editor import Extend


def import_dbt(services: Services, path: Path, dataset: str | None, dry_run: bool) -> Written:
    author = Author(services.inventory, dry_run)
    folder, manifest = _locate(path.resolve())
    if dataset and manifest and path.suffix == ".json":
        raise ConfigError("usage", "A manifest gives the datasets itself.", "Leave out --dataset.")
    if manifest and not dataset:
        shown = Path(os.path.relpath(manifest, services.project.root)).as_posix()
        resources = read_manifest(manifest, shown, services.project.shared_text)
        beside = (file for one in {(folder / one.file).parent for one in resources} for file in one.glob("*.y*ml"))
        newer = (file for file in beside if file.stat().st_mtime > manifest.stat().st_mtime)
        is_stale = any(is_dbt_file(file.name, file.read_bytes()) for file in newer)
        message = "This manifest was read" + (", although dbt's files have changed since." if is_stale else ".")
        fix = "Its datasets are those of the target that wrote it. Give --dataset to read the files instead."
        author.add(Problem("dataset-assumed", message, fix, Location(shown), "warning" if is_stale else "notice"))
    else:
        project = DbtProject(folder, services.project.root, Limits())
        files = SchemaFiles(project, services.project.shared_text, partial(_place, services.project, dataset))
        resources = list(files.resources())
        author.add(*files.problems)
    importer = _Importer(services.project, author, folder)
    # Models first, since a source may name the table of one.
    for resource in sorted(resources, key=lambda one: not is_sql(one.file)):
        importer.convert(resource)
    importer.report_left_out()
    return author.finish()


def _place(project: Project, dataset: str | None, path: str) -> Place:
    """Take the target's dataset from --dataset, or else from the defaults of the file's directory."""
    place = place_of(project, project.config.directories[0], path)
    return replace(place, dataset=dataset or (place.dataset if project.config.directory_of(path) else ""))


def _locate(path: Path) -> tuple[Path, Path | None]:
    """Find the project's folder, and the manifest to read, if any."""
    for folder in (path, *path.parents) if path.exists() else ():
        if (folder / "dbt_project.yml").is_file():
            manifest = path if path.suffix == ".json" else path / "target/manifest.json"
            return folder, manifest if manifest.is_file() else None
    for manifest in (path, path / "manifest.json", path / "target/manifest.json"):
        if manifest.suffix == ".json" and manifest.is_file():
            return manifest.parent.parent if manifest.parent.name == "target" else manifest.parent, manifest
    fix = "Name the folder with dbt_project.yml, or a manifest.json."
    raise ConfigError("path-not-found", f"{path} is not a dbt project.", fix)


class _Importer:
    def __init__(self, project: Project, author: Author, folder: Path) -> None:
        self._project, self._author, self._folder = project, author, folder
        self._by_stem = {stem(model.path): model for model in author.inventory.models}
        self._used: set[Reference] = set()
        self._meta_keys: set[str] = set()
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
        config, file = self._project.config, self._folder / resource.file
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
            raise SyncError(
                "not-imported", "`layout` or `exclude` leaves its file out.", f"Change that in {config.path}."
            )
        if stem(path) in self._by_stem:
            return self._by_stem[stem(path)]
        suffix = ".yaml" if (self._project.root / f"{stem(path)}.yml").exists() else ".yml"
        return Model(None, stem(path) + suffix, directory)

    def _fill(self, sidecar: SidecarEdit, resource: Resource) -> list[Problem]:
        own, skipped = sidecar.table.descriptions(), []
        last = {column_key(part.name): part for part in resource.parts}
        for part in resource.parts:
            if (later := last[column_key(part.name)]) is not part:
                fault = "dbt takes a later entry" if part.text not in ("", later.text) else ""
                part = replace(part, text="", fault=fault)
            key, column = column_key(part.name), sidecar.listed(part.name)
            if why := part.fault or self._conflict(part, own.get(key)):
                subject = f"`{part.name}` in the {resource.title}" if part.name else f"the {resource.title}"
                message = f"The description of {subject} was not imported: {why}."
                skipped.append(Problem("not-imported", message, "Write it in the sidecar.", part.location, "warning"))
            elif part.text and key not in own:
                sidecar.describe(part.name, part.text)
            lists = sidecar.table.lists if not part.name else column.lists if column else {}
            if tags := self._missing("tag", part.tags, lists.get("tags", ())):
                (sidecar.column(part.name) if part.name else sidecar.block)["tags"] = Extend(tags)
        if owners := self._missing("owner", resource.owners, sidecar.table.lists.get("owners", ())):
            sidecar.block["owners"] = Extend(owners)
        self._meta_keys.update(resource.meta.keys() - {"owner", "owners"}, *(one.meta for one in resource.parts))
        return skipped

    def _conflict(self, part: Described, own: Text | None) -> str:
        if own and part.text and part.text not in (own.value, own.typed):
            return "the sidecar has another"
        if any(self._project.shared_text.text_of(name) is None for name in REFERENCE.findall(part.text)):
            return "a sidecar would not read it as the same text"
        return ""

    def _missing(self, kind: str, names: list[str], listed: Iterable[Member]) -> list[str]:
        def reference(name: str) -> Reference:
            return Reference.to_owner(name) if kind == "owner" else Reference(kind, name)

        present = {reference(member.value) for member in listed}
        self._meta_keys |= {f"{kind}: {name}" for name in names if "{" in name}
        missing = [name for name in dict.fromkeys(names) if reference(name) not in present and "{" not in name]
        self._used.update(map(reference, missing))
        return missing

    def report_left_out(self) -> None:
        declared = {one.reference for one in self._project.config.vocabulary}
        for kind in ("tag", "group"):
            if names := sorted(one.name for one in self._used - declared if one.kind == kind):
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
