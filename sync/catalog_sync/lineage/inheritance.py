"""Works out the text that each column without a description of its own takes: from upstream, or by default.

Here `NO_TEXT` means that there is known to be none, so an earlier text is taken back. None means that it is not
known, so the column stays as it is.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import PurePosixPath

from catalog_sync.catalog.protocol import Catalog
from catalog_sync.lineage.graph import Graph
from catalog_sync.lineage.stored_texts import StoredTexts, read_texts
from catalog_sync.lineage.tag_flow import UpstreamTable, upstream_of
from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.model.problem import Location, SyncError, has_errors
from catalog_sync.model.record import Source
from catalog_sync.model.table import TableName, Text, column_key
from catalog_sync.project.discovery import Model
from catalog_sync.project.inventory import ModelTable
from catalog_sync.sql.value import Value, shape

_NOWHERE = Location("")
NO_TEXT = Text("", _NOWHERE, fills=True)
ColumnId = tuple[str, str]  # a table's id, and a column's key


@dataclass(frozen=True)
class _Table:
    """A table's part in inheritance. Everything is by column key."""

    urn: str
    name: TableName
    stored: StoredTexts
    described: Mapping[str, str]  # by its sidecar
    defaults: Mapping[str, Text]
    has_sidecar: bool = False
    inherits: bool = False
    is_broken: bool = False  # it has a model, but what that wants cannot be read


@dataclass(frozen=True, slots=True)
class _Column:
    table: _Table
    key: str
    name: str
    sources: list[ColumnId] | None  # what it is a copy of. It is empty for no copy, and None if that is not known

    def wanted(self, copied: Text | None) -> Text | None:
        """Choose what to publish to it, given the text of its sources."""
        table, key = self.table, self.key
        if not table.has_sidecar or table.is_broken or key in table.described:
            return None
        if key in table.stored.ingested:
            return NO_TEXT
        if table.inherits:
            if copied and copied.value:
                return copied
            _, source = table.stored.filled.get(key, ("", None))
            if copied is None and source is Source.INHERITED:
                return None
        return table.defaults.get(key, NO_TEXT)

    def offered(self, copied: Text | None) -> Text | None:
        """Give the text that a copy of it takes: what readers will see on it, or else what it copies itself."""
        table, key = self.table, self.key
        label = f"{table.name.dataset}.{table.name.table}.{self.name}"
        wanted = self.wanted(copied)
        is_being_filled = bool(wanted and wanted.value)
        own = self.own_text
        if is_being_filled and key in table.stored.cleared_by_git:  # that sidecar's key has since been deleted
            own = None
        if own is None and wanted is None and key in table.stored.filled:
            own, _ = table.stored.filled[key]  # it stays as it is, and readers see it
        if own is not None:
            return Text(own, _NOWHERE, fills=True, inherited_from=label) if own else NO_TEXT
        if wanted and is_being_filled:
            return replace(wanted, inherited_from=wanted.inherited_from or label)
        # Once it is built, it may get a comment from the warehouse, or an edit through `renamed_from`.
        if table.is_broken or (key not in table.stored.names and not (copied and copied.value)):
            return None
        return copied

    @property
    def own_text(self) -> str | None:
        """The text that does not depend on any other column. An empty one is a cleared text."""
        for texts in (self.table.stored.edited, self.table.stored.ingested, self.table.described):
            if self.key in texts:
                return texts[self.key]
        return None


