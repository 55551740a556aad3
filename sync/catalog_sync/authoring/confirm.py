"""`confirm`: says in a sidecar that descriptions are still true, although their formulas have changed."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from catalog_sync.authoring.sidecar_edits import SidecarEdit, SidecarWriter
from catalog_sync.commands.stale import stale_texts
from catalog_sync.git.commands import Git
from catalog_sync.lineage.comparison import Comparison
from catalog_sync.lineage.doubts.change import Doubts
from catalog_sync.model.effects import Effect
from catalog_sync.model.problem import ConfigError, Location, Problem, SyncError, nearest
from catalog_sync.model.results.commands import Confirmation, Confirmed
from catalog_sync.model.table import column_key
from catalog_sync.pipeline.opening import OpenProject
from catalog_sync.pipeline.review.doubts import doubts_in_catalog
from catalog_sync.project.discovery import Model
from catalog_sync.project.selection.selector import Selector, select


@dataclass(frozen=True)
class ConfirmOptions:
    columns: tuple[str, ...] = ()  # an empty name is the table's own description. With none, all that is in doubt
    base: str | None = None
    dry_run: bool = False


def confirm(opened: OpenProject, path: Path, options: ConfirmOptions) -> Confirmed:
    result = Confirmed(options.dry_run)
    author = SidecarWriter(opened.inventory, options.dry_run, result)
    models = author.select((path,))
    if options.columns and path.is_dir():
        raise ConfigError("usage", f"`{path}` is a directory, and columns are one model's.", "Name its sidecar.")
    texts: dict[str, dict[str, str]] = {model.path: dict.fromkeys(options.columns, "") for model in models}
    if not options.columns:
        texts = _in_doubt(opened, models, options.base, author)
    for model in models:
        if texts.get(model.path):
            with author.attempt(model.path):
                result.confirmations += _write(opened, author, model, texts[model.path])
    author.finish()
    return result


def _in_doubt(
    opened: OpenProject, models: list[Model], base: str | None, author: SidecarWriter
) -> dict[str, dict[str, str]]:
    """Give the texts in doubt, by their model's path and then by their column."""
    if not opened.project.working_copy.has_commit:
        raise ConfigError("usage", "Without Git's history, what is in doubt is unknown.", "Name the columns.")
    paths = {model.sql_path: model.path for model in models} | {model.path: model.path for model in models}
    texts: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for problem in _problems(opened, models, base):
        path = problem.location.path if problem.location else None
        if problem.doubt:
            texts[problem.doubt.path].setdefault(problem.doubt.column, problem.doubt.text)
        elif problem.effect is Effect.IN_DOUBT:  # the SQL is not understood, so the question is about the whole file
            texts[paths.get(path, "")].setdefault("", "")
        elif path is None or path in paths:
            author.add(problem)
    return texts


def _problems(opened: OpenProject, models: list[Model], base: str | None) -> Iterator[Problem]:
    """Yield what the branch's pull request would be asked about, and what `stale` lists."""
    project = opened.project
    selector = Selector(base=base or Git(project.root).default_base())
    selection = select(opened.inventory, selector)
    doubts = Doubts(Comparison(opened.graph, selection, opened), level="warning")
    yield from doubts.in_sidecars()
    if any(entry.model in models for entry in doubts.tables.values()):
        yield from doubts_in_catalog(doubts, opened.destinations)
    yield from stale_texts(opened.graph, [model for model in models if model.is_described], opened.progress)


def _write(opened: OpenProject, author: SidecarWriter, model: Model, texts: dict[str, str]) -> list[Confirmation]:
    if why := opened.graph.why_no_table(model):
        raise SyncError("not-edited", f"This model has no description to confirm: {why}.")
    sidecar = author.open(model, opened.graph.built_table(model)[0])
    statements = sidecar.table.statements()
    confirmations = []
    for name, text in texts.items():
        if name and not text:
            _require_column(opened, model, sidecar, name)
        description, earlier = statements.get(column_key(name), (None, None))
        value = _new_value(earlier or "")
        (sidecar.column(name) if name else sidecar.block)["confirmed"] = value
        confirmations.append(Confirmation(sidecar.path, name, text or description or "", value))
    author.save(sidecar)
    return confirmations


def _require_column(opened: OpenProject, model: Model, sidecar: SidecarEdit, name: str) -> None:
    entry = opened.graph.entry(model)
    row = opened.graph.known_columns(entry) if entry else None
    if sidecar.listed(name) or not row or row.at(name):
        return
    known = [*(column.name for column in sidecar.table.columns), *(column for column, _ in row.walk())]
    similar = nearest(name, known)
    fix = f"Did you mean `{similar}`?" if similar else "Name a column of this model, or use --table for the table."
    raise SyncError("not-edited", f"This model has no column `{name}`.", fix, Location(model.path))


def _new_value(earlier: str) -> str:
    """Give today's date, with a count if the description has been confirmed today already."""
    today = date.today().isoformat()
    day, _, times = earlier.partition(".")
    if day != today:
        return today
    return f"{today}.{int(times) + 1 if times.isdecimal() else 2}"
