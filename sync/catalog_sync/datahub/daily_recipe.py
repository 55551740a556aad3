"""The settings of a daily recipe that would overwrite what is published."""

import re
from collections.abc import Iterator
from typing import Any

from catalog_sync.model.change import Json
from catalog_sync.model.codec import to_bool

Hazard = tuple[tuple[Any, ...], str, str]  # the steps to the setting, what it does, and the fix

_ASPECTS = {"owner": "owners", "tag": "tags", "term": "terms", "domain": "the domain"}


def hazards(recipe: Json, publishes_lineage: bool) -> Iterator[Hazard]:
    config = recipe["source"].get("config") or {}
    for setting in ("capture_table_label_as_tag", "capture_view_label_as_tag"):
        if isinstance(config.get(setting), dict) or to_bool(config.get(setting)):
            yield ("source", "config", setting), f"`{setting}` replaces all tags of a labelled table.", "Turn it off."
    if config.get("domain"):
        message = "`domain` replaces the domain of every matching table."
        yield ("source", "config", "domain"), message, "Use `defaults` in datasets.yml instead."
    if publishes_lineage and not to_bool(config.get("incremental_lineage")):
        message = "It replaces the lineage of each table for which it finds any, declared edges too."
        yield ("source", "config", "incremental_lineage"), message, "Set `incremental_lineage: true`."
    transformers = recipe.get("transformers")
    for index, transformer in enumerate(transformers if isinstance(transformers, list) else ()):
        if not isinstance(transformer, dict) or not isinstance(settings := transformer.get("config") or {}, dict):
            yield ("transformers", index), "This is not a transformer.", "Give it `type`, and perhaps `config`."
            continue
        kind = str(transformer.get("type"))
        # What it writes is named last, or just before `from`.
        words = re.findall("|".join(_ASPECTS), kind.partition("_from_")[0])
        is_patch = str(settings.get("semantics")).upper() == "PATCH" and not to_bool(settings.get("replace_existing"))
        if words and "schema" not in kind and (not is_patch or "remove" in kind):
            fix = "Remove it." if "remove" in kind else "Give it `semantics: PATCH`, without `replace_existing`."
            yield ("transformers", index), f"The transformer `{kind}` replaces {_ASPECTS[words[-1]]}.", fix
