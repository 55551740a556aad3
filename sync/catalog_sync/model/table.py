"""The desired state of a table, and why a run is looking at it."""

import re
import unicodedata
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Any, Literal

from catalog_sync.model.frozen import frozen
from catalog_sync.model.problem import Location

# named: by a path, or by giving no selector. changed: the sidecar itself. touched: only its SQL, place or template.
Reason = Literal["named", "changed", "touched", "catch-up"]


_LEADING = ("column", "min", "name", "to")  # the arguments that come first in a data test's title


def is_blank(text: str) -> bool:
    """Tell whether a description shows as nothing, as the `&nbsp;` of an emptied paragraph does."""
    return bool(re.fullmatch(r"(?i)(?:[\s\u200b-\u200d\u2060\ufeff]|&(?:nbsp|#160|#xa0);|</?(?:p|br|div) ?/?>)*", text))


def trimmed(text: str) -> str:
    """Return a stored description as it is compared with a sidecar's."""
    return "" if is_blank(text) else text.strip()


def composed(name: str) -> str:
    """Join each letter with its accent, which macOS and some keyboards give as two characters."""
    return unicodedata.normalize("NFC", name)


def column_key(name: str) -> str:
    return (name if name.isascii() else composed(name)).lower()


def with_structs(name: str) -> list[str]:
    """List a dotted name after those of the structs that it is in: `a.b` gives `a` and `a.b`."""
    return list(accumulate(name.split("."), lambda struct, field: f"{struct}.{field}"))


@dataclass(frozen=True, order=True)
class TableName:
    project: str
    dataset: str
    table: str

    def resolve(self, typed: str) -> "TableName":
        """Complete `TABLE` or `DATASET.TABLE` with this table's project and dataset."""
        parts = typed.rsplit(".", 2)
        missing = [self.project, self.dataset][: 3 - len(parts)]
        return TableName(*missing, *parts)

    def over(self, other: "TableName") -> "TableName":
        """Fill this name's empty parts from `other`."""
        return TableName(self.project or other.project, self.dataset or other.dataset, self.table or other.table)

    def __str__(self) -> str:
        return ".".join(filter(None, (self.project, self.dataset, self.table)))


NO_NAME = TableName("", "", "")


@frozen
class Text:
    """A single value. An empty one clears; where there is no `Text` at all, the catalog keeps what it has."""

    value: str
    location: Location
    typed: str = ""  # as it stands in the file, if it refers to shared text
    fills: bool = False  # it is a column's inherited or default text. An empty one takes such a text back
    inherited_from: str = ""  # the column that has it as its own
    is_declared: bool = False  # it is a source's. It `fills` too, since another project may describe that table
    is_borrowed: bool = False  # from a docs block of dbt, or a constant of Dataform

    @property
    def is_shared(self) -> bool:
        return bool(self.typed) or self.is_borrowed


@frozen
class Member:
    """An item of `owners`, `tags`, `terms` or `links`."""

    value: str
    location: Location
    detail: str = ""  # an owner's type, or a link's label


Lists = Mapping[str, tuple[Member, ...]]


@dataclass(frozen=True)
class DataTest:
    kind: str
    column: str  # empty for a test of the table
    location: Location
    arguments: Mapping[str, Any] = field(default_factory=dict)

    @property
    def key(self) -> str:
        """Identify the test across edits of its values and limits. Stored test ids are made from this."""
        details = [self.arguments[name] for name in ("to", "field", "column", "sql") if name in self.arguments]
        name = self.arguments.get("name") or ".".join(details)
        return " ".join(filter(None, [column_key(self.column), self.kind, name]))

    @property
    def title(self) -> str:
        # The order is fixed, so that moving a key in the file changes no test.
        pairs = sorted(self.arguments.items(), key=lambda pair: (pair[0] not in _LEADING, pair[0]))
        details = []
        for name, argument in pairs:
            text = ", ".join(argument) if isinstance(argument, list) else argument
            details.append(f"{name}: {text}")
        return f"{self.kind} ({'; '.join(details)})" if details else self.kind


@frozen
class Column:
    name: str
    location: Location
    description: Text | None = None
    type: Text | None = None
    lists: Lists = field(default_factory=dict)
    renamed_from: Text | None = None
    confirmed: Text | None = None  # any new value says that the description is still true


