"""Measures how much is documented, and how a change moves that."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace

from catalog_sync.catalog.tables import require_tables
from catalog_sync.git.commands import Git
from catalog_sync.lineage.comparison import Comparison
from catalog_sync.lineage.graph import Graph
from catalog_sync.model.effects import Effect
from catalog_sync.model.kinds import DESCRIPTION, OWNERS
from catalog_sync.model.problem import Location, SyncError
from catalog_sync.model.progress import Progress
from catalog_sync.model.results.commands import Counts, Movement
from catalog_sync.model.results.report import Report
from catalog_sync.model.results.view import view
from catalog_sync.model.state import TableState
from catalog_sync.model.table import Table, column_key
from catalog_sync.pipeline.destination import Destinations
from catalog_sync.project.discovery import Model, find_models, is_yaml, stem
from catalog_sync.project.files import read_file
from catalog_sync.project.frameworks import with_nodes
from catalog_sync.project.project import Project
from catalog_sync.project.sidecars.reading import load_unchecked

_Load = Callable[[Model], Table | None]


def coverage_movement(
    report: Report, comparison: Comparison, destinations: Destinations, progress: Progress
) -> list[Movement]:
    """Compare the directories that a run touched before it, in the real catalog, and after it, as the run sees them.

    A model or column that is gone is left out of both sides, so that deleting it is no progress.
    """
    graph, project = comparison.now, comparison.now.inventory.project
    touched = _touched_directories(report, project)
    if not (touched and report.base):
        return []

    before, after = dict.fromkeys(touched, Counts()), dict.fromkeys(touched, Counts())
    kept: dict[str, tuple[str, set[str]]] = {}  # each model's directory and columns, by its path and by its id
    models = [model for model in graph.inventory.models if model.directory.path in touched]
    unplanned: dict[str, tuple[Model, Counts]] = {}  # by path, those whose table is as in the real catalog
    for model, table, state in read_models(graph, models, destinations, progress):
        counts = counts_of(model, table, state)
        after[model.directory.path] += counts
        if not model.node and not destinations[model.template].has_planned(state.urn):
            unplanned[model.path] = model, counts
        columns = {column_key(column.name) for column in state.columns.values()}
        kept[model.stem] = kept[state.urn or model.path] = model.directory.path, columns

    moves = {stem(old): stem(new) for old, new in comparison.selection.moves.items() if new}
    old_models, read_old, old_content = _models_at(project, report.base, touched, moves.keys() | kept.keys())
    changed = []
    for old in old_models:
        today, counts = unplanned.get(old.path, (None, Counts()))
        is_same = old == today and not old.node and old.stem not in moves
        if is_same and (not old.yml_path or old_content(old.path) == read_file(project.root, old.path)):
            before[old.directory.path] += counts
        else:
            changed.append(old)
    real = Destinations(destinations.connections)
    for model, table, state in read_models(graph, changed, real, progress, read_old):
        if successor := kept.get(moves.get(model.stem, model.stem)) or kept.get(state.urn):
            directory, columns = successor
            remaining = {key: column for key, column in state.columns.items() if column_key(column.name) in columns}
            before[directory] += counts_of(model, table, replace(state, columns=remaining))
    return [Movement(path, before[path], after[path]) for path in sorted(touched)]


def _touched_directories(report: Report, project: Project) -> set[str]:
    paths = [*(table.yml_path for table in report.tables if table.kind == "table"), *report.models_without_sidecar]
    for problem in report.problems:
        if problem.effect is Effect.SIDECAR_REMOVED and problem.location:
            paths.append(problem.location.path)
    return {directory.path for directory in map(project.config.directory_of, paths) if directory}


def _models_at(
    project: Project, commit: str, directories: set[str], stems: set[str]
) -> tuple[list[Model], _Load, Callable[[str], bytes]]:
    """Find a commit's models in these directories or with these paths, and ways to load and to read their sidecars."""
    git, config = Git(project.root), project.history.config_at(commit) or project.config
    blobs, files = git.files_at(commit), []
    for path in blobs:
        directory = config.directory_of(path)
        if directory and (directory.path in directories or stem(path) in stems):
            files.append(path)
    contents = git.read_blobs(blobs[path] for path in files if is_yaml(path))

    def read(path: str) -> bytes:
        return contents[blobs[path]]

    def load(model: Model) -> Table | None:
        sidecar = load_unchecked(model.path, read(model.path), model.defaults) if model.yml_path else None
        return frameworks.table(model.path, sidecar, model.defaults)[0]

    frameworks = project.frameworks_at(commit)
    models = with_nodes(frameworks, find_models(config, files, read), read)
    return [model for model in models if model.directory.path in directories or model.stem in stems], load, read


def read_models(
    graph: Graph, models: list[Model], destinations: Destinations, progress: Progress, load: _Load | None = None
) -> Iterator[tuple[Model, Table, TableState]]:
    """Yield each model that builds a table, with what Git and the catalog say. `load` reads an earlier sidecar."""
    load = load or (lambda model: graph.inventory.project.unchecked_sidecar(model.path))
    for destination, group in destinations.group(model for model in models if not graph.why_no_table(model)).items():
        platform = destination.named_platform
        by_urn: defaultdict[str, list[tuple[Model, Table]]] = defaultdict(list)
        for model in group:
            sidecar = load(model) if model.is_described else None
            # The sidecar may be an earlier version. Defaults reach the catalog only through a sidecar.
            table = sidecar or Table(graph.built_table(replace(model, yml_path=None))[0], Location(""))
            try:
                by_urn[platform.urn(platform.name(table))].append((model, table))
            except SyncError:  # the recipe cannot ingest its table
                yield model, table, TableState("")
        advance = progress("Measuring coverage", len(by_urn))
        for state in require_tables(destination.catalog, by_urn, [DESCRIPTION, OWNERS]):
            for model, table in by_urn[state.urn]:
                yield model, table, state if state.is_live else TableState(state.urn)
            advance()


def counts_of(model: Model, table: Table, state: TableState, inherited: Collection[str] | None = None) -> Counts:
    """`inherited` has the keys of the columns that take a text from elsewhere. By default, the record says which."""
    shown, ours = view(state), table.descriptions()
    in_git = sum(bool(ours[key].value) for key in shown.descriptions().keys() & ours.keys() - {""})
    others = [column for column in shown.columns if column_key(column.name) not in ours]
    if inherited is None:
        inherited = {column_key(column.name) for column in others if state.filled_from(column.name)}
    filled = [column for column in others if column_key(column.name) in inherited]
    elsewhere = sum(bool(column.description.strip()) for column in others if column_key(column.name) not in inherited)
    return Counts(
        models=1,
        with_sidecar=int(table.location.path == model.yml_path or bool(table.framework_files and ours)),
        with_owner=int(bool(table.lists.get("owners") or shown.details.get("owners"))),
        with_description=int(bool(ours[""].value if "" in ours else shown.table.description.strip())),
        columns_in_git=in_git,
        columns_only_in_catalog=elsewhere,
        columns_undescribed=len(shown.columns) - in_git - len(filled) - elsewhere,
        columns_inherited=len(filled),
    )