class Inheritance:
    """Looks through the texts that were filled in, so tables can take theirs in any order."""

    def __init__(
        self,
        graph: Graph,
        catalog: Catalog | None,
        entries: Iterable[ModelTable],
        described: Mapping[str, Mapping[str, str]] | None = None,
        unbuilt: Mapping[str, Collection[str]] | None = None,
        follows: Callable[[ModelTable], bool] = lambda entry: entry.model.directory.inherits,
    ) -> None:
        """`follows` picks whose SQL to follow.

        For sidecars that are parsed already, by their paths, `described` has their texts, and `unbuilt` has the
        columns that they list and the catalog lacks.
        """
        self._graph, self._project = graph, graph.inventory.project
        self._described, self._unbuilt = described or {}, unbuilt or {}
        self._defaults = cache(self._read_defaults)
        entries = list(entries)
        followed = upstream_of(graph, filter(follows, entries))
        others = {entry.urn: UpstreamTable(entry.name, entry, ()) for entry in entries if entry.urn not in followed}
        nodes = others | followed
        self.stored = read_texts(catalog, nodes) if catalog else {urn: StoredTexts() for urn in nodes}
        self._columns: dict[ColumnId, _Column] = {}
        for urn, node in nodes.items():
            if not self.stored[urn].failure:
                for column in self._columns_of(urn, node, urn in followed):
                    self._columns[urn, column.key] = column
        self._offered: dict[ColumnId, Text | None] = {}
        self._wanted: dict[str, dict[str, Text]] = {urn: {} for urn in nodes}
        self._pass_texts_down()

    def of(self, urn: str) -> dict[str, Text]:
        """Give a text by its key to each column that its sidecar does not describe, except where that is not known."""
        return self._wanted.get(urn, {})

    def name_of(self, urn: str, key: str) -> str:
        return self._columns[urn, key].name

    def sources_of(self, column_id: ColumnId) -> list[ColumnId]:
        """List the columns that this one is known to be a copy of."""
        column = self._columns.get(column_id)
        return column.sources or [] if column else []

    def described_keys(self, urn: str) -> set[str]:
        """List the columns whose readers see such a text, or will after the next run."""
        stored = self.stored.get(urn, StoredTexts())
        texts = {key: text for key, (text, _) in stored.filled.items()}
        texts |= {key: text.value for key, text in self.of(urn).items()}
        taken = stored.edited.keys() - stored.cleared_by_git
        return {key for key, text in texts.items() if text and key not in taken}

    def _pass_texts_down(self) -> None:
        """Settle each column after its sources. One pass does that, unless tables read each other."""
        waiting = list(self._columns.values())
        while waiting:
            blocked = []
            for column in waiting:
                if all(source in self._offered or source not in self._columns for source in column.sources or ()):
                    self._settle(column, self._text_of(column.sources))
                else:
                    blocked.append(column)
            if len(blocked) == len(waiting) and not self._offer_own_texts(blocked):
                for column in blocked:  # these copy each other, so no text has a source
                    self._settle(column, None)
                return
            waiting = blocked

    def _offer_own_texts(self, columns: list[_Column]) -> bool:
        """Break a circle at the columns that have their own text. Tell whether there were any new ones."""
        before = len(self._offered)
        for column in columns:
            if column.own_text is not None:
                self._offered[column.table.urn, column.key] = column.offered(None)
        return len(self._offered) > before

    def _settle(self, column: _Column, copied: Text | None) -> None:
        self._offered[column.table.urn, column.key] = column.offered(copied)
        if wanted := column.wanted(copied):
            self._wanted[column.table.urn][column.key] = wanted

    def _text_of(self, sources: list[ColumnId] | None) -> Text | None:
        """Give the text that all of a column's sources have."""
        if sources is None:
            return None
        texts = [self._offered.get(source) for source in sources]
        known = {text.value for text in texts if text}
        if not sources or "" in known or len(known) > 1:
            return NO_TEXT
        return texts[0] if all(texts) else None

    def _columns_of(self, urn: str, node: UpstreamTable, is_followed: bool) -> Iterator[_Column]:
        """Yield the columns that the catalog, the SQL or the sidecar gives to a table."""
        table, entry = self._table(urn, node), node.builder
        with_sql = entry if entry and entry.model.sql_path and is_followed else None
        row, is_sure = self._row(with_sql) if with_sql else (None, True)
        in_sql = [name for name, _ in row.walk()] if row else []
        listed = self._unbuilt.get(entry.model.path, ()) if entry else ()
        names = dict(table.stored.names)
        for name in (*listed, *in_sql, *filter(None, table.described)):
            names.setdefault(column_key(name), name)
        for key, name in names.items():
            yield _Column(table, key, name, self._sources(with_sql, key, row, is_sure) if with_sql else [])

    def _table(self, urn: str, node: UpstreamTable) -> _Table:
        entry = node.builder
        table = _Table(urn, node.name, self.stored[urn], described={}, defaults={})
        if entry is None:
            return replace(table, is_broken=self._may_have_model(urn, node.name))
        if not entry.model.is_described:
            return table
        described, directory = self._sidecar_texts(entry), entry.model.directory
        if described is None:
            return replace(table, is_broken=True)
        defaults = self._defaults(directory.path)
        return replace(table, described=described, defaults=defaults, has_sidecar=True, inherits=directory.inherits)

    def _may_have_model(self, urn: str, name: TableName) -> bool:
        """Tell whether several models build the table, or one of its name has a sidecar that cannot be read."""
        namesakes = self._sidecars_by_stem.get(name.table.lower(), ())
        return self._graph.is_built(urn, name) or not all(map(self._graph.entry, namesakes))

    @cached_property
    def _sidecars_by_stem(self) -> dict[str, list[Model]]:
        models: dict[str, list[Model]] = {}
        for model in self._graph.inventory.models:
            if model.yml_path:
                path = PurePosixPath(model.path.lower())
                for stem in (path.stem, path.parent.name):  # a layout may name the table in either
                    models.setdefault(stem, []).append(model)
        return models

    def _sources(self, entry: ModelTable, key: str, row: Value | None, is_sure: bool) -> list[ColumnId] | None:
        """List the other columns that a column is a copy of. Return None if that is not known."""
        value = row.at(key) if row else None
        if not value:
            return None
        is_computed = value.origins and not value.is_path
        if not (is_sure or value.copied or is_computed):
            return None
        sources = [(self._graph.urn(entry.model, origin.table), origin.column) for origin in sorted(value.copied)]
        return [source for source in sources if source != (entry.urn, key)]

    def _row(self, entry: ModelTable) -> tuple[Value | None, bool]:
        """Follow a model's SQL, and tell whether the columns of all its inputs are known."""
        graph = self._graph

        @cache
        def shape_of(name: TableName) -> Value | None:
            known = graph.shape(entry.model, name)
            if known and known.is_fully_named:
                return known
            urn = graph.urn(entry.model, name)
            names = self.stored[urn].names if urn in self.stored else {}
            return shape(names.values()) if names else known

        with suppress(NotUnderstood):
            row = graph.output(entry).row
            if row.is_fully_named and all(value.origins for _, value in row.walk()):
                return row, True
            shapes = map(shape_of, graph.tables_read(entry.model))
            return graph.output(entry, shape_of).row, all(known and known.is_fully_named for known in shapes)
        return None, False

    def _sidecar_texts(self, entry: ModelTable) -> Mapping[str, str] | None:
        """Return None for a sidecar with an error."""
        if entry.model.path in self._described:
            return self._described[entry.model.path]
        with suppress(SyncError):
            table, problems = self._project.sidecar(entry.model.path)
            if table and not has_errors(problems):
                return {key: text.value for key, text in table.descriptions().items()}
        return None

    def _read_defaults(self, directory: str) -> dict[str, Text]:
        defaults, problems = self._project.shared_text.expand(
            self._project.config.directory_of_model(directory).defaults
        )
        if has_errors(problems):
            raise SyncError.of(problems)
        return {key: Text(text.value, _NOWHERE, fills=True) for key, text in defaults.descriptions().items()}
