"""Finds the columns whose types a change alters."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from catalog_sync.lineage.breaking.losses import Rebuilt
from catalog_sync.lineage.breaking.schemas import Schemas
from catalog_sync.lineage.succession import Succession
from catalog_sync.model.table import TableName, column_key
from catalog_sync.sql.checks.type_names import is_known, is_widened
from catalog_sync.sql.checks.types import ColumnTypes, InputTypes
from catalog_sync.sql.query import Shapes
from catalog_sync.sql.value import Origin, Value


@dataclass(frozen=True)
class TypeChange:
    column: str
    old: str | None  # None if it cannot be worked out
    new: str | None


def type_changes(table: Rebuilt, succession: Succession, before: Schemas, now: Schemas) -> Iterator[TypeChange]:
    """Yield the changes that the model makes. One that it only passes on is reported where it is made."""
    old, new = table.old, table.new
    types = partial(_differing_types, table, succession)
    # Most changes alter no type whatever the inputs' types are, and then the catalog need not be asked.
    if not types(lambda name: None, lambda origin: None, lambda origin: None):
        return
    old_shapes, new_shapes = before.shapes(old.model), now.shapes(new.model)

    def shapes(name: TableName) -> Value | None:
        known = filter(None, (new_shapes(name), old_shapes(name)))
        return next(known, None)

    def input_type(origin: Origin) -> str | None:
        return before.input_type(old.model, origin) or now.input_type(new.model, origin)

    def todays_input_type(origin: Origin) -> str | None:
        today = now.type_in_sql(new.model, origin)
        return today if today and today != before.type_in_sql(old.model, origin) else input_type(origin)

    own_changes = types(shapes, input_type, input_type)
    # An input's new type may make up for the model's own change, as when a conversion moves upstream.
    changes = types(shapes, input_type, todays_input_type) if own_changes else {}
    reported: list[str] = []
    for name, (first, second) in changes.items():
        key = column_key(name)
        if name not in own_changes or any(key.startswith(f"{struct}.") for struct in reported):
            continue
        was = first if is_known(first) else before.known_type(old, key)
        today = second if is_known(second) else None
        if not (was and today):
            if not (table.was.at(name) or Value()).fields:  # a struct's fields are compared by themselves
                yield TypeChange(name, was, today)
        elif was != today and not is_widened(today, was):
            reported.append(key)
            yield TypeChange(name, was, today)


def _differing_types(
    table: Rebuilt, succession: Succession, shapes: Shapes, old_inputs: InputTypes, new_inputs: InputTypes
) -> dict[str, tuple[str, str]]:
    """Give the old and the new type of each column that has two, if the inputs have these types."""
    was = ColumnTypes(succession.before.script(table.old.model), shapes, old_inputs)
    today = ColumnTypes(succession.now.script(table.new.model), shapes, new_inputs)
    old_output = succession.before.output_name(was.analysis, table.old)
    new_output = succession.now.output_name(today.analysis, table.new)
    rows = was.analysis.outputs[old_output].row, today.analysis.outputs[new_output].row
    differing = {}
    for name in {column_key(name): name for row in rows for name, _ in row.walk()}.values():
        first, second = was.of(old_output, name), today.of(new_output, name)
        if first and second and first != second and not table.adds(name):
            differing[name] = first, second
    return differing
