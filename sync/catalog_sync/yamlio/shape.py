"""Checks a YAML document against a JSON Schema, and explains each violation with its position and a fix."""

import json
import re
from collections.abc import Iterator
from typing import Any

from jsonschema import Draft202012Validator, ValidationError, validators

from catalog_sync.model.change import Json
from catalog_sync.model.codec import BOOLEANS
from catalog_sync.model.problem import Problem, listing, nearest
from catalog_sync.yamlio.reader import Document

_TYPES = {"string": "text", "object": "a mapping", "array": "a list", "integer": "a number", "boolean": "true or false"}
_NOTES = {"default", "description", "examples"}  # keywords that do not restrict a value
# `not` and `anyOf` count keys in place of `maxProperties` and `minProperties`, which would count `x-` keys too.
_TOO_LITTLE = ("minProperties", "minItems", "anyOf")
_TOO_MUCH = ("maxProperties", "not")
_SYNONYMS = {"schema": "dataset_id", "fields": "columns", "comment": "description", "desc": "description"}


def _check_items(validator: Any, wanted: Json, items: Any, schema: Json) -> Iterator[ValidationError]:
    """Check a list's items, skipping mappings that hold only valid text. jsonschema is slow on many columns."""
    if not isinstance(items, list):
        return
    text_keys = _text_keys(wanted)
    required = set(wanted.get("required", ()))
    for index, entry in enumerate(items):
        has_only_text_keys = text_keys and isinstance(entry, dict) and required <= entry.keys() <= text_keys
        if not (has_only_text_keys and _is_all_text(entry)):
            yield from validator.descend(entry, wanted, path=index)


def _text_keys(schema: Json) -> set[str]:
    """List the keys that take any text that is not blank, in a mapping that may have any number of keys."""
    if schema.get("type") != "object" or schema.keys() & {"minProperties", "maxProperties"}:
        return set()
    keys = set()
    for key, rules in schema["properties"].items():
        if all(rules[keyword] in ("string", r"\S") for keyword in rules.keys() - _NOTES):
            keys.add(key)
    return keys


def _is_all_text(mapping: Json) -> bool:
    try:
        return all(map(str.strip, mapping.values()))
    except TypeError:
        return False


_Validator = validators.extend(Draft202012Validator, {"items": _check_items})  # type: ignore[no-untyped-call]


def check_shape(document: Document, schema: Json) -> list[Problem]:
    """Return the document's problems. Text becomes a number or boolean, in place, where the schema asks for one."""
    _coerce(document.data, schema)
    problems = {}
    for error in _Validator(schema).iter_errors(document.data):
        for problem in _explain(document, error):
            problems[problem.location, problem.fix] = problem  # a value that breaks two keywords is reported once
    return [*document.problems, *problems.values()]


def _coerce(data: Any, schema: Json) -> None:
    if isinstance(data, list) and _has_typed_values(schema.get("items", {})):
        for value in data:
            _coerce(value, schema["items"])
    if not isinstance(data, dict):
        return
    for key, wanted in schema.get("properties", {}).items():
        value = data.get(key)
        types = wanted.get("type", "")
        if not isinstance(value, str):
            _coerce(value, wanted)
        elif "integer" in types and re.fullmatch(r"-?[0-9]{1,18}(\.0)?", value):
            data[key] = int(value.removesuffix(".0"))
        elif "boolean" in types:
            data[key] = BOOLEANS.get(value.lower(), value)


def _has_typed_values(schema: Json) -> bool:
    """Tell whether the schema has a number or a boolean, so that columns with only text need not be visited."""
    children = schema.get("properties", {}).values()
    return schema.get("type") in ("integer", "boolean") or any(map(_has_typed_values, children))


def _explain(document: Document, error: ValidationError) -> Iterator[Problem]:
    path: list[Any] = list(error.absolute_path)
    schema: Any = error.schema
    instance: Any = error.instance
    if error.validator == "additionalProperties":
        yield from (_unknown_key(document, path, key, schema) for key in _unknown_keys(instance, schema))
    elif error.validator == "anyOf" and _unknown_keys(instance, schema):
        return  # only the misspelt key is reported
    elif error.validator == "required":
        for key in schema["required"]:
            if not has_key(instance, key, schema):
                fix = f"Add `{key}: {_example(schema['properties'][key])}`."
                yield Problem("missing-key", f"{_label(path)} has no `{key}`.", fix, document.locate(*path, key=True))
    else:
        yield _wrong_value(document, path, instance, schema, str(error.validator))


