"""Finds the sidecars and checks them, offline."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache, partial

from catalog_sync.lineage.graph import Graph
from catalog_sync.model.problem import ConfigError, Location, Problem, SyncError, has_errors, listing
from catalog_sync.model.results.report import Report, TableResult
from catalog_sync.model.table import NO_NAME, Table, TableName, Target
from catalog_sync.pipeline.analyser import analysing
from catalog_sync.pipeline.datasets import DatasetCheck
from catalog_sync.pipeline.log import Item
from catalog_sync.pipeline.past import Past
from catalog_sync.pipeline.run import Run, digest
from catalog_sync.pipeline.sensitive import check_offline
from catalog_sync.project.discovery import Model, missing_directories, stem, unmatched_patterns
from catalog_sync.project.inventory import ModelTable
from catalog_sync.rules import structure
from catalog_sync.rules.facts import Facts
from catalog_sync.rules.ratchet import subject
from catalog_sync.rules.structure import downgraded_for_catch_up
from catalog_sync.selection.rewrites import Rewrites
from catalog_sync.selection.selector import Pick, Selection, Selector, select


@dataclass
class _Checked:
    pick: Pick
    sha256: str = ""
    table: Table | None = None
    name: TableName | None = None
    urn: str = ""
    problems: list[Problem] = field(default_factory=list)


@dataclass(frozen=True)
class Sequel:
    """What `validate` may start, when the other stages follow in the same process."""

    publish_early: Callable[[], None]  # once the change itself has passed, if a catch-up still has sidecars to parse
    screen: Callable[[Selection], Callable[[], list[Item]]]  # its result waits for the tables that need nothing


def validate(run: Run, selector: Selector, sequel: Sequel | None = None) -> None:
    project, report, inventory = run.project, run.report, run.services.inventory
    with run.log.stage("validate"):
        run.items = []
        run.services.workspace.save_targets([])
        run.services.workspace.remove("recipe*.yml")
        config = project.config
        if run.ratchet.is_recording and replace(selector, overwrite_edits=False) != Selector():
            raise ConfigError("usage", "--update-baseline lists every violation.", "Run it with no selector.")
        run.log.add(*missing_directories(project.root, config))
        platforms = [project.platform(directory.template) for directory in config.directories]
        report.scopes = sorted({one.scope(project) for one in platforms for project in one.projects})

        models = inventory.models
        selection = run.selection = select(project.root, config, models, selector)
        run.log.add(*selection.problems)
        report.base, report.overwrite_edits = selection.base, selector.overwrite_edits
        if selector.base is None or selection.changes_config:  # other changes are not told of it every time
            run.log.add(*unmatched_patterns(config, inventory.files))
        graph, selected = run.services.graph, {pick.model.path for pick in selection.picks if pick.reason != "catch-up"}
        run.log.add(*_shared_tables(models, selected, graph))
        report.models_without_sidecar = [pick.model.path for pick in selection.picks if not pick.model.yml_path]

        rewrites = Rewrites(project.root, selection.changes)
        described = [pick for pick in selection.picks if pick.model.yml_path]
        own = [pick for pick in described if pick.reason != "catch-up"]
        first, settled = (own, sequel.screen(selection)) if sequel else (described, list)
        with analysing(run.services, [pick.model.path for pick in own if pick.model.sql_path]):
            checked = _check_all(run, first, rewrites)
        for pick in selection.picks:
            if not pick.model.yml_path and pick.reason != "catch-up" and not graph.why_no_table(pick.model):
                run.log.add(*_apply_rules(run, pick, Table(NO_NAME, Location(pick.model.path)), rewrites))
                run.bare.append(pick.model)
        run.rebuilt = [pick.model for pick in selection.picks if pick.sql_changed and pick.model.sql_path]
        moves = checked or selection.formers or selection.loses_sql
        if (moves or run.ratchet.is_recording) and not selector.catch_up:
            _check_baseline(run, models)

        past = Past(inventory, selection, selector.catch_up)
        for one in checked:
            _add_target(run, one, past)
        DatasetCheck(run, selector, selection, past).check()
        if sequel and len(own) < len(described):
            if own and _has_passed(report):
                sequel.publish_early()
            goes_on = _has_passed(report) and "failed" not in report.stages.values()
            done = {item.target.yml_path: item for item in (settled() if goes_on else ())}
            run.items += done.values()
            report.tables += [item.result for item in done.values()]
            add_targets(
                run, [one for one in described if one.reason == "catch-up" and one.model.path not in done], past
            )
            run.items.sort(key=lambda item: item.target.yml_path)
            report.tables.sort(key=lambda table: (table.kind == "dataset", table.yml_path))

        gone = past.to_withdraw(with_history=selector.base is None or selector.catch_up or selection.changes_config)
        places = [path.resolve() for path in selector.paths] or [project.root]
        report.removed_sidecars = [
            one for one in gone if any(map((project.root / one.yml_path).is_relative_to, places))
        ]
        run.log.add(*past.removals({model.path for model in models if model.yml_path}, report.removed_sidecars))
        # A column may have its tag in the catalog, so this rule waits for `publish` if the run will get there.
        if not (sequel and _has_passed(report)):
            check_offline(run, run.items)
        if _has_passed(report):
            run.services.workspace.save_targets([item.target for item in run.items])


def add_targets(run: Run, picks: list[Pick], past: Past) -> None:
    """Check sidecars that only a catch-up selected, and add their tables to the run."""
    run.items = run.items or []
    for one in _check_all(run, picks, Rewrites(run.project.root, [])):
        _add_target(run, one, past)


def _has_passed(report: Report) -> bool:
    return not has_errors([problem for problem in report.problems if problem.stage == "validate"])


def _shared_tables(models: list[Model], selected: set[str], graph: Graph) -> Iterator[Problem]:
    """Warn where `layout` gives one table to several models. Two sidecars for one table are an error of their own."""
    by_name: defaultdict[TableName, list[Model]] = defaultdict(list)
    for model in (one for one in models if one.sql_path and one.directory.layout.patterns):
        by_name[replace(model.defaults.name, table=model.name)].append(model)
    for alike in (group for group in by_name.values() if group[1:] and any(one.path in selected for one in group)):
        by_urn: defaultdict[str, list[ModelTable]] = defaultdict(list)
        for entry in filter(None, map(graph.entry, alike)):
            by_urn[entry.urn].append(entry)
        for same in (group for group in by_urn.values() if group[1:] and not all(one.table for one in group)):
            paths = [one.model.sql_path or "" for one in same]
            message = f"`layout` gives the table {same[0].name} to several models: {listing(paths)}."
            fix = "Make the patterns tell them apart, or `exclude` all but one."
            yield Problem("duplicate-table", message, fix, Location(paths[0]), "warning")


def _check_all(run: Run, picks: list[Pick], rewrites: Rewrites) -> list[_Checked]:
    advance = run.services.progress("Checking sidecars", len(picks))
    checked = {}
    for pick in picks:
        checked[pick.model.path] = one = _Checked(pick)
        try:
            _check(run, one)
        except SyncError as error:
            one.problems.append(error.problem)
        advance()
    # Only now is every table's name known, which the SQL of the others needs.
    for one in checked.values():
        if one.table and not has_errors(one.problems):  # the rules would misjudge what could not be read
            one.problems += _apply_rules(run, one.pick, one.table, rewrites)
    urns = {one.urn for one in checked.values() if one.urn}
    namesakes = [(urn, entry.table) for urn in urns for entry in run.services.inventory.describing(urn) if entry.table]
    for problem in structure.duplicate_table(namesakes):
        if problem.location and problem.location.path in checked:
            checked[problem.location.path].problems.append(problem)
    return list(checked.values())


def _check(run: Run, one: _Checked) -> None:
    project, model = run.project, one.pick.model
    content = run.services.inventory.read(model)
    one.sha256 = digest(content)
    one.table, one.problems = project.sidecar(model.path, content)
    if table := one.table:
        one.problems += structure.missing_sql(
            table, model.sql_path, f"{stem(model.path)}.sql" in run.services.inventory.files
        )
        if table.name.dataset and table.name.table:
            entry = run.services.inventory.enter(model, table)
            one.name, one.urn = entry.name, entry.urn
        if model.directory.persist_docs and (limits := project.platform(model.directory.template).comment_limits):
            one.problems += structure.too_long(table, *limits)
        if table.tests and not has_errors(one.problems):
            from catalog_sync.sql.data_tests import faulty_conditions

            one.problems += faulty_conditions(table, project.platform(model.directory.template).dialect)
        one.table = run.compressed(table)


def _apply_rules(run: Run, pick: Pick, table: Table, rewrites: Rewrites) -> list[Problem]:
    model = pick.model
    platform = run.project.platform(model.directory.template)
    sql_alone = model.sql_path if model.yml_path and pick.sql_changed and not pick.sidecar_changed else None
    facts = Facts(
        table,
        has_sidecar=bool(model.yml_path),
        model_name=model.name,
        changed_sql_alone=sql_alone if sql_alone and rewrites.alters(sql_alone, platform.dialect) else None,
        vocabulary=run.project.config.vocabulary,
        sql_path=model.sql_path or "",
        dialect=platform.dialect,
        instance=platform.instance,
        # Catch-up repeats no warnings, so it need not read everybody's SQL.
        output=cache(partial(run.services.graph.row, model)) if model.sql_path and pick.reason != "catch-up" else None,
    )
    return list(run.ratchet.check(facts, model.directory.rules))


def _check_baseline(run: Run, models: list[Model]) -> None:
    if not any(run.ratchet.baseline.values()):
        return
    project = run.project
    subjects = [model.path for model in models if not model.yml_path]
    described = run.services.inventory.described
    subjects += [subject(one.table, project.platform(one.template).instance) for one in described if one.table]
    if len(subjects) == len(models):  # or a broken sidecar's table would seem to be gone
        datasets = (one for one in project.config.datasets if one.template in project.templates)
        subjects += [subject(one.table, project.platform(one.template).instance) for one in datasets]
        run.log.add(*run.ratchet.vanished(set(subjects), [directory.rules for directory in project.config.directories]))


def _add_target(run: Run, one: _Checked, past: Past) -> None:
    pick, name = one.pick, one.name
    result = TableResult(pick.model.path, pick.reason, str(name or ""), one.urn)
    run.report.tables.append(result)
    problems = downgraded_for_catch_up(one.problems, pick.model.path) if pick.reason == "catch-up" else one.problems
    run.log.add(*sorted((replace(p, subject=result.name) for p in problems), key=lambda p: p.location or Location("")))
    if not has_errors(problems) and one.table and name and run.items is not None:
        model = pick.model
        files = model.path, one.sha256, model.sql_path, model.directory.template
        target = Target(*files, name.project, name.dataset, name.table, one.urn, pick.reason, pick.sql_changed)
        target = past.annotate(target, one.table)
        result.reason = target.reason
        run.items.append(Item(target, one.table, result))
