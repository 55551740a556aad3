"""`stale`: the descriptions whose formulas have changed since they were last written or confirmed."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from catalog_sync.lineage.doubts.history import StaleTexts
from catalog_sync.lineage.graph import Graph
from catalog_sync.model.problem import ConfigError, Location, Problem, count, exit_code_of
from catalog_sync.model.progress import Progress
from catalog_sync.model.results.commands import StaleReport
from catalog_sync.project.discovery import Model, is_sql
from catalog_sync.project.selection.selector import Selector, select


def stale(graph: Graph, paths: tuple[Path, ...], progress: Progress) -> StaleReport:
    project = graph.inventory.project
    if not project.working_copy.has_commit:
        raise ConfigError("git", "This project has no Git history to read.", "Run this in a clone that has a commit.")
    selection = select(graph.inventory, Selector(paths))
    models = [pick.model for pick in selection.picks if pick.model.is_described and pick.model.sql_path]
    problems = [*selection.problems, *stale_texts(graph, models, progress), *_without_history(models)]
    problems.sort(key=lambda problem: problem.location or Location(""))
    return StaleReport(len(models), problems, exit_code_of(problems))


def _without_history(models: list[Model]) -> Iterator[Problem]:
    """Name the models of dbt or Dataform whose earlier SQL could be had only by running the tool on each commit."""
    nodes = (model.node for model in models if model.node and not model.file.endswith(".csv"))
    if keys := [node.key for node in nodes if not is_sql(node.key) and any(said.text for said in node.descriptions)]:
        message = f"The history of {count(len(keys), 'model')} was not read, since only a `.sql` file's can be."
        fix = "A pull request still lists the descriptions that it puts in doubt."
        yield Problem("doubts-unchecked", message, fix, level="warning", details=tuple(keys))


def stale_texts(graph: Graph, models: Iterable[Model], progress: Progress) -> Iterator[Problem]:
    entries = []
    for model in models:
        if entry := graph.entry(model):
            entries.append(entry)
        else:
            fix = "`catalog-sync validate` says what is wrong with it."
            yield Problem("doubts-unchecked", "This sidecar names no table.", fix, Location(model.path), "warning")
    texts = StaleTexts(graph)
    yield from texts.find(entries, progress("Reading history", len(entries)))
    if texts.hidden:
        message = f"This clone is shallow, and its history begins after {count(texts.hidden, 'description')} "
        message += f"{'was' if texts.hidden == 1 else 'were'} written. Any earlier change to a formula is hidden."
        fix = "Run `git fetch --unshallow`, or check out with `fetch-depth: 0`."
        yield Problem("doubts-unchecked", message, fix, level="warning")
