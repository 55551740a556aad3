"""The links between models: which one builds a table, and what each one reads."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING

from catalog_sync.catalog.protocol import Catalog
from catalog_sync.frameworks.seam import DISABLED, is_unnamed
from catalog_sync.lineage.analyses import Analyses, OutputSummary, Summary
from catalog_sync.lineage.model_sql import ModelSql
from catalog_sync.lineage.wildcards import matching_tables
from catalog_sync.model.ids import base_name, id_parts
from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.model.problem import SyncError
from catalog_sync.model.table import TableName
from catalog_sync.project.discovery import Model
from catalog_sync.project.inventory import Inventory, ModelTable
from catalog_sync.project.recipe_template import expand
from catalog_sync.sql.results import Analysis, Output
from catalog_sync.sql.value import Value

if TYPE_CHECKING:
    from catalog_sync.sql.analysis import Script
    from catalog_sync.sql.syntax.suffixes import Suffixes

# With these, Jinja may put a name together. Each starts at a brace, which makes the search many times faster.
_MAY_COMPOSE_NAME = re.compile(
    r"\{%[-+]?\s*(include|import|from|extends|for|set)\b|\{(?<=\w\{)[{%#]|\}(?<=[}%#]\})[\w{]|\{\{-|\}(?<=-\})\}"
    r"|\{\{[^{}]{0,500}(~|['\"]\s*[+%]|\+\s*['\"]|\b(replace|format|join)\b)"
)
_WORD = re.compile(r"\w+\*?")
_WILDCARD_END = re.compile(r"\*(?<=[\w.}-]\*)(?:[`'\"]|\s*\}\})")
_NAME_END = re.compile(r"[\w-]*$")


class Graph(ModelSql):
    def __init__(self, inventory: Inventory) -> None:
        super().__init__(inventory)
        self._analyses = Analyses(self, self._project.cache)
        self._alone = Analyses(self, self._project.cache, alone=True)
        self._inputs: dict[str, set[str] | NotUnderstood] = {}
        self._only_in_catalog: set[str] = set()  # the ids that a wildcard may match, and that no file here gives
        self._clues = cache(self._find_clues)
        self.builder = cache(self._find_builder)
        self._bare_by_urn: dict[str, dict[str, ModelTable]] = {}  # the models with no sidecar, by URN and then by path
        self._wildcard_starts = cache(self._find_wildcard_starts)
        self._matchable = cache(self._find_matchable)
        self._catalogs: dict[str, Callable[[str], Iterable[str]]] = {}  # each lists a platform's tables, by address
        self._outside: set[str] = set()  # the ids of other tables that are known to exist
        self.has_wildcards = False  # whether any SQL so far has had one that is not surely over dates

    def use_catalog(self, catalog: Catalog) -> None:
        """Let wildcards match a catalog's tables too. They are listed once, and only if a wildcard needs them."""
        if catalog.address not in self._catalogs:
            self._catalogs[catalog.address] = cache(catalog.tables)
            self._forget_matches()

    def use_table(self, urn: str) -> None:
        """Let wildcards match a table that no model here may build."""
        self._outside.add(urn)
        self._forget_matches()

    def _forget_matches(self) -> None:
        if self.has_wildcards:
            self._analyses.forget()
            self._alone.forget()
            self._matchable.cache_clear()
            self._inputs.clear()

    def _linked(self, model: Model, script: Script) -> Script:
        return script.configured(matches=partial(self.matches, model))

    def matches(self, reader: Model, wildcard: TableName, suffixes: Suffixes) -> list[TableName]:
        """List the tables that a wildcard in the reader's SQL stands for."""
        if suffixes.are_dates:
            return [wildcard]
        return matching_tables(wildcard, suffixes, self.matchable(reader, wildcard), partial(self.urn, reader))

    def matchable(self, reader: Model, wildcard: TableName) -> set[str]:
        """List the ids of the tables among which a wildcard that is not surely over dates chooses."""
        self.has_wildcards = True
        own = self.entry(reader)
        return self._matchable(self.urn(reader, wildcard), base_name(wildcard.table)) - {own and own.urn}

    def is_only_in_catalog(self, reader: Model, name: TableName) -> bool:
        """Tell whether a name may have come from the catalog, through a wildcard, and from no file here."""
        return bool(self._only_in_catalog) and self.urn(reader, name) in self._only_in_catalog

    def _find_matchable(self, sharded: str, start: str) -> set[str]:
        """List the ids that a wildcard may match. `sharded` is its id if it is over dates."""
        urns = set(self._outside)
        for address, tables in list(self._catalogs.items()):
            try:
                urns.update(urn for urn in tables(id_parts(sharded)[0]) if start in urn.lower())
            except SyncError:
                del self._catalogs[address]  # what can do without the catalog may still go on
                raise
        first_word = next(iter(_WORD.findall(start)), "")
        for word in [word for word in self._bare_by_word if word is None or word.startswith(base_name(first_word))]:
            self._index_bare(word)
        entries = self.inventory.described_from(start)
        for builders in self._bare_by_urn.values():
            entries += builders.values()
        self._only_in_catalog |= urns - {entry.urn for entry in entries} - {sharded}
        urns.update(entry.urn for entry in entries)
        if any(entry.urn == sharded and self._builds_plain_table(entry) for entry in entries):
            urns.remove(sharded)  # `sales` only shares its id with the shards that `sales_*` might have had
        return urns

    def _builds_plain_table(self, entry: ModelTable) -> bool:
        """Tell whether a model's table is not sharded. A sidecar may name shards without their date."""
        model = entry.model
        written = self._written_table(model) if model.sql_path and not model.node else None
        written = model.node.table if model.node and model.sql_path else written
        if model.is_described and not written:
            return False
        names = [entry.name, written or entry.name]
        return all(base_name(name.table) == name.table.lower() for name in names)

    def mentioning(self, table: str, models: list[Model]) -> list[Model]:
        """List the models whose text may name the table, so that the others need not be parsed."""
        word = base_name(table)
        mentioning = []
        for model in models:
            if model.sql_path:
                clues = self._clues(model.sql_path)
                if clues is None or word in clues or table.lower().startswith(self._wildcard_starts(model.sql_path)):
                    mentioning.append(model)
        return mentioning

    def _find_wildcard_starts(self, path: str) -> tuple[str, ...]:
        """List what stands before the `*` of each name in a model's text that may be a wildcard."""
        clues = self._clues(path) or ""
        starts = set()
        for star in _WILDCARD_END.finditer(clues):
            starts.add(_NAME_END.findall(clues[max(star.start() - 200, 0) : star.start()])[0])
        return tuple(starts)

    def _find_clues(self, path: str) -> str | None:
        """Return all the text that a table's name could come from, or None if some comes from elsewhere."""
        text = self._lowercase_text(path)
        model = self._project.frameworks.models.get(path)
        model = model or Model(path, None, self._project.config.directory_of_model(path))
        if model.node and model.node.why_no_table == DISABLED:
            return ""
        with suppress(NotUnderstood):
            if model.directory.sql.get("placeholders", "jinja") == "jinja" and not model.node:
                settings = expand(model.directory.sql) if "{{" in text else ""
                return None if _MAY_COMPOSE_NAME.search(text) else f"{text} {path} {settings}".lower()
            # Rendering takes far less time than parsing.
            text = " ".join(self._rendered_texts(model))
        return " ".join([text, path, *map(str, model.node.inputs if model.node else ())]).lower()

    @cached_property
    def _bare_by_word(self) -> dict[str | None, list[Model]]:
        """The models with no sidecar, under each word of their clues. Under None, those that could name any table.

        All the others are also under the empty word, for a name that has no word in it.
        """
        models: dict[str | None, list[Model]] = {}
        cached_base_name = cache(base_name)
        for model in self.inventory.models:
            if model.yml_path or model.node:
                continue
            clues = self._clues(model.path)
            if clues is None:
                models.setdefault(None, []).append(model)
                continue
            words = set(_WORD.findall(clues))
            for word in {"", *map(cached_base_name, words)}:
                models.setdefault(word, []).append(model)
        return models

    def _find_builder(self, urn: str, name: TableName) -> ModelTable | None:
        """Return the first model whose sidecar names the table, or else the only other model that builds it."""
        described = next(iter(self.inventory.describing(urn)), None)
        if described and not (described.table and described.table.is_source):
            return described
        # The builder has every word of the name, so the rarest will do. No word's models are gone through twice.
        waiting = self._bare_by_word
        words = map(base_name, _WORD.findall(base_name(name.table)))
        rarest = min(words, key=lambda word: len(waiting.get(word, ())), default="")
        self._index_bare(rarest)
        self._index_bare(None)
        builders = list(self._bare_by_urn.get(urn, {}).values())
        return builders[0] if len(builders) == 1 else described

    def _index_bare(self, word: str | None) -> None:
        for model in self._bare_by_word.pop(word, ()):
            if entry := self.entry(model):
                self._bare_by_urn.setdefault(entry.urn, {})[model.path] = entry

    def is_built(self, urn: str, name: TableName) -> bool:
        """Tell whether any model stands for the table. Unlike `builder`, it may be one of several."""
        return bool(self.builder(urn, name)) or urn in self._bare_by_urn

    def only_source(self, urn: str, name: TableName) -> Model | None:
        """Find the source or declaration that stands for a table, if no model builds that table."""
        entry = self.builder(urn, name)
        is_source = entry and entry.table and entry.table.is_source
        return entry.model if entry and is_source and urn not in self._bare_by_urn else None

    def analysis(self, model: Model) -> Analysis:
        """Analyse a model offline. The columns of an input are known only if a model here builds it."""
        return self._analyses.analysis(model)

    def summary(self, model: Model) -> Summary:
        """Like `analysis`, but without the columns. From the cache, that is far cheaper."""
        return self._analyses.summary(model)

    def summary_alone(self, model: Model) -> Summary:
        """Like `summary`, but with no input's columns known."""
        return self._alone.summary(model)

    def analysis_digest(self, model: Model) -> str:
        """Digest all that a model's analysis reads, upstream too. It is "" without a cache, or if it is not known."""
        key = self._analyses.key(model)
        return "" if model.path in self._over_limit else key

    def inputs(self, model: Model) -> set[str]:
        """List the ids of the tables that a model reads. They are kept, since a walk asks at each step."""
        if model.path not in self._inputs:
            try:
                self._inputs[model.path] = {self.urn(model, table) for table in self.tables_read(model)}
            except NotUnderstood as error:
                self._inputs[model.path] = error.with_traceback(None)
        inputs = self._inputs[model.path]
        if isinstance(inputs, NotUnderstood):
            raise inputs.with_traceback(None)
        return inputs

    def declared_inputs(self, model: Model) -> set[str]:
        """List the ids of the tables on which dbt or Dataform says that a model depends."""
        return {self.urn(model, name) for name in (model.node.inputs if model.node else ()) if not is_unnamed(name)}

    def tables_read(self, model: Model) -> frozenset[TableName]:
        return self.summary(model).tables_read

    def shape(self, reader: Model, name: TableName) -> Value | None:
        """Return the columns of a table that `reader` reads, if a model here builds it and is understood."""
        with suppress(NotUnderstood):
            if entry := self._sql_behind(reader, name):
                return self.output(entry).row
        return None

    def layout(self, reader: Model, name: TableName) -> str:
        """Like `shape`, but give only a digest of the columns."""
        with suppress(NotUnderstood):
            if entry := self._sql_behind(reader, name):
                return self._output_summary(self.summary(entry.model), entry).layout
        return ""

    def _sql_behind(self, reader: Model, name: TableName) -> ModelTable | None:
        entry, working = self.builder(self.urn(reader, name), name), self._analyses.working
        if not (entry and entry.model.sql_path) or entry.model.path in working:
            return None
        return entry

    def _output_summary(self, summary: Summary, entry: ModelTable) -> OutputSummary:
        return summary.outputs[self.output_name(summary, entry)]

    def known_columns(self, entry: ModelTable) -> Value:
        """Return what a model's SQL puts in its table. Without SQL that is understood, that may be anything."""
        with suppress(NotUnderstood):
            return self.output(entry).row if entry.model.sql_path else Value()
        return Value()

    def row(self, model: Model) -> Value | NotUnderstood:
        """Return the columns of the table that a model's sidecar names, or why its SQL is not understood."""
        try:
            if model.is_described and (entry := self.entry(model)):
                return self.output(entry).row
            self.analysis(model)
            return Value()
        except NotUnderstood as error:
            return error

    def output(self, entry: ModelTable, shapes: Callable[[TableName], Value | None] | None = None) -> Output:
        """Return what the model's SQL puts in the entry's table."""
        model = entry.model
        analysis = self.script(model).analyse(shapes) if shapes else self.analysis(model)
        return self.output_in(analysis, entry)

    def inputs_of(self, entry: ModelTable) -> frozenset[TableName]:
        """List what the entry's table is made from. Other models are parsed only if its SQL needs their columns."""
        with suppress(NotUnderstood):
            return self._output_summary(self._alone.summary(entry.model), entry).inputs
        return self._output_summary(self.summary(entry.model), entry).inputs

    def inputs_digest(self, entry: ModelTable) -> str:
        """Like `analysis_digest`, but cover only what `inputs_of` reads."""
        with suppress(NotUnderstood):
            self._output_summary(self._alone.summary(entry.model), entry)
            return "" if entry.model.path in self._over_limit else self._alone.key(entry.model)
        return self.analysis_digest(entry.model)

    def output_in(self, analysis: Analysis, entry: ModelTable) -> Output:
        return analysis.outputs[self.output_name(analysis, entry)]

    def output_name(self, analysis: Analysis | Summary, entry: ModelTable) -> TableName | None:
        """Pick the output that fills the entry's table: the one that names it, or else that of a plain query."""
        if (other := self.built_instead(entry.model)) is not None and entry.model.node:
            tool = self._project.frameworks.tool(entry.model.node)
            built = f"`{other}`" if other else f"no table ({entry.model.node.why_no_table})"
            raise NotUnderstood(f"{tool} builds {built} from it, and its sidecar names `{entry.name}`")
        outputs = analysis.outputs
        for name in outputs:
            if name and self.urn(entry.model, name) == entry.urn:
                return name
        if analysis.has_rival_queries:
            raise NotUnderstood("it has several queries with different columns, and any could fill the table")
        if None in outputs:
            return None
        written = ", ".join(f"`{name}`" for name in outputs)
        raise NotUnderstood(f"it writes {written}, not `{entry.name}`" if written else "it has no query")
