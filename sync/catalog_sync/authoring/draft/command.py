"""`draft`: creates or completes a sidecar from what is already known. It invents no text."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from catalog_sync.authoring.draft.from_comments import comment_texts
from catalog_sync.authoring.draft.lookups import Lookups
from catalog_sync.authoring.draft.pruning import Pruner
from catalog_sync.authoring.sidecar_edits import SidecarEdit, SidecarWriter, is_literal
from catalog_sync.lineage.graph import Graph
from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.model.problem import EXPECTED, Location, NoAccess, Problem, SyncError, problems_of
from catalog_sync.model.progress import Progress
from catalog_sync.model.results.commands import Drafted, RemovedColumn
from catalog_sync.model.results.view import Shown, view
from catalog_sync.model.state import TableState
from catalog_sync.model.table import Text, column_key, with_structs
from catalog_sync.model.warehouse import Field, Found
from catalog_sync.pipeline.destination import Destinations
from catalog_sync.project.discovery import Model, stem
from catalog_sync.project.inventory import ModelTable
from catalog_sync.yamlio.writer import COMMENT


@dataclass(frozen=True)
class DraftOptions:
    dataset: str | None = None
    from_comments: bool = False
    prune: bool = False
    dry_run: bool = False


def draft(
    graph: Graph, destinations: Destinations, progress: Progress, paths: tuple[Path, ...], options: DraftOptions
) -> Drafted:
    result = Drafted(options.dry_run)
    author = SidecarWriter(graph.inventory, options.dry_run, result)
    named = {stem(str(path.resolve())) for path in paths if path.is_file()}
    models = author.select(paths)
    destinations.connections.checks_settings = False
    drafter = _Drafter(graph, Lookups(graph, destinations, models, options.dataset), author, options, named)
    advance = progress("Drafting", len(models))
    try:
        for model in models:
            with author.attempt(model.path):
                result.removed += drafter.complete(model)
            advance()
    except EXPECTED as error:  # what was removed so far must still be printed
        author.add(*problems_of(error))
    author.finish()
    return result


class _Drafter:
    def __init__(
        self, graph: Graph, lookups: Lookups, author: SidecarWriter, options: DraftOptions, named: set[str]
    ) -> None:
        self._named = named  # the models that were named one by one, each as a path without its extension
        self._lookups = lookups
        self._project = graph.inventory.project
        self._graph = graph
        self._author = author
        self._options = options
        self._dataset = options.dataset
        self._texts = cache(self._read_texts)
        self._offline: set[str] = set()  # "warehouse" and "catalog", once they cannot be reached

    def complete(self, model: Model) -> list[RemovedColumn]:
        """Draft a model's sidecar, and return the entries that were removed from it."""
        if why := self._graph.why_no_table(model):
            message = f"No sidecar was drafted: {why}."
            self._author.add(Problem("not-edited", message, "", Location(model.path), "notice", cause="build no table"))
            return []
        name, is_guess = self._graph.built_table(model)
        if model.node and not model.yml_path and self._dataset not in (None, name.dataset):
            message = f"This model is built in the dataset `{name.dataset}`, not `{self._dataset}`."
            raise SyncError("not-edited", message, "Leave out --dataset.")
        sidecar = self._author.open(model, replace(name, dataset=self._dataset or name.dataset))
        platform = self._project.named_platform(model.directory.template)
        name = platform.name(sidecar.table)
        if self._dataset not in (None, name.dataset):
            message = f"This sidecar already gives the dataset `{name.dataset}`, not `{self._dataset}`."
            raise SyncError("not-edited", message, "Correct its `dataset_id`.", sidecar.table.location)
        entry = ModelTable(model, name, platform.urn(name))
        answer = self._from_warehouse(entry)
        if isinstance(answer, Problem):
            message = f"Nothing was drafted for {name}. {answer.message}"
            self._author.add(replace(answer, message=message, location=Location(model.path)))
            return []
        table = answer or self._from_sql(entry)
        if not table:
            return []
        if self._options.prune:
            pruner = Pruner(self._graph, entry, answer)
            self._author.add(*pruner.prune(sidecar))
            # Until the table is rebuilt, the warehouse still has the columns that the SQL dropped.
            table = replace(table, fields=tuple(field for field in table.fields if not pruner.is_gone(field.name)))
        self._fill(sidecar, entry, table)
        removed = self._author.save(sidecar, even_empty=True)
        if is_guess and "warehouse" in self._offline and not self._dataset:
            cause = f"were put in the dataset `{name.dataset}`, which is only a guess"
            fix = "If it is wrong, delete the new sidecars, set `defaults.dataset_id` or `layout`, and draft again."
            message = f"The dataset `{name.dataset}` is only a guess."
            self._author.add(Problem("drafted-from-sql", message, fix, Location(sidecar.path), "notice", cause=cause))
        return removed

    def _fill(self, sidecar: SidecarEdit, entry: ModelTable, table: Found) -> None:
        """List the table's columns, and describe it and them with the warehouse's comments or with upstream text."""
        state = self._stored(entry)
        shown = view(state).descriptions() if state else {}
        filled = {key for key in shown if state and state.filled_from(key)}
        # Text in a sidecar would replace what somebody typed into the catalog.
        described = sidecar.table.descriptions().keys() | filled
        described |= self._edited_in_catalog({key: shown[key] for key in shown.keys() - filled}, sidecar)
        directory = entry.model.directory
        by_default = {key for key, text in directory.defaults.descriptions().items() if text.value}
        for field in (Field("", table.comment), *table.fields):
            key = column_key(field.name)
            if key and not sidecar.listed(field.name):
                sidecar.column(field.name).update(_role_comment(table, field.name))
            if key in described:
                continue
            comment = field.comment.strip() if is_literal(field.comment) else ""
            upstream = "" if comment else self._inherited(entry, key, ())
            if text := comment or ("" if directory.inherits else upstream):
                sidecar.describe(field.name, text)
            elif upstream or key in by_default:  # a run gives it that text
                described.add(key)
        if self._options.from_comments:
            described |= {column_key(field.name) for field in table.fields if field.comment.strip()}
            described |= {key for key, column in shown.items() if column.description.strip()}
            self._fill_from_comments(sidecar, entry, described)

    def _fill_from_comments(self, sidecar: SidecarEdit, entry: ModelTable, described: set[str]) -> None:
        """Describe the columns that have no text anywhere, including those that are not built yet."""
        try:
            texts = comment_texts(self._graph, entry)
        except NotUnderstood as error:
            message = f"No comments could be taken from the SQL: {error}."
            fix = "Draft again once the SQL is understood."
            cause = f"{error.summary}. Their comments were not read"
            location = Location(entry.model.sql_path or entry.model.path)
            self._author.add(Problem("not-imported", message, fix, location, "warning", cause=cause))
            return
        for name, text in texts.items():
            if column_key(name) not in described and is_literal(text):
                for struct in with_structs(name):
                    sidecar.column(struct)
                sidecar.column(name).setdefault("description", text)

    def _from_warehouse(self, entry: ModelTable) -> Found | Problem | None:
        if "warehouse" in self._offline:
            return None
        try:
            answer = self._lookups.in_warehouse(entry)
        except NoAccess as error:
            self._go_offline("warehouse", error, "Columns come from the SQL alone.")
            return None
        if isinstance(answer, Found | Problem):
            return answer
        fix = f"Did you mean `{answer.nearest}`? " if answer.nearest else ""
        fix += "If it exists under another name, correct `dataset_id` or `name`, and draft again."
        message = f"{entry.name} is not in the warehouse yet, so its columns come from the SQL."
        self._author.add(Problem("drafted-from-sql", message, fix, Location(entry.model.path), "notice"))
        return None

    def _go_offline(self, service: str, error: NoAccess, consequence: str) -> None:
        self._offline.add(service)
        self._author.add(replace(error.problem, message=f"{consequence} {error}", level="warning"))

    def _from_sql(self, entry: ModelTable) -> Found | None:
        model = entry.model
        if not model.sql_path or (model.node and not model.node.has_sql):
            return Found(entry.name, "table", ())
        try:
            row = self._graph.output(entry).row
        except NotUnderstood as error:
            message = f"No columns could be drafted from the SQL: {error}."
            fix = "Draft again once the SQL is understood, or the table is built."
            if stem(str((self._project.root / model.path).resolve())) in self._named:
                raise SyncError("not-edited", message, fix, Location(model.sql_path)) from None
            cause = f"{error.summary}. They were not drafted"
            self._author.add(Problem("not-edited", message, fix, Location(model.sql_path), "warning", cause=cause))
            return None
        if not row.is_fully_named:
            message = "The SQL does not name all of its table's columns."
            fix = "Draft it again once the table is built."
            cause = "do not name all of their columns in their SQL"
            self._author.add(
                Problem("drafted-from-sql", message, fix, Location(model.sql_path), "warning", cause=cause)
            )
        fields = tuple(Field(name) for name, _ in row.walk())
        return Found(entry.name, "table", fields, "", *self._graph.script(model).layout())

    def _stored(self, entry: ModelTable) -> TableState | None:
        if "catalog" in self._offline:
            return None
        try:
            return self._lookups.in_catalog(entry)
        except NoAccess as error:
            self._go_offline("catalog", error, "Drafted text may replace edits in the catalog: read the plan.")
            return None

    def _edited_in_catalog(self, shown: dict[str, Shown], sidecar: SidecarEdit) -> set[str]:
        """Find the keys of the descriptions that somebody has edited in the catalog."""
        edited = {key for key, column in shown.items() if column.source == "edited"}
        if edited - sidecar.table.descriptions().keys():
            message = "Where somebody has edited the text in the catalog, none was drafted."
            fix = "`catalog-sync import catalog` brings theirs in."
            self._author.add(Problem("value-kept", message, fix, Location(sidecar.path), "notice"))
        return edited

    def _inherited(self, entry: ModelTable, column: str, seen: tuple[str, ...]) -> str:
        """Take a column's text from upstream, through the models that pass it on unchanged."""
        value = None
        if column and entry.model.sql_path and entry.urn not in seen:
            with suppress(NotUnderstood):
                value = self._graph.output(entry).row.at(column)
        if not (value and len(value.copied) == 1):
            return ""
        (origin,) = value.origins
        upstream = self._graph.builder(self._graph.urn(entry.model, origin.table), origin.table)
        if not upstream:
            return ""
        if (
            origin.column
            and upstream.model.is_described
            and (text := self._texts(upstream.model.path).get(origin.column))
        ):
            return text.typed or text.value
        return self._inherited(upstream, origin.column, (*seen, entry.urn))

    def _read_texts(self, path: str) -> dict[str, Text]:
        table, _ = self._project.sidecar(path)
        return table.descriptions() if table else {}


def _role_comment(table: Found, column: str) -> dict[str, str]:
    """Note a partition or clustering column in a comment, since a description would replace the column's own."""
    roles = {"partition": table.partitioned_by, "clustering": table.clustered_by}
    held = [role for role, names in roles.items() if column_key(column) in map(column_key, names)]
    return {COMMENT: f"{' and '.join(held)} column"} if held else {}
