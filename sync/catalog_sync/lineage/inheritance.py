"""Works out the text that each column without a description of its own takes: from upstream, or by default."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache

from catalog_sync.catalog.protocol import Catalog
from catalog_sync.catalog.tables import read_tables
from catalog_sync.lineage.graph import Graph
from catalog_sync.lineage.tag_flow import UpstreamTable, upstream_of
from catalog_sync.model.kinds import DESCRIPTION
from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.model.problem import Location, Problem, SyncError, has_errors
from catalog_sync.model.record import Source
from catalog_sync.model.results.view import view
from catalog_sync.model.state import Slot, TableState
from catalog_sync.model.table import TableName, Text, column_key
from catalog_sync.project.inventory import ModelTable
from catalog_sync.sql.value import Value, shape

_NOWHERE = Location("")
NO_TEXT = Text("", _NOWHERE, fills=True)
ColumnId = tuple[str, str]  # a table's id, and a column's key


@dataclass
class Stored:
    """What the catalog has for a table's columns, by their keys."""

    is_known: bool = False
    failure: Problem | None = None  # why it could not be read
    names: dict[str, str] = field(default_factory=dict)
    edited: dict[str, str] = field(default_factory=dict)  # by a person, or from a sidecar
    ingested: dict[str, str] = field(default_factory=dict)  # the warehouse's comment, or the text of a sibling
    filled: dict[str, tuple[str, Source]] = field(default_factory=dict)
    in_warehouse: set[str] = field(default_factory=set)  # whose comments were filled


class Inheritance:
    """Looks through the texts that were filled in, so tables can take theirs in any order."""

    def __init__(
        self,
        graph: Graph,
        catalog: Catalog | None,
        entries: Iterable[ModelTable],
        described: Mapping[str, Mapping[str, str]] | None = None,
        follows: Callable[[ModelTable], bool] = lambda entry: entry.model.directory.inherits,
    ) -> None:
        """`described` has the texts of sidecars that are parsed already. `follows` picks whose SQL to follow."""
        self._graph, self._project = graph, graph.inventory.project
        self._described = described or {}
        self._defaults = cache(self._read_defaults)
        entries = list(entries)
        nodes = {entry.urn: UpstreamTable(entry.name, entry, ()) for entry in entries}
        followed = upstream_of(graph, filter(follows, entries))
        nodes = {urn: node for urn, node in nodes.items() if urn not in followed} | followed
        self.stored = {urn: Stored() for urn in nodes} | (_read(catalog, nodes) if catalog else {})
        self.sources: dict[ColumnId, list[ColumnId]] = {}  # of each column that is a copy
        self._offered: dict[str, dict[str, Text | None]] = {}  # what a copy would take. None is not known
        self._wanted: dict[str, dict[str, Text]] = {}
        for urn, node in nodes.items():  # each comes after its inputs
            self._work_out(urn, node, urn in followed)

    def of(self, urn: str) -> dict[str, Text]:
        """Give a text by its key to each column that its sidecar does not describe, except where that is not known."""
        return self._wanted.get(urn, {})

    def described_keys(self, urn: str) -> set[str]:
        """List the columns whose readers see such a text, or will after the next run."""
        stored = self.stored.get(urn, Stored())
        texts = {key: text for key, (text, _) in stored.filled.items()}
        texts |= {key: text.value for key, text in self.of(urn).items()}
        return {key for key, text in texts.items() if text and key not in stored.edited}

    def _work_out(self, urn: str, node: UpstreamTable, is_followed: bool) -> None:
        stored, entry = self.stored[urn], node.builder
        if stored.failure:
            return
        has_sidecar = bool(entry and entry.model.yml_path)
        described = self._sidecar_texts(entry) if entry and has_sidecar else {}
        defaults = self._defaults(entry.model.directory.path) if entry and has_sidecar else {}
        inherits = bool(entry and has_sidecar and entry.model.directory.inherits)
        row, is_sure = self._row(entry) if entry and entry.model.sql_path and is_followed else (None, True)
        keys = [*stored.names, *(column_key(name) for name, _ in (row or Value()).walk()), *(described or ())]
        offered, wanted = self._offered.setdefault(urn, {}), self._wanted.setdefault(urn, {})
        for key in dict.fromkeys(filter(None, keys)):
            if entry and entry.model.sql_path and is_followed:
                copied = self._copied(entry, key, row, is_sure)
            else:
                copied = NO_TEXT if stored.is_known or has_sidecar else None
            taken = _taken(copied if inherits else NO_TEXT, defaults.get(key), stored, key)
            if taken and described is not None and has_sidecar and key not in described:
                wanted[key] = NO_TEXT if key in stored.ingested else taken
            label = f"{node.name.dataset}.{node.name.table}.{stored.names.get(key, key)}"
            own = stored.edited.get(key, stored.ingested.get(key, (described or {}).get(key)))
            if own is None and key in stored.filled and not (has_sidecar and taken):
                own, _ = stored.filled[key]  # nothing here keeps it up to date, and readers see it
            if own is not None:
                offered[key] = Text(own, _NOWHERE, fills=True, inherited_from=label) if own else NO_TEXT
            elif taken and taken.value:
                offered[key] = replace(taken, inherited_from=taken.inherited_from or label)
            else:
                offered[key] = None if described is None else copied

    def _copied(self, entry: ModelTable, key: str, row: Value | None, is_sure: bool) -> Text | None:
        """Give the text of what a column copies. Return None if that is not known."""
        value = row.at(key) if row else None
        if not value or not (is_sure or value.copied or (value.origins and not value.is_path)):
            return None
        sources = [(self._graph.urn(entry.model, origin.table), origin.column) for origin in sorted(value.copied)]
        sources = [source for source in sources if source != (entry.urn, key)]
        if not sources:
            return NO_TEXT
        self.sources[entry.urn, key] = sources
        texts = [self._offered.get(urn, {}).get(column) for urn, column in sources]
        known = {text.value for text in texts if text}
        if "" in known or len(known) > 1:
            return NO_TEXT
        return texts[0] if all(texts) else None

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