def _unknown_keys(mapping: Json, schema: Json) -> list[str]:
    return [key for key in mapping if key not in schema["properties"] and not key.startswith("x-")]


def has_key(mapping: Json, key: str, schema: Json) -> bool:
    """Tell whether a mapping has this key, or a misspelling of it."""
    return key in mapping or any(_intended_key(other, schema) == key for other in _unknown_keys(mapping, schema))


def _intended_key(key: str, schema: Json) -> str | None:
    return _SYNONYMS[key] if _SYNONYMS.get(key) in schema["properties"] else nearest(key, schema["properties"])


def _unknown_key(document: Document, path: list[Any], key: str, schema: Json) -> Problem:
    location = document.locate(*path, key, key=True)
    if key == "columns" and path == ["table"]:
        return Problem("misplaced-key", "`columns` is indented under `table`.", "Move it to the left margin.", location)
    if key == "columns" and path[:1] == ["columns"]:
        fix = "List nested fields beside the others, with dotted names such as `payload.sku`."
        return Problem("misplaced-key", "A column has no `columns` of its own.", fix, location)
    if not path and key in schema["properties"].get("table", {}).get("properties", {}):
        return Problem("misplaced-key", f"`{key}` is at the left margin.", "Indent it under `table`.", location)
    meant = _intended_key(key, schema)
    known = listing(schema["properties"], 20)
    fix = f"Did you mean `{meant}`?" if meant else f"Use {known}, or start a key of your own with `x-`."
    return Problem("unknown-key", f"`{key}` is not a known key.", fix, location)


def _wrong_value(document: Document, path: list[Any], instance: Any, schema: Json, keyword: str) -> Problem:
    label = _label(path)
    location = document.locate(*path, key=instance is None)
    if path:
        prefix = "- " if isinstance(path[-1], int) else f"{path[-1]}: "
        example = f"Write it like `{prefix}{_example(schema)}`."
    else:
        example = f"It needs {listing(schema['required'])}."
    if path[-1:] == ["description"] and instance is None:
        fix = 'Write `description: ""` to clear it, or remove the key to keep what the catalog has.'
        return Problem("null-description", "A description with no value could mean clear or keep.", fix, location)
    if instance is None and not _example(schema) and schema.get("type") == "string":
        fix = f'Write `{path[-1]}: ""` to clear it, or remove the key to keep what the catalog has.'
        return Problem("empty-value", f"{label} with no value could mean clear or keep.", fix, location)
    if instance is None and schema.get("type") == "array" and path[-1] != "columns":
        return Problem("empty-value", f"{label} is empty.", f"Write `{path[-1]}: []`, or remove the key.", location)
    if instance is None or (isinstance(instance, str) and not instance.strip()):
        return Problem("empty-value", f"{label} is empty.", example, location)
    if keyword in (*_TOO_LITTLE, *_TOO_MUCH):
        amount = "few entries" if keyword in _TOO_LITTLE else "many keys"
        return Problem("invalid-value", f"{label} has too {amount}.", example, location)
    if keyword == "type":
        wanted = schema["type"] if isinstance(schema["type"], list) else [schema["type"]]
        fix = "Put it in quotes." if wanted == ["string"] else example
        kinds = " or ".join(_TYPES[name] for name in wanted if name in _TYPES)
        return Problem("wrong-type", f"{label} must be {kinds}.", fix, location)
    fix = f"Use one of {listing(schema['enum'])}." if keyword == "enum" else example
    return Problem("invalid-value", f"{label} cannot be `{instance}`.", fix, location)


def _example(schema: Json) -> str:
    example = schema.get("const") or next(iter(schema.get("examples", [])), schema.get("default", ""))
    return example if isinstance(example, str) else json.dumps(example)


def _label(path: list[Any]) -> str:
    if not path:
        return "The file"
    return f"This item of `{path[-2]}`" if isinstance(path[-1], int) else f"`{path[-1]}`"
