"""`coverage`: how much is documented, in Git or in the catalog."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from catalog_sync.catalog.protocol import Catalog
from catalog_sync.catalog.tables import require_tables
from catalog_sync.git.commands import Git
from catalog_sync.model.kinds import DESCRIPTION, OWNERS
from catalog_sync.model.problem import Effect, Location, SyncError
from catalog_sync.model.results.commands import Counts, Coverage, Movement
from catalog_sync.model.results.view import view
from catalog_sync.model.state import TableState
from catalog_sync.model.table import Table, column_key
from catalog_sync.pipeline.run import Run
from catalog_sync.pipeline.services import Services
from catalog_sync.project.discovery import Model, find_models, is_yaml, stem
from catalog_sync.project.files import read_file
from catalog_sync.project.sidecars.reading import load_unchecked

_Measured = tuple[Model, Table, TableState]


def coverage(services: Services) -> Coverage:
    directories = {directory.path: Counts() for directory in services.project.config.directories}
    read = partial(read_file, services.project.root)
    for model, table, state in _measure(services, services.inventory.models, read, services.catalog):
        directories[model.directory.path] += _counts(model, table, state)
    return Coverage(directories, sum(directories.values(), Counts()))


def movement(run: Run) -> list[Movement]:
    """Compare the directories that a run touched before it, in the real catalog, and after it, as the run sees them.

    A model or column that is gone is left out of both sides, so that deleting it is no progress.
    """
    services, report = run.services, run.report
    paths = [*(table.yml_path for table in report.tables if table.kind == "table"), *report.models_without_sidecar]
    paths += [one.location.path for one in report.problems if one.effect is Effect.SIDECAR_REMOVED and one.location]
    touched = {directory.path for path in paths if (directory := services.project.config.directory_of(path))}
    if not (touched and report.base and run.selection):
        return []

    before, after = dict.fromkeys(touched, Counts()), dict.fromkeys(touched, Counts())
    kept: dict[str, tuple[str, set[str]]] = {}  # each model's directory and columns, by its path and by its id
    models = [model for model in services.inventory.models if model.directory.path in touched]
    for model, table, state in _measure(services, models, partial(read_file, services.project.root), run.catalog):
        after[model.directory.path] += _counts(model, table, state)
        columns = {column_key(one.name) for one in state.columns.values()}
        kept[stem(model.path)] = kept[state.urn or model.path] = model.directory.path, columns

    git, moves = Git(services.project.root), {stem(old): stem(new) for old, new in run.selection.moves.items() if new}
    old_config = services.project.history.config_at(report.base) or services.project.config
    blobs = git.files_at(report.base)
    listed = ((path, directory) for path in blobs if (directory := old_config.directory_of(path)))
    files = [
        path for path, directory in listed if directory.path in touched or stem(path) in moves or stem(path) in kept
    ]
    contents = git.read_blobs(blobs[path] for path in files if is_yaml(path))
    old_models = find_models(old_config, files, lambda path: contents[blobs[path]])
    for model, table, state in _measure(services, old_models, lambda path: contents[blobs[path]], services.catalog):
        if now := kept.get(moves.get(stem(model.path), stem(model.path))) or kept.get(state.urn):
            remaining = {key: one for key, one in state.columns.items() if column_key(one.name) in now[1]}
            before[now[0]] += _counts(model, table, replace(state, columns=remaining))
    return [Movement(path, before[path], after[path]) for path in sorted(touched)]


def _measure(
    services: Services, models: list[Model], read: Callable[[str], bytes], catalog: Callable[[str], Catalog]
) -> Iterator[_Measured]:
    by_template: defaultdict[str, defaultdict[str, list[tuple[Model, Table]]]] = defaultdict(lambda: defaultdict(list))
    for model in (one for one in models if not services.graph.why_no_table(one)):
        defaults, platform = model.defaults, services.project.named_platform(model.directory.template)
        sidecar = load_unchecked(model.path, read(model.path), defaults) if model.yml_path else None
        # The sidecar may be an earlier version. Defaults reach the catalog only through a sidecar.
        table = sidecar or Table(services.graph.built_table(replace(model, yml_path=None))[0], Location(""))
        try:
            by_template[model.directory.template][platform.urn(platform.name(table))].append((model, table))
        except SyncError:  # the recipe cannot ingest its table
            yield model, table, TableState("")
    for template, by_urn in by_template.items():
        advance = services.progress("Measuring coverage", len(by_urn))
        for state in require_tables(catalog(template), by_urn, [DESCRIPTION, OWNERS]):
            for model, table in by_urn[state.urn]:
                yield model, table, state if state.is_live else TableState(state.urn)
            advance()


def _counts(model: Model, table: Table, state: TableState) -> Counts:
    shown, ours = view(state), table.descriptions()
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