def _taken(copied: Text | None, default: Text | None, stored: Stored, key: str) -> Text | None:
    """Choose between a copied text and the default. Return None to leave the column as it is."""
    if copied and copied.value:
        return copied
    if copied is None and stored.filled.get(key, ("", None))[1] is Source.INHERITED:
        return None
    return default or NO_TEXT


def _read(catalog: Catalog, urns: Iterable[str]) -> dict[str, Stored]:
    stored = {}
    with_sibling = []
    for state, failure in read_tables(catalog, urns, [DESCRIPTION]):
        stored[state.urn] = Stored(failure=failure) if failure else _stored(state, None)
        if state.primary_sibling:
            with_sibling.append(state)
    read = read_tables(catalog, {state.primary_sibling or "" for state in with_sibling}, [DESCRIPTION])
    siblings = {sibling.urn: sibling for sibling, _ in read}
    return stored | {state.urn: _stored(state, siblings[state.primary_sibling or ""]) for state in with_sibling}


def _stored(state: TableState, sibling: TableState | None) -> Stored:
    stored = Stored(state.has_schema)
    in_warehouse = state.record.of_warehouse() if state.record else None
    values, columns = dict(state.values), dict(state.columns)
    for column in state.columns.values():
        key = column_key(column.name)
        stored.names[key] = column.name
        if source := state.filled_from(column.name):
            stored.filled[key] = DESCRIPTION.text(values.pop(Slot(DESCRIPTION.key, column.id))), source
        if in_warehouse and in_warehouse.is_filled(key):
            stored.in_warehouse.add(key)
            if in_warehouse.filling(key, column.comment):  # `persist_docs` put it there
                columns[column.id] = replace(column, comment="")
    for shown in view(replace(state, values=values, columns=columns), sibling).columns:
        if shown.source == "edited":
            stored.edited[column_key(shown.name)] = shown.description.strip()
        elif shown.description.strip():
            stored.ingested[column_key(shown.name)] = shown.description.strip()
    return stored