@dataclass(frozen=True)
class Table:
    name: TableName  # the project is empty when it is left to the recipe
    location: Location
    external: bool = False
    description: Text | None = None
    columns: Collection[Column] = ()
    lists: Lists = field(default_factory=dict)
    values: Mapping[str, Text] = field(default_factory=dict)  # by dotted key: `domain`, `properties.sla`
    inherited: frozenset[str] = frozenset()  # the keys that only the directory's defaults give
    upstream: tuple[Member, ...] | None = None
    tests: tuple[DataTest, ...] = ()  # its columns' too
    test_filter: Text | None = None
    renamed_from: Text | None = None
    confirmed: Text | None = None
    default_columns: Collection[Column] = ()  # the directory's, for whichever of them the table has
    is_dataset: bool = False  # an entry of `datasets`, which has no table name and no columns
    framework_files: frozenset[str] = frozenset()  # those in which dbt or Dataform defines and describes it
    is_source: bool = False  # that tool only reads it, and it has no sidecar

    def is_from_framework(self, place: Location) -> bool:
        return place.path in self.framework_files

    def is_own(self, place: Location) -> bool:
        """Tell whether a value is the table's own, and not one of its directory's defaults."""
        return place.path == self.location.path or self.is_from_framework(place)

    @property
    def noun(self) -> str:
        return "dataset" if self.is_dataset else "table"

    @property
    def own_block(self) -> str:
        """Say where its own keys go, for messages."""
        if self.is_from_framework(self.location):
            return "under `table` in a sidecar, or to dbt's `meta.catalog_sync`"
        return "to its entry" if self.is_dataset else "under `table`"

    def logic(self, test: DataTest) -> str:
        """Describe what a test checks, as the catalog stores it."""
        return test.title + (f" where {self.test_filter.value}" if self.test_filter else "")

    def descriptions(self) -> dict[str, Text]:
        """Return every description by column key. The table's own is under the empty key."""
        texts = {"": self.description} | {column_key(column.name): column.description for column in self.columns}
        return {key: text for key, text in texts.items() if text}

    def statements(self) -> dict[str, tuple[str | None, str | None]]:
        """Return the description and the `confirmed` of the table and of each listed column, keyed likewise."""
        holders: dict[str, Table | Column] = {"": self} | {column_key(column.name): column for column in self.columns}
        return {key: (_value(holder.description), _value(holder.confirmed)) for key, holder in holders.items()}

    def texts(self) -> dict[str, Text]:
        """Return every single value. Keys other than descriptions start with a slash, which no column name holds."""
        return self.descriptions() | {f"/{key}": text for key, text in self.values.items()}

    def all_lists(self) -> dict[str, tuple[Member, ...]]:
        """Return every list, keyed as `/tags` for the table's and `email/tags` for a column's."""
        lists = {f"/{name}": members for name, members in self.lists.items()}
        for column in self.columns:
            for name, members in column.lists.items():
                lists[f"{column_key(column.name)}/{name}"] = members
        return lists

    def columns_with_lists(self) -> list[Column]:
        """List the columns that have tags or terms, with those of the default columns joined to their own."""
        columns = {column_key(column.name): column for column in self.columns if column.lists}
        for default in self.default_columns:
            if default.lists:
                own = columns.get(column_key(default.name)) or Column(default.name, self.location)
                joined = {name: (*members, *own.lists.get(name, ())) for name, members in default.lists.items()}
                columns[column_key(default.name)] = replace(own, lists={**own.lists, **joined})
        return list(columns.values())

    def without_defaults(self) -> "Table":
        lists = {}
        for name, members in self.lists.items():
            if name not in self.inherited:
                lists[name] = tuple(member for member in members if self.is_own(member.location))
        values = {key: text for key, text in self.values.items() if key not in self.inherited}
        return replace(self, lists=lists, values=values, inherited=frozenset(), default_columns=())

    def content(self) -> dict[str, object]:
        """Return all that the table asks of the catalog, without positions in files."""
        content: dict[str, object] = {key: text.value for key, text in self.texts().items()}
        for key, members in self.all_lists().items():
            content[key] = {(member.value, member.detail) for member in members}
        if self.upstream is not None:
            content["/upstream"] = {(member.value, "") for member in self.upstream}
        return content


def _value(text: Text | None) -> str | None:
    return text.value if text else None


@dataclass(frozen=True)
class Withdrawn:
    """A value that the change took out of a list that is still there."""

    list_key: str
    member: Member


@dataclass(frozen=True)
class Target:
    """An entry of `targets.json`."""

    yml_path: str
    yml_sha256: str
    sql_path: str | None
    template: str
    project_id: str
    dataset_id: str
    table_name: str
    urn: str
    reason: Reason
    sql_changed: bool
    renamed_from: TableName | None = None  # what its sidecar's file described before the change
    removed_keys: tuple[str, ...] = ()  # keys of `Table.content` that the change took out
    withdrawn: tuple[Withdrawn, ...] = ()
    is_untested: bool = False  # it has no data test, had none at the base, and is a source or in no catch-up
    borrowed_sha256: str = ""  # of what it takes from defaults and shared text
    altered: tuple[str, ...] | None = None  # keys of `Table.texts` that the change typed in the sidecar. None is all
    unlisted_columns: tuple[str, ...] = ()  # that the change took out of the sidecar
    listed_columns: tuple[str, ...] = ()  # that it put in
    dropped_columns: tuple[str, ...] = ()  # the keys of those that it still lists, and took out of the SQL
    may_replace: tuple[TableName, ...] = ()  # the tables whose sidecars the change that adds this one removes

    @property
    def portable_name(self) -> TableName:
        """Its name, with the project left to the recipe if that was a variable which `validate` did not have."""
        return replace(self.name, project="") if "$" in self.project_id else self.name

    @property
    def name(self) -> TableName:
        return TableName(self.project_id, self.dataset_id, self.table_name)
