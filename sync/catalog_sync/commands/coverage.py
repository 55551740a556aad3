"""`coverage`: how much is documented, in Git or in the catalog."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import PurePosixPath

from catalog_sync.catalog.converge import survey
from catalog_sync.catalog.store import Store
from catalog_sync.datahub.fields import is_live
from catalog_sync.model.change import Aspects
from catalog_sync.model.coverage import Counts, Coverage, Movement
from catalog_sync.model.problem import Location, ServiceError, SyncError
from catalog_sync.model.table import Table, TableName, column_key
from catalog_sync.pipeline.run import Run
from catalog_sync.pipeline.services import Context
from catalog_sync.plan.visible import ASPECTS, view
from catalog_sync.repo.discovery import Model, discover, is_dbt_file, pair
from catalog_sync.repo.files import read_file
from catalog_sync.repo.git import Git
from catalog_sync.repo.governance import with_defaults
from catalog_sync.repo.history import config_at
from catalog_sync.repo.sidecar import peek_sidecar


def coverage(context: Context) -> Coverage:
    models = discover(context.root, context.config)
    counted = _count(context, models, partial(read_file, context.root), lambda template: context.catalog(template)[1])
    directories = {directory.path: counted[directory.path] for directory in context.config.directories}
    return Coverage(directories, sum(directories.values(), Counts()))


def movement(run: Run) -> list[Movement]:
    """For the directories that a run touched: the base with the real catalog, against the run's own view of both."""
    context, report = run.context, run.report
    paths = [*(table.yml_path for table in report.tables), *report.models_without_sidecar]
    paths += [
        problem.location.path for problem in report.problems if problem.rule == "sidecar-removed" and problem.location
    ]
    touched = {directory.path for path in paths if (directory := context.config.directory_of(path))}
    if not (touched and report.base):
        return []

    def within(models: Iterable[Model]) -> list[Model]:
        return [model for model in models if model.directory.path in touched]

    after = _count(
        context, within(discover(context.root, context.config)), partial(read_file, context.root), run.catalog
    )
    git, old_config = Git(context.root), config_at(context.root, report.base) or context.config
    blobs = git.files_at(report.base)
    sidecars = [model.yml_path for model in within(pair(blobs, old_config)) if model.yml_path]
    contents = git.read_blobs(blobs[path] for path in sidecars)
    foreign = {path for path in sidecars if is_dbt_file(path, contents[blobs[path]])}
    old_models = within(pair(blobs.keys() - foreign, old_config))
    before = _count(context, old_models, lambda path: contents[blobs[path]], lambda one: context.catalog(one)[1])
    return [Movement(path, before[path], after[path]) for path in sorted(touched)]


def _count(
    context: Context, models: list[Model], read: Callable[[str], bytes], catalog: Callable[[str], Store]
) -> defaultdict[str, Counts]:
    counted: defaultdict[str, Counts] = defaultdict(Counts)
    by_template: defaultdict[str, defaultdict[str, list[tuple[Model, Table]]]] = defaultdict(lambda: defaultdict(list))
    for model in models:
        table, platform = _table(model, read), context.named_platform(model.directory.template)
        try:
            by_template[model.directory.template][platform.urn(platform.name(table))].append((model, table))
        except SyncError:  # nothing says which table it builds
            counted[model.directory.path] += _counts(model, table, {})
    for template, by_urn in by_template.items():
        advance = context.progress("Measuring coverage", len(by_urn))
        for result in survey(catalog(template), ASPECTS, list(by_urn)):
            if result.failure:
                raise ServiceError.of([result.failure])
            for model, table in by_urn[result.urn]:
                counted[model.directory.path] += _counts(model, table, result.stored if is_live(result.stored) else {})
            advance()
    return counted


def _table(model: Model, read: Callable[[str], bytes]) -> Table:
    """With no sidecar to go by, the table is taken to be named like the file, in the directory's dataset."""
    defaults = model.directory.defaults
    if model.yml_path and (table := peek_sidecar(model.path, read(model.path), defaults, whole=True)):
        return table
    guess = with_defaults(Table(TableName("", "", PurePosixPath(model.path).stem), Location("")), defaults)
    return Table(guess.name, guess.location)  # defaults reach the catalog only through a sidecar


def _counts(model: Model, table: Table, stored: Aspects) -> Counts:
    shown, ours = view("", stored), table.descriptions()
    in_git = sum(bool(ours[key].value) for key in shown.descriptions().keys() & ours.keys() - {""})
    elsewhere = sum(bool(one.description.strip()) for one in shown.columns if column_key(one.name) not in ours)
    return Counts(
        models=1,
        with_sidecar=int(table.location.path == model.yml_path),
        with_owner=int(bool(table.lists.get("owners") or shown.details.get("owners"))),
        with_description=int(bool(ours[""].value if "" in ours else shown.table.description.strip())),
        columns_in_git=in_git,
        columns_only_in_catalog=elsewhere,
        columns_undescribed=len(shown.columns) - in_git - elsewhere,
    )
