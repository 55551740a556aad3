"""The `defaults`, `rules`, `sql` and `vocabulary` of `datasets.yml`."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from operator import getitem
from typing import Any

from catalog_sync.model.change import Json
from catalog_sync.model.problem import ConfigError, Location
from catalog_sync.model.table import Column, Member, Table, TableName, Text, column_key
from catalog_sync.model.vocabulary import SECTIONS, Declared, Reference
from catalog_sync.project.config.variables import IsRefused, refuse_secrets
from catalog_sync.project.sidecars.checks import cut_description
from catalog_sync.project.sidecars.governance import read_lists, read_values, text_at
from catalog_sync.rules.ratchet import Settings
from catalog_sync.yamlio.reader import Document

# Mappings of the file with the steps that lead to each. A later one's keys take the place of an earlier one's.
Layers = Sequence[tuple[Json, tuple[Any, ...]]]

_VALUE_FORMS = {"string": r"(?s).*", "number": r"-?\d+(\.\d+)?", "date": r"\d{4}-\d\d-\d\d"}


def read_defaults(document: Document, layers: Layers) -> Table:
    names: Json = {}
    lists: dict[str, tuple[Member, ...]] = {}
    values: dict[str, Text] = {}
    columns: dict[str, Column] = {}
    for block, steps in layers:
        defaults = block.get("defaults", {})
        names |= defaults
        lists |= read_lists(document, defaults, *steps, "defaults")
        values |= read_values(document, defaults, *steps, "defaults")
        columns |= _read_default_columns(document, defaults, *steps, "defaults", "columns")
    name = TableName(names.get("project_id", "").strip(), names.get("dataset_id", "").strip(), "")
    return Table(name, Location(document.path), columns=tuple(columns.values()), lists=lists, values=values)


def _read_default_columns(document: Document, defaults: Json, *steps: Any) -> dict[str, Column]:
    columns: dict[str, Column] = {}
    for index, block in enumerate(defaults.get("columns", ())):
        name, location = block["name"].strip(), document.locate(*steps, index, "name")
        if first := columns.get(column_key(name)):
            message = f"`{name}` is already listed on line {first.location.line} (case is ignored)."
            raise ConfigError("duplicate-column", message, "Keep one of the two entries.", location)
        if cut := list(cut_description(document, block, *steps, index)):  # it would reach every table
            raise ConfigError.of([replace(cut[0], level="error")])
        text = text_at(document, block, *steps, index, "description")
        columns[column_key(name)] = Column(name, location, text, lists=read_lists(document, block, *steps, index))
    return columns


def read_rules(layers: Layers) -> Settings:
    settings: dict[str, Json] = {}
    for block, _ in layers:
        for name, setting in block.get("rules", {}).items():
            options = {"level": setting} if isinstance(setting, str) else setting
            settings[name] = settings.get(name, {}) | options
    return settings


def read_sql(typed: Document, layers: Layers, is_refused: IsRefused) -> Json:
    """Read `sql`, where an inner directory adds to the values of an outer one.

    `typed` is the file with its numbers and booleans converted, as Jinja needs them.
    """
    settings: Json = {}
    for block, steps in layers:
        for key in block.get("sql", {}):
            value = reduce(getitem, (*steps, "sql", key), typed.data)
            refuse_secrets(typed, value, (*steps, "sql", key), takes_secrets=lambda key: False, is_refused=is_refused)
            if isinstance(value, dict):
                settings[key] = {**settings.get(key, {}), **value}
            else:
                settings[key] = str(value)
    return settings


def read_vocabulary(document: Document) -> Iterator[Declared]:
    for kind, section in SECTIONS.items():
        names: set[str] = set()
        for index, listed in enumerate(document.data.get("vocabulary", {}).get(section, [])):
            entry = {"name": listed} if isinstance(listed, str) else listed
            name = entry["name"].strip()
            location = document.locate("vocabulary", section, index)
            value_type = entry.get("type", "string")
            allowed = tuple(entry.get("values", ()))
            if not all(re.fullmatch(_VALUE_FORMS[value_type], value) for value in allowed):
                message = f"The `values` of a {value_type} must be {value_type}s."
                raise ConfigError("invalid-value", message, "Correct them.", location)
            if name.casefold() in names:
                raise ConfigError("duplicate-key", f"`{name}` is declared twice, ignoring case.", "Keep one.", location)
            names.add(name.casefold())
            yield Declared(Reference(kind, name), location, entry.get("description", "").strip(), value_type, allowed)
