"""Loads the JSON Schemas of sidecars, datasets.yml and the baseline."""

from copy import deepcopy
from functools import cache
from pathlib import Path

import yaml

from catalog_sync.model.change import Json
from catalog_sync.rules.standards import RULES, Rule

_LEVELS = ["off", "warn", "error"]
_OPTION_TYPES: dict[type, Json] = {
    int: {"type": "integer", "minimum": 0},
    str: {"type": "string"},
    list: {"type": "array", "items": {"type": "string"}},
}


@cache
def _schemas() -> dict[str, Json]:
    schemas: dict[str, Json] = yaml.load(Path(__file__).with_name("schemas.yml").read_bytes(), yaml.CSafeLoader)
    rules = schemas["datasets"]["properties"]["rules"]["properties"]
    rules |= {name: _rule_schema(rule) for name, rule in RULES.items()}
    return schemas


def load_schema(name: str) -> Json:
    return _schemas()[name]


def default_settings() -> Json:
    """Give the value that each key of datasets.yml has when it is left out, for the keys that have one."""
    settings = load_schema("datasets")["properties"]
    return {key: setting["default"] for key, setting in settings.items() if "default" in setting}


def _rule_schema(rule: Rule) -> Json:
    """Describe a rule's setting, which is a level, or a mapping with a level and the rule's options."""
    properties: Json = {"level": {"enum": _LEVELS, "examples": ["error"]}}
    for name, default in rule.options.items():
        properties[name] = {**_OPTION_TYPES[type(default)], "default": default}
    as_text = {"pattern": f"^({'|'.join(_LEVELS)})$", "examples": [" | ".join(_LEVELS)]}
    as_mapping = {"required": ["level"], "additionalProperties": False, "properties": properties}
    return {"type": ["string", "object"], **as_text, **as_mapping}


@cache
def sidecar_schema(is_named: bool) -> Json:
    """Return the sidecar's schema. Where `layout` gives the table's name, neither `name` nor `table` is required."""
    schema = deepcopy(load_schema("sidecar"))
    if is_named:
        schema["required"].remove("table")
        schema["properties"]["table"] |= {"required": [], "type": ["object", "null"]}
    return schema
