"""`draft`: creates or completes a sidecar from what is already known. It invents no text."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path, PurePosixPath

from catalog_sync.commands.authoring import Author, Sheet, is_literal
from catalog_sync.model.findings import Written
from catalog_sync.model.problem import ConfigError, Location, Problem, SyncError
from catalog_sync.model.table import TableName, Text, column_key
from catalog_sync.model.warehouse import Field, Found
from catalog_sync.pipeline.services import Context
from catalog_sync.plan.publishing import ASPECTS
from catalog_sync.plan.visible import view
from catalog_sync.repo.discovery import Model
from catalog_sync.repo.files import read_file
from catalog_sync.repo.inventory import Entry
from catalog_sync.sql.value import NotUnderstood
from catalog_sync.yamlio.writer import COMMENT


def draft(context: Context, paths: tuple[Path, ...], dataset: str | None, dry_run: bool) -> Written:
    author = Author(context, dry_run)
    drafter = _Drafter(context, author, dataset)
    models = author.select(paths)
    advance = context.progress("Drafting", len(models))
    for model in models:
        with author.attempt(model.path):
            drafter.complete(model)
        advance()
    return author.finish()


class _Drafter:
    def __init__(self, context: Context, author: Author, dataset: str | None) -> None:
        self._context, self._author, self._graph, self._dataset = context, author, author.graph, dataset
        self._texts = cache(self._read_texts)
        self._is_offline: defaultdict[str, bool] = defaultdict(bool)  # by service

    def complete(self, model: Model) -> None:
        sheet = self._author.open(model, self._name(model))
        platform = self._context.named_platform(model.directory.template)
        name = platform.name(sheet.table)
        if self._dataset not in (None, name.dataset):
            message = f"This sidecar already gives the dataset `{name.dataset}`, not `{self._dataset}`."
            raise SyncError("not-edited", message, "Correct its `dataset_id`.", sheet.table.location)
        entry = Entry(model, name, platform.urn(name))
        found = self._from_warehouse(entry) or self._from_sql(entry)
        # Text in a sidecar would replace what somebody typed into the catalog.
        taken = sheet.table.descriptions().keys() | self._edited(entry, sheet)
        for field in (Field("", found.comment), *found.fields):
            key = column_key(field.name)
            if key and not sheet.listed(field.name):
                sheet.column(field.name).update(_marks(found, field.name))
            comment = field.comment.strip() if is_literal(field.comment) else ""
            if key not in taken and (text := comment or self._inherited(entry, key, ())):
                sheet.describe(field.name, text)
        self._author.save(sheet, even_empty=True)

    def _name(self, model: Model) -> TableName:
        entry, path = self._graph.entry(model), PurePosixPath(model.path)
        name = entry.name if entry else TableName("", path.parent.name, path.stem)
        return replace(name, dataset=self._dataset or name.dataset)

    def _from_warehouse(self, entry: Entry) -> Found | None:
        if self._is_offline["warehouse"]:
            return None
        try:
            answer = self._context.warehouse(entry.template).inspect([entry.name], lambda: None)[entry.name]
        except ConfigError as error:
            self._go_offline("warehouse", error, "Columns come from the SQL alone.")
            return None
        if isinstance(answer, Problem):
            self._author.add(replace(answer, location=Location(entry.model.path)))
            raise SyncError("not-edited", f"{entry.name} could not be looked up, so nothing was drafted.")
        if not isinstance(answer, Found):
            fix = f"Did you mean `{answer.nearest}`? " if answer.nearest else ""
            fix += "If it exists under another name, correct `dataset_id` or `name`, and draft again."
            message = f"{entry.name} is not in the warehouse yet, so its columns come from the SQL."
            self._author.add(Problem("drafted-from-sql", message, fix, Location(entry.model.path), "notice"))
        return answer if isinstance(answer, Found) else None

    def _go_offline(self, service: str, error: ConfigError, consequence: str) -> None:
        if error.problem.rule not in ("credentials", "unset-variable"):
            raise error
        self._is_offline[service] = True
        self._author.add(replace(error.problem, message=f"{consequence} {error}", level="warning"))

    def _from_sql(self, entry: Entry) -> Found:
        model = entry.model
        if not model.sql_path:
            return Found(entry.name, "table", ())
        try:
            row = self._graph.output(entry).row
        except NotUnderstood as error:
            message = f"No columns could be drafted from the SQL: {error}."
            raise SyncError(
                "not-edited", message, "Draft it once its table is built.", Location(model.sql_path)
            ) from None
        if not row.is_fully_named:
            message = "The SQL does not name all of its table's columns."
            fix = "Draft it again once the table is built."
            self._author.add(Problem("drafted-from-sql", message, fix, Location(model.sql_path), "warning"))
        fields = tuple(Field(name) for name, _ in row.walk())
        return Found(entry.name, "table", fields, "", *self._graph.script(model).layout())

    def _edited(self, entry: Entry, sheet: Sheet) -> set[str]:
        if self._is_offline["catalog"]:
            return set()
        try:
            stored = self._context.catalog(entry.template)[1].read([entry.urn], ASPECTS)[entry.urn]
        except ConfigError as error:
            self._go_offline("catalog", error, "Drafted text may replace edits in the catalog: read the plan.")
            return set()
        edited = {key for key, shown in view("", stored).descriptions().items() if shown.source == "edited"}
        if edited - sheet.table.descriptions().keys():
            message = "Where somebody has edited the text in the catalog, none was drafted."
            fix = "`catalog-sync import datahub` brings theirs in."
            self._author.add(Problem("value-kept", message, fix, Location(sheet.path), "notice"))
        return edited

    def _inherited(self, entry: Entry, column: str, seen: tuple[str, ...]) -> str:
        """Through as many models as pass the column on unchanged. A reference to shared text stays one."""
        value = None
        if column and entry.model.sql_path and entry.urn not in seen:
            with suppress(NotUnderstood):
                value = self._graph.output(entry).row.at(column)
        if not (value and value.is_copy):
            return ""
        (origin,) = value.origins
        if not (upstream := self._graph.builder(self._graph.urn(entry.model, origin.table), origin.table)):
            return ""
        if origin.column and (text := self._texts(upstream.model.yml_path).get(origin.column)):
            return text.typed or text.value
        return self._inherited(upstream, origin.column, (*seen, entry.urn))

    def _read_texts(self, path: str | None) -> dict[str, Text]:
        table, _ = self._context.sidecar(path, read_file(self._context.root, path)) if path else (None, [])
        return table.descriptions() if table else {}


def _marks(found: Found, column: str) -> dict[str, str]:
    """In a comment, since as text they would replace the column's own."""
    roles = {"partition": found.partitioned_by, "clustering": found.clustered_by}
    held = [role for role, names in roles.items() if column_key(column) in map(column_key, names)]
    return {COMMENT: f"{' and '.join(held)} column"} if held else {}
