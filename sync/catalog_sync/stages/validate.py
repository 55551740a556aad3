"""Finds the sidecars and checks them, offline."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace

from catalog_sync import rules
from catalog_sync.context import Context
from catalog_sync.core.problem import Location, Problem, SyncError, count
from catalog_sync.core.report import Scope, TableResult
from catalog_sync.core.table import Table, TableName, Target
from catalog_sync.project.discovery import Model, discover, missing_directories
from catalog_sync.project.files import read_file
from catalog_sync.project.selection import Former, Pick, Selector, select
from catalog_sync.project.sidecar import check_sidecar, peek_sidecar
from catalog_sync.run import Item, Run, digest


@dataclass
class _Checked:
    pick: Pick
    sha256: str = ""
    table: Table | None = None
    name: TableName | None = None
    urn: str = ""
    problems: list[Problem] = field(default_factory=list)


def validate(run: Run, selector: Selector) -> None:
    context, report = run.context, run.report
    with run.stage("validate"):
        run.items = []
        context.workspace.save_targets([])
        context.workspace.remove("recipe*.yml")
        config = context.config
        run.add(*missing_directories(context.root, config))
        platforms = [context.platform(directory.template) for directory in config.directories]
        report.scopes = sorted({Scope(project, one.env) for one in platforms for project in one.projects})

        models = discover(context.root, config)
        selection = select(context.root, config, models, selector)
        run.add(*selection.problems)
        report.base = selection.base
        report.models_without_sidecar = [pick.model.path for pick in selection.picks if not pick.model.yml_path]

        checked = _check_all(context, [pick for pick in selection.picks if pick.model.yml_path])
        everyone = [(one.urn, one.table) for one in checked.values() if one.urn and one.table]
        if checked or selection.formers:
            everyone += _peek_all(context, [model for model in models if model.yml_path and model.path not in checked])
        for problem in rules.duplicate_table(everyone):
            if problem.location and problem.location.path in checked:
                checked[problem.location.path].problems.append(problem)

        past = _Past(context, selection.formers, {urn for urn, _ in everyone})
        for one in checked.values():
            _enlist(run, one, past)
        run.add(*past.removals({model.path for model in models if model.yml_path}))
        if not any(problem.level == "error" for problem in report.problems):
            context.workspace.save_targets([item.target for item in run.items])


def _check_all(context: Context, picks: list[Pick]) -> dict[str, _Checked]:
    advance = context.progress("Checking sidecars", len(picks))
    checked = {}
    for pick in picks:
        checked[pick.model.path] = one = _Checked(pick)
        try:
            _check(context, one)
        except SyncError as error:
            one.problems.append(error.problem)
        advance()
    return checked


def _check(context: Context, one: _Checked) -> None:
    model = one.pick.model
    content = read_file(context.root, model.path)
    one.sha256 = digest(content)
    one.table, one.problems = check_sidecar(model.path, content)
    if table := one.table:
        one.problems += [*rules.duplicate_column(table), *rules.missing_sql(table, model.sql_path)]
        one.problems += rules.stale_sidecar(model.sql_path, one.pick.sql_changed, one.pick.sidecar_changed)
        if table.name.dataset and table.name.table:
            platform = context.platform(model.directory.template)
            one.name = platform.name(table)
            one.urn = platform.urn(one.name)


def _peek_all(context: Context, models: list[Model]) -> Iterator[tuple[str, Table]]:
    for model in models:
        with suppress(SyncError):  # its problems are reported when it is selected
            if table := peek_sidecar(model.path, read_file(context.root, model.path)):
                platform = context.platform(model.directory.template)
                yield platform.urn(platform.name(table)), table


def _enlist(run: Run, one: _Checked, past: "_Past") -> None:
    pick, name = one.pick, one.name
    result = TableResult(pick.model.path, pick.reason, str(name or ""), one.urn)
    run.report.tables.append(result)
    problems = sorted((replace(p, subject=result.name) for p in one.problems), key=lambda p: p.location or Location(""))
    is_valid = not any(problem.level == "error" for problem in problems)
    if not is_valid and pick.reason == "catch-up":
        # Somebody else's broken file must not stop this change from shipping.
        skipped = Problem("sidecar-skipped", "This sidecar was skipped.", "Mend it.", Location(pick.model.path))
        run.add(*(replace(problem, level="warning") for problem in (*problems, skipped)))
        return
    run.add(*problems)
    if is_valid and one.table and name and run.items is not None:
        target = Target(
            yml_path=pick.model.path,
            yml_sha256=one.sha256,
            sql_path=pick.model.sql_path,
            template=pick.model.directory.template,
            project_id=name.project,
            dataset_id=name.dataset,
            table_name=name.table,
            urn=one.urn,
            reason=pick.reason,
            sql_changed=pick.sql_changed,
        )
        target = past.annotate(target, one.table)
        result.reason = target.reason
        run.items.append(Item(target, one.table, result))


def _texts(table: Table) -> dict[str, str]:
    return {key: text.value for key, text in table.descriptions().items()}


class _Past:
    """Matches the changed sidecars' earlier versions to today's: by URN, and only failing that by path."""

    def __init__(self, context: Context, formers: list[Former], urns: set[str]) -> None:
        self._by_urn: dict[str, Former] = {}
        for former in formers:
            with suppress(SyncError):
                platform = context.platform(former.template)
                self._by_urn[platform.urn(platform.name(former.table))] = former
        self._gone = [former for urn, former in self._by_urn.items() if urn not in urns]

    def annotate(self, target: Target, table: Table) -> Target:
        if former := self._by_urn.get(target.urn):
            removed = former.table.descriptions().keys() - table.descriptions().keys()
            only_moved = former.table.location.path != target.yml_path and _texts(former.table) == _texts(table)
            reason = "touched" if only_moved else target.reason
            return replace(target, reason=reason, removed_descriptions=tuple(sorted(removed)))
        old_name = next((former.table.name for former in self._gone if former.new_path == target.yml_path), None)
        return replace(target, renamed_from=old_name)

    def removals(self, sidecars: set[str]) -> Iterator[Problem]:
        for former in self._gone:
            if former.new_path not in sidecars:
                table = former.table
                texts = count(sum(bool(text.value) for text in table.descriptions().values()), "description")
                message = (
                    f"{table.name.dataset}.{table.name.table} no longer has a listed sidecar. "
                    f"The catalog is left alone, and keeps the table and its {texts}."
                )
                fix = 'To clear them, keep the sidecar for one more run, with `external: true` and `description: ""`.'
                yield Problem("sidecar-removed", message, fix, Location(table.location.path), "notice")
